"""Finding what `setup` changed, and writing that to an entry. No link is ever followed."""

import os
import re
import stat
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from fleet.model.folders import RunFolder
from fleet.model.sandbox import SANDBOX_HOME
from fleet.model.units import show_size
from fleet.sandbox.base import PrivateFolder
from fleet.workspace.setup_cache.entry import CHUNK, Action, Checkpoint, EntryWriter, Item, Summary
from fleet.workspace.setup_cache.key import Tree, file_version
from fleet.workspace.setup_cache.reads import ReadTracker
from fleet.workspace.setup_cache.sources import SourceFinder

WORK = "work"
"""The name of the root that holds the clone."""

_KEPT_OF_GIT = ("config", "hooks", "info", "modules")
_IGNORED_OF_GIT = ("index", "logs", "lfs", "FETCH_HEAD", "ORIG_HEAD")
"""What git rewrites or fetches again by itself. The caller compares what the index lists."""
_MOST_LINKED = 200


class NotCacheableError(Exception):
    """`setup` did something that cannot be repeated by copying files. The message completes "because"."""


class _Stamp(NamedTuple):
    mode: int
    size: int
    inode: int
    mtime: int
    ctime: int


_Listing: TypeAlias = "dict[str, _Stamp | _Listing]"


class Capture:
    def __init__(
        self, folder: RunFolder, clone: Path, tree: Tree, private: Collection[PrivateFolder], checkpoint: Checkpoint
    ) -> None:
        """Note the files as they are before `setup`."""
        self._folder = folder
        self._clone_prefix = f"{clone.name}/"
        self._tree = tree
        self._checkpoint = checkpoint
        self._finder = SourceFinder(clone, tree)
        self._linked: dict[str, str] = {}
        self._run_ids = re.compile(f"{re.escape(folder.setup_work.name)}|{re.escape(folder.run_id)}".encode())
        roots = (PrivateFolder(WORK, folder.work), *private)
        self._roots = [(root, self._list(root.path, {root.path / name for name in root.caches})) for root in roots]

    def write(self, writer: EntryWriter, size_limit: int, reads: ReadTracker) -> Summary:
        """Write all that has changed since. Raises NotCacheableError."""
        self._finder.add_read(reads.files_read(), reads.folders_listed())
        self._finder.add_files(reads.empty_files)
        self._writer, self._size_limit = writer, size_limit
        try:
            self._find_originals(str(self._folder.work), "", self._roots[0][1])
            for root, before in self._roots:
                self._compare(root, "", before)
        except PermissionError as error:
            raise NotCacheableError(f"{error.filename} cannot be read") from None
        except RecursionError:
            raise NotCacheableError("its folders are nested too deeply") from None
        if not writer.size:  # Restoring would only skip it, and a check would use what another run last installed.
            raise NotCacheableError("it leaves nothing in the clone, and what it writes elsewhere is not saved")
        sources = self._finder.found()
        return Summary(time.time(), self._folder.setup_work.name, sources, sources.version_in(self._tree), self._linked)

    def _list(self, folder: Path, left_out: Collection[Path]) -> _Listing:
        listing: _Listing = {}
        for entry, status in self._entries(str(folder)):
            if not stat.S_ISDIR(status.st_mode):
                listing[entry.name] = _stamp(status)
            elif (path := folder / entry.name) not in left_out:
                listing[entry.name] = self._list(path, left_out)
        return listing

    def _entries(self, folder: str) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
        with os.scandir(folder) as entries:
            for entry in entries:
                self._checkpoint()
                yield entry, entry.stat(follow_symlinks=False)

    def _find_originals(self, folder: str, prefix: str, before: _Listing) -> None:
        for entry, status in self._entries(folder):
            old, path = before.get(entry.name), prefix + entry.name
            if isinstance(old, dict) and stat.S_ISDIR(status.st_mode):
                self._find_originals(entry.path, f"{path}/", old)
            elif stat.S_ISREG(status.st_mode) and old == _stamp(status):
                self._finder.add_original(self._in_clone(WORK, path), status.st_size)

    def _compare(self, root: PrivateFolder, prefix: str, before: _Listing) -> None:
        gone = set(before)
        for entry, status in self._entries(f"{root.path}/{prefix}"):
            gone.discard(entry.name)
            old, path = before.get(entry.name), prefix + entry.name
            if isinstance(old, dict) and stat.S_ISDIR(status.st_mode):
                self._compare(root, f"{path}/", old)
            elif old != _stamp(status) and self._is_kept(root.name, path):
                if old is not None:
                    self._remove(root.name, path, old)
                self._add(root, path, entry.path, status)
        for name in gone:
            if self._is_kept(root.name, prefix + name):
                self._remove(root.name, prefix + name, before[name])

    def _in_clone(self, root: str, path: str) -> str:
        """The path from the top of the clone, or "" if it is not inside."""
        return path[len(self._clone_prefix) :] if root == WORK and path.startswith(self._clone_prefix) else ""

    def _is_kept(self, root: str, path: str) -> bool:
        """Whether a change to this path belongs in the entry. Raises NotCacheableError if it would and cannot."""
        inside = self._in_clone(root, path)
        if bytecode := re.fullmatch(r"(.*)__pycache__/([^/.]+)\.[^/]*\.pyc", inside):
            return f"{bytecode[1]}{bytecode[2]}.py" not in self._tree  # Python compiles it again.
        top, _, rest = inside.partition("/")
        if top != ".git" or (name := rest.partition("/")[0]) in _KEPT_OF_GIT:
            return True
        if name in _IGNORED_OF_GIT:
            return False
        raise NotCacheableError(f"it changed git's own state ({inside})")

    def _remove(self, root: str, path: str, old: "_Stamp | _Listing") -> None:
        if inside := self._in_clone(root, path):
            self._finder.add_changed(inside, is_folder=isinstance(old, dict))
        self._put(Item(Action.REMOVE, root, path))

    def _add(self, root: PrivateFolder, path: str, file: str, status: os.stat_result) -> None:
        item = Item(Action.FILE, root.name, path, stat.S_IMODE(status.st_mode), status.st_mtime_ns)
        if stat.S_ISREG(status.st_mode):
            self._finder.add_output(file, status.st_size)
            self._put(self._with_content(item, file, status.st_size))
        elif stat.S_ISDIR(status.st_mode):
            self._put(item._replace(action=Action.FOLDER))
            self._compare(root, f"{path}/", {})
            self._put(item._replace(action=Action.FINISH_FOLDER))
        elif stat.S_ISLNK(status.st_mode):
            target = os.readlink(file)  # noqa: PTH115  A Path would tidy the target.
            self._note_link(target)
            self._put(item._replace(action=Action.LINK, target=target))
        elif not stat.S_ISSOCK(status.st_mode):  # A socket is of no use once its server has ended.
            raise NotCacheableError(f"it made {path}, which is neither a file, a folder nor a link")

    def _note_link(self, target: str) -> None:
        is_outside = target.startswith("/") and not Path(target).is_relative_to(SANDBOX_HOME)
        is_installed = is_outside and not self._run_ids.search(os.fsencode(target)) and os.path.isfile(target)  # noqa: PTH113
        if is_installed and len(self._linked) < _MOST_LINKED:
            self._linked[target] = file_version(target)

    def _with_content(self, item: Item, file: str, size: int) -> Item:
        start, overlap = self._writer.begin_content(size), len(self._folder.run_id) - 1
        copied, tail, found = 0, b"", list[int]()
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW), "rb", buffering=0) as source:  # noqa: PTH123
            while data := source.read(min(CHUNK, size - copied)):
                self._writer.write(data)
                self._check_size()
                window = tail + data
                found += (copied - len(tail) + match.start() for match in self._run_ids.finditer(window))
                copied, tail = copied + len(data), window[-overlap:]
        return item._replace(start=start, size=copied, run_ids=tuple(found))

    def _put(self, item: Item) -> None:
        self._writer.add(item)
        self._check_size()

    def _check_size(self) -> None:
        self._checkpoint()
        if self._writer.size > self._size_limit:
            raise NotCacheableError(f"it is larger than max_setup_cache ({show_size(self._size_limit)})")


def _stamp(status: os.stat_result) -> _Stamp:
    return _Stamp(status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
