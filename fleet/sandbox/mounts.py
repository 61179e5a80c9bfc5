"""The file system that bubblewrap builds: a list of what is shown, never the whole of `/`."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path

ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--chdir", "/")

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc"),
    *("/nix/store", "/gnu/store", "/var/lib/ca-certificates", "/sys/devices/system/cpu"),
)


class Mode(Enum):
    READ = "--ro-bind-try"  # An upgrade may remove a toolchain's folder during a run.
    WRITE = "--bind"
    HIDDEN = "hidden"


class MountTable:
    """The deepest entry above a path decides what is seen of it, and of two for one path, the later one does.

    It holds paths as strings. It is built for every command, and `Path` objects made that take as long as the start.
    """

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Mode, str]] = {}
        self._links: dict[str, str] = {}

    def copy(self) -> "MountTable":
        table = MountTable()
        table._entries, table._links = dict(self._entries), dict(self._links)
        return table

    def read(self, *paths: Path) -> None:
        self._show(paths, Mode.READ)

    def write(self, *paths: Path) -> None:
        self._show(paths, Mode.WRITE)

    def place(self, source: Path, at: Path, mode: Mode) -> None:
        """Show a file or folder under another name."""
        self._entries[str(at)] = (mode, os.path.abspath(source))

    def hide(self, *paths: Path | str) -> None:
        """Cover those of the paths that lie beneath something that is shown. One that is listed itself stays."""
        for path in sorted(map(os.path.realpath, paths)):
            if path not in self._entries and self.mode_of(path) and os.path.lexists(path):
                self._entries[path] = (Mode.HIDDEN, path)

    def deny(self, *paths: Path) -> None:
        """Cover the paths, even one that is listed itself."""
        for path in map(os.path.realpath, paths):
            self._entries.pop(path, None)
        self.hide(*paths)

    def hide_sockets(self) -> None:
        """Cover the unix sockets in read-only folders, since a read-only mount does not stop a connection."""
        self.hide(*(path for path in _bound_sockets() if self.mode_of(path) is Mode.READ))

    def mode_of(self, path: Path | str) -> Mode | None:
        """How the machine's own file at this path is shown, or None if it is not."""
        for place in with_parents(str(path)):
            if entry := self._entries.get(place):
                mode, source = entry
                return mode if source == place and mode is not Mode.HIDDEN else None
        return None

    def names_in(self, folder: Path) -> set[str]:
        """The names in the folder under which something is mounted or linked."""
        inside = (place for place in (*self._entries, *self._links) if place.startswith(f"{folder}/"))
        return {place.removeprefix(f"{folder}/").partition("/")[0] for place in inside}

    def arguments(self) -> list[str]:
        words, made = [], ["/"]
        for place, (mode, source) in sorted(self._entries.items()):
            if mode is not Mode.HIDDEN:
                if source != place or self.mode_of(os.path.dirname(place)) is not mode:
                    words += [mode.value, source, place]
            elif os.path.isdir(source):
                words += ["--tmpfs", place]
                made.append(place)
            elif os.path.exists(source):
                words += ["--ro-bind", os.devnull, place]
        for link, target in sorted(self._links.items()):
            if not self.mode_of(link) and self._links.keys().isdisjoint(with_parents(os.path.dirname(link))):
                words += ["--symlink", target, link]
        # What is written to the folders that bubblewrap made would fill the memory, and be silently lost.
        sealing = [word for folder in made for word in ("--remount-ro", folder)]
        return ["--proc", "/proc", "--dev", "/dev", *words, *sealing]

    def _show(self, paths: Iterable[Path], mode: Mode) -> None:
        """Show each path that exists at its real place, with a link to that if it was named through one."""
        for path in paths:
            with suppress(OSError):
                named, real = os.path.abspath(path), os.path.realpath(path, strict=True)
                self._entries[real] = (mode, real)
                if named != real:
                    self._links[named] = real


def with_parents(path: str) -> Iterator[str]:
    """An absolute path and each folder above it, except `/`."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def system_folders() -> list[Path]:
    return [Path(name) for name in _SYSTEM]


def private_system_files(folder: str = "/etc") -> Iterator[str]:
    """What we can read there and other users cannot. For root, that is the password hashes and the host's keys."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not entry.is_symlink()):
            with suppress(FileNotFoundError):
                if not (status := entry.stat()).st_mode & stat.S_IROTH:
                    if (status.st_size or entry.is_dir()) and os.access(entry.path, os.R_OK):
                        yield entry.path
                elif entry.is_dir():
                    yield from private_system_files(entry.path)


def _bound_sockets() -> Iterator[str]:
    with suppress(OSError):
        rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
        names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
        yield from map(os.path.realpath, names)
