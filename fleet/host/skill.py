"""The `/autospec-fleet` skill: where its copies live, and replacing them without losing anyone's file."""

import difflib
import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from fleet.harness.adapter import adapter_for
from fleet.model.frozen import frozen
from fleet.model.settings import AGENT_HARNESSES, HarnessKind
from fleet.process.files import write_atomically

NAME = "autospec-fleet"

_DIGEST_PREFIX = b"\n<!-- Written by `autospec-fleet skill install`. sha256:"
_BACKUP = ".before-fleet."  # Followed by a number: a harness would load a name that still ended in .md.
# A link to a folder is kept as a note of its target. Renamed, it would be found as a second skill.
_FOLDER_LINK = "folder-link.before-fleet"


@frozen
class Installed:
    path: Path
    before: bytes | None
    """What a harness would have read at this path before the install."""
    is_changed: bool = True
    backup: Path | None = None

    def diff(self) -> list[str]:
        old, new = ((data or b"").decode(errors="replace").splitlines() for data in (self.before, skill_text()))
        return list(difflib.unified_diff(old, new, f"{self.path} (before)", str(self.path), lineterm=""))


@frozen
class Removed:
    restored_from: Path | None
    """The backup that was restored in the skill's place, if there was one."""
    older_backups: tuple[Path, ...] = ()


def skill_text() -> bytes:
    return with_digest(files("fleet.host").joinpath("skill.md").read_bytes())


def with_digest(body: bytes) -> bytes:
    """Append the body's digest as a last line, so that any version of ours can be told from an edited copy."""
    return body + _DIGEST_PREFIX + hashlib.sha256(body).hexdigest().encode() + b" -->\n"


def install_path(harness: HarnessKind, env: Mapping[str, str]) -> Path:
    return _places(harness, env)[0]


def copies(env: Mapping[str, str], harnesses: tuple[HarnessKind, ...] = AGENT_HARNESSES) -> list[Path]:
    """Every copy that is installed, whoever wrote it, and whether or not its harness looks there."""
    owners: dict[Path, HarnessKind] = {}
    for harness in AGENT_HARNESSES:
        for path in _places(harness, env):
            owners.setdefault(path, harness)  # OpenCode also reads Claude Code's copy, which stays Claude Code's.
    return [path for path, harness in owners.items() if harness in harnesses and os.path.lexists(path)]


def install(path: Path, *, dry_run: bool = False) -> Installed:
    before, text = _read(path), skill_text()
    if _in_linked_folder(path):
        if not dry_run:
            _replace_folder_link(path, text)
        return Installed(path, before, backup=path.with_name(_FOLDER_LINK))
    if before == text and not path.is_symlink():
        return Installed(path, before, is_changed=False)
    backup = _backup_for(path) if os.path.lexists(path) and not _is_ours(path) else None
    if not dry_run:
        _replace_file(path, text, backup)
    return Installed(path, before, backup=backup)


def uninstall(path: Path, *, dry_run: bool = False) -> Removed | None:
    """Remove our skill, and restore what it replaced. Returns None if the file is not ours, and so stays."""
    if not _is_ours(path):
        return None
    if backups := _backups(path):
        if not dry_run:
            backups[-1].replace(path)
        return Removed(backups[-1], tuple(backups[:-1]))
    note = path.with_name(_FOLDER_LINK)
    # The link can only return if its folder holds nothing else.
    target = _read(note) if set(path.parent.iterdir()) == {path, note} else None
    if not dry_run:
        path.unlink()
        if target:
            note.unlink()
            path.parent.rmdir()
            path.parent.symlink_to(os.fsdecode(target))
        elif path.parent.name == NAME:
            with suppress(OSError):
                path.parent.rmdir()
    return Removed(note if target else None)


def _places(harness: HarnessKind, env: Mapping[str, str]) -> list[Path]:
    """Every path that may hold a copy, the best first. The autospec suite installs a skill of the same name."""
    env = {**env, "HOME": env.get("HOME") or str(Path.home())}
    adapter = adapter_for(harness)
    return [*(skill.path for skill in adapter.skill_locations(NAME, env)), *adapter.suite_skill_paths(NAME, env)]


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except PermissionError:
        return None  # It can still be renamed, and so kept.


def _in_linked_folder(path: Path) -> bool:
    """Whether the skill's own folder is a symlink. A link further up is just where the user keeps their settings."""
    return path.parent.name == NAME and path.parent.is_symlink()


def _is_ours(path: Path) -> bool:
    data = None if path.is_symlink() or _in_linked_folder(path) else _read(path)
    return data is not None and data == with_digest(data.rpartition(_DIGEST_PREFIX)[0])


def _backups(path: Path) -> list[Path]:
    """The backups of this file, oldest first."""
    found = [backup for backup in path.parent.glob(f"{path.name}{_BACKUP}*") if backup.suffix[1:].isdecimal()]
    return sorted(found, key=_number)


def _number(backup: Path) -> int:
    return int(backup.suffix[1:])


def _backup_for(path: Path) -> Path:
    """Where to back the file up: a new name, or the newest backup if that is the same, as after a suite update."""
    backups = _backups(path)
    if backups and (content := _content(path)) is not None and content == _content(backups[-1]):
        return backups[-1]
    return path.with_name(f"{path.name}{_BACKUP}{_number(backups[-1]) + 1 if backups else 1}")


def _content(path: Path) -> Path | bytes | None:
    return path.readlink() if path.is_symlink() else _read(path)


def _replace_file(path: Path, text: bytes, backup: Path | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if backup:
        path.replace(backup)  # This moves a link itself, which `write_atomically` would follow.
    try:
        write_atomically(path, text)
    except OSError:
        if backup:
            backup.replace(path)
        raise


def _replace_folder_link(path: Path, text: bytes) -> None:
    folder = path.parent
    target = folder.readlink()
    folder.unlink()
    try:
        folder.mkdir()
        write_atomically(folder / _FOLDER_LINK, os.fsencode(target))
    except OSError:
        with suppress(FileNotFoundError):
            folder.rmdir()
        folder.symlink_to(target)
        raise
    write_atomically(path, text)
