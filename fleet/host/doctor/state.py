"""Checks of where the fleet keeps things: the disk, the state folder and the database."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import psutil

from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.config import Config
from fleet.model.errors import FleetError, explain
from fleet.model.folders import StateFolder
from fleet.model.units import show_size
from fleet.observe.integrity import check_integrity
from fleet.process.files import disk_is_full
from fleet.store.database import Sqlite
from fleet.store.store import Store
from fleet.workspace.setup_cache.reads import records_reads

_NETWORK = frozenset(
    {
        *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "9p", "vboxsf"),
        *("ceph", "glusterfs", "lustre", "gpfs", "beegfs", "sshfs", "rclone", "s3fs", "gcsfuse"),
    }
)
_RESTORE = "Restore it from a backup, or move it aside to start with no history."


def check_state(state: StateFolder, config: Config | None) -> list[Finding]:
    mounts = [(mount.mountpoint, mount.fstype) for mount in psutil.disk_partitions(all=True)]
    findings = [*_disks(state, config), *_access_times(config), check_folder(state, mounts)]
    return findings if config and config.database else [*findings, check_database(state, config)]


def check_folder(state: StateFolder, mounts: Iterable[tuple[str, str]]) -> Finding:
    """Check that the state folder is writable and on a local disk.

    `mounts` are the mount points with their file systems, in the order in which they were mounted.
    """
    check, folder = "state folder", _existing(state.path)
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        return fail(
            check, f"{folder} is not a folder that this user can write to.", "Correct its owner or its permissions."
        )
    above = sorted((mount for mount in mounts if folder.is_relative_to(mount[0])), key=lambda mount: len(mount[0]))
    kind = above[-1][1] if above else "an unknown file system"
    if kind.removeprefix("fuse.") in _NETWORK:
        detail = f"{state.path} is on {kind}, a network file system, where locks and SQLite cannot be trusted."
        return warn(check, detail, "Move the fleet file, and this folder with it, to a local disk.")
    return ok(check, f"{state.path} is on {kind}.")


def check_database(state: StateFolder, config: Config | None = None) -> Finding:
    check, path = "database", state.database
    try:
        with Store.scratch_copy(state, None) as store:  # The copy refuses a newer format.
            if problem := config and check_integrity(store, state, config):
                return fail(check, *split_remedy(problem.reason, _RESTORE))
        if not path.exists():
            return ok(check, f"{path} will be made by the first run.")
        if not os.access(path, os.R_OK | os.W_OK):
            return fail(check, f"{path} cannot be written by this user.", "Correct its owner or its permissions.")
        with closing(Sqlite(path)) as database:
            (verdict,) = database.query("PRAGMA quick_check(1)")[0].values()
    except (FleetError, OSError) as error:
        return fail(check, *split_remedy(explain(error), _RESTORE))
    if verdict != "ok":
        return fail(check, f"{path} is damaged: {verdict}", _RESTORE)
    return ok(check, f"{path} passes SQLite's integrity check.")


def readable_copy(state: StateFolder) -> Store:
    """A copy of the store, or an empty one if the database is broken.

    That has its own finding, and must not end the other checks.
    """
    try:
        return Store.scratch_copy(state, None)
    except (FleetError, OSError):
        return empty_store()


def empty_store() -> Store:
    return Store.open(Path(os.devnull, "none"), create=False)


def _disks(state: StateFolder, config: Config | None) -> Iterator[Finding]:
    floor = config.min_free_disk if config else 0
    workspaces = {repo.checkout.parent for repo in config.repos.values()} if config else set()
    folders = map(_existing, (*sorted(workspaces), state.path))
    for folder in {folder.stat().st_dev: folder for folder in folders}.values():
        free = shutil.disk_usage(folder).free
        detail = f"{show_size(free)} is free under {folder}" + (
            f", and min_free_disk is {show_size(floor)}" if floor else ""
        )
        remedy = "Free some space. `autospec-fleet gc` deletes what the fleet no longer needs."
        if free < floor or disk_is_full(folder):
            yield fail("disk", f"{detail}, so nothing starts.", remedy)
        elif free < 2 * floor:
            yield warn("disk", f"{detail}.", remedy)
        else:
            yield ok("disk", f"{detail}.")


def _access_times(config: Config | None) -> Iterator[Finding]:
    if not (config and config.max_setup_cache and any(repo.setup_inputs for repo in config.repos.values())):
        return
    with suppress(OSError):  # A folder that cannot be written says nothing of its disk.
        if not records_reads(_existing(config.work_dir)):
            detail = (
                f"the disk of {config.work_dir} does not record reads, so `setup` runs again for a change to any file "
                "that `setup_inputs` does not exclude."
            )
            yield warn("setup cache", detail, "Put `work_dir` on a disk mounted without `noatime` or `nodiratime`.")


def _existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.exists(folder)).resolve()  # noqa: PTH110 - it never raises
