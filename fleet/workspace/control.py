"""Reading the fleet file out of a control repo."""

from pathlib import Path

from anyio.to_thread import run_sync

from fleet.model.config import ControlRepo
from fleet.process.files import predates_boot, remove_tree
from fleet.workspace.gitcall import git, git_bytes
from fleet.workspace.remote import Remote

FLEET_FILE = "autospec-fleet.yml"

_FETCHED = "refs/fleet/control"


async def fetch_fleet_file(control: ControlRepo, remote: Remote, cache: Path) -> bytes:
    """Fetch the control repo's fleet file.

    `cache` is a bare repository, so no working copy can get dirty or diverge.
    """
    if predates_boot(cache / "HEAD"):  # Git syncs little of a new repository, so a power cut may have broken it.
        await run_sync(remove_tree, cache)
    cache.mkdir(parents=True, exist_ok=True)
    await run_sync(git, cache, "init", "--quiet", "--bare")
    await remote.fetch(cache, f"+{control.ref or 'HEAD'}:{_FETCHED}")
    return await run_sync(git_bytes, cache, "cat-file", "blob", f"{_FETCHED}:{FLEET_FILE}")
