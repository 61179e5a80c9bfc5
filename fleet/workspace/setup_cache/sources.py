"""The tracked files that `setup` turned out to depend on, because it read, copied or changed them."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from fleet.model.frozen import frozen
from fleet.workspace.setup_cache.key import Tree, digest

_PLACEHOLDERS = (".gitkeep", ".keep")
_USUALLY_EMPTY = ("__init__.py", "py.typed", *_PLACEHOLDERS)
_NOTICES = re.compile(r"(LICEN[CS]E|COPYING|NOTICE|AUTHORS|README)\b")
"""The files that even an editable install copies. They say nothing of their neighbours."""


@frozen
class Sources:
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    """Everything below these counts, new files too. Each ends in a slash."""
    suffixes: tuple[str, ...] = ()
    """Every file at the top of the repo with one of these endings counts."""
    groups: tuple[str, ...] = ()
    """Of the files in these groups, such as `src/*.ts`, the names count. A build would have read a new one too."""

    def version_in(self, tree: Tree) -> str:
        files, groups = set(self.files), set(self.groups)
        versions = [
            (path, version)
            for path, version in tree.items()
            if path in files or path.startswith(self.folders) or ("/" not in path and path.endswith(self.suffixes))
        ]
        return digest((versions, [path for path in tree if groups and _group(path) in groups]))


class SourceFinder:
    """Is shown what `setup` read and wrote, and finds the tracked files behind it. One too many costs a `setup`."""

    def __init__(self, clone: Path, tree: Tree) -> None:
        """The clone must be as `setup` left it."""
        self._clone = clone
        self._by_size: dict[int, list[str]] = defaultdict(list)
        self._by_content: dict[bytes, list[str]] = defaultdict(list)
        self._sizes: set[int] = set()
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._suffixes: set[str] = set()
        self._groups: set[str] = set()
        self._tree = tree

    def add_read(self, paths: Collection[str], folders_listed: Collection[str]) -> None:
        """Note all the tracked files that `setup` read, apart from those in the key, and the folders that it listed."""
        self.add_files(paths)
        listed = set(folders_listed)
        self._add_searched_groups([path for path in paths if not _NOTICES.match(path)], listed)
        # A search of a folder that is still empty, such as one for migrations, would find its first file.
        places = (path.rpartition("/") for path in self._tree)
        in_use = {folder for folder, _, name in places if name not in _PLACEHOLDERS}
        self._folders.update(f"{folder}/" for folder in listed - in_use if folder)

    def add_files(self, paths: Collection[str]) -> None:
        """Note tracked files that count by themselves, and say nothing of their neighbours."""
        self._files.update(paths)

    def add_original(self, path: str, size: int) -> None:
        """Note a regular file that `setup` left as it was. All of these come before the first `add_output`."""
        if path in self._tree:
            self._by_size[size].append(path)
            self._sizes.add(size)

    def add_changed(self, path: str, *, is_folder: bool) -> None:
        self._files.add(path)
        if is_folder:
            self._folders.add(f"{path}/")

    def add_output(self, file: str, size: int) -> None:
        """Note a regular file that `setup` wrote, which may be a copy."""
        if size not in self._sizes:
            return
        for path in self._by_size.pop(size, ()):
            self._by_content[_content(self._clone / path)].append(path)
        for path in self._by_content.get(_content(Path(file)), ()):
            self._add_copy(PurePosixPath(path), PurePosixPath(file), is_empty=not size)

    def found(self) -> Sources:
        return Sources(*(tuple(sorted(names)) for names in (self._files, self._folders, self._suffixes, self._groups)))

    def _add_searched_groups(self, files_read: Collection[str], folders_listed: Collection[str]) -> None:
        """One file among others, in a folder that was not listed, was read by its name and not found by a search."""
        sizes, reads = Counter(map(_group, self._tree)), Counter(map(_group, files_read))
        for path in files_read:
            group, is_listed = _group(path), path.rpartition("/")[0] in folders_listed
            if group and (is_listed or reads[group] >= min(2, sizes[group])):
                self._groups.add(group)

    def _add_copy(self, source: PurePosixPath, copy: PurePosixPath, *, is_empty: bool) -> None:
        shared = 0
        while shared < min(len(source.parts), len(copy.parts)) and source.parts[~shared] == copy.parts[~shared]:
            shared += 1
        if is_empty and shared < (2 if source.name in _USUALLY_EMPTY else 1):
            return  # Every empty file equals every other, so only its name can show that it is a copy.
        self._files.add(str(source))
        if not shared or _NOTICES.match(source.name):
            return
        if len(source.parts) > 1:
            # Of src/app/a.py, copied to site-packages/app/a.py, this is src/, since a new package may come beside app.
            self._folders.add("/".join(source.parts[:-shared] or source.parts[:1]) + "/")
        elif source.suffix:
            self._suffixes.add(source.suffix)


def _group(path: str) -> str:
    """The top folder and the ending of a path, as in `src/*.ts`, or "" if it has neither."""
    suffix = os.path.splitext(path)[1]  # noqa: PTH122  A Path for each tracked file would be slow.
    top = path[: path.find("/") + 1]
    return f"{top}*{suffix}" if top or suffix else ""


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
