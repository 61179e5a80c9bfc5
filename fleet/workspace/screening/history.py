"""Streaming what a range of commits holds. Only plumbing is used, which no git config or attribute can bend."""

import io
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from fleet.model.frozen import frozen
from fleet.workspace import lfs
from fleet.workspace.gitcall import GitError
from fleet.workspace.screening.gitstream import fields, git_stream

T = TypeVar("T")

CHUNK_SIZE = 2**17

_DIFF_TREE = ("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")


@frozen
class FileVersion:
    """A path as one commit leaves it."""

    path: str
    mode: str
    object_id: str

    @property
    def is_regular(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_blob(self) -> bool:
        """Whether it is a file or a link, rather than deleted or a submodule."""
        return self.is_regular or self.mode == "120000"


def commits_between(checkout: Path, base: str, commit: str) -> list[str]:
    """The ids of the commits in `base..commit`."""
    with git_stream(checkout, "rev-list", f"{base}..{commit}", "--") as output:
        return output.read().decode().split()


def touched_by(checkout: Path, commits: Iterable[str]) -> Iterator[FileVersion]:
    """Each path that each of the commits changes. In a merge, that is what differs from all its parents."""
    with git_stream(checkout, *_DIFF_TREE, "--stdin", "--no-commit-id", "--root", "-c", stdin=commits) as output:
        yield from _versions(output)


def differing(checkout: Path, base: str, commit: str) -> Iterator[FileVersion]:
    """Each path that differs between the two commits."""
    with git_stream(checkout, *_DIFF_TREE, base, commit, "--") as output:
        yield from _versions(output)


def files_of(checkout: Path, commit: str) -> Generator[FileVersion, None, None]:
    with git_stream(checkout, "ls-tree", "-r", "-z", "--full-tree", commit) as output:
        for entry in fields(output):
            details, _, path = entry.partition("\t")
            mode, _, object_id = details.split()
            yield FileVersion(path, mode, object_id)


def read_objects(checkout: Path, wanted: Iterable[tuple[T, str]]) -> Generator[tuple[T, Iterator[bytes]], None, None]:
    """For each label and object id, yield the label and the object's chunks, which last until the next is asked for."""
    labels: deque[T] = deque()

    def object_ids() -> Iterator[str]:
        for label, object_id in wanted:
            labels.append(label)
            yield object_id

    with git_stream(checkout, "cat-file", "--batch", stdin=object_ids()) as output:
        while header := output.readline().decode().split():
            if len(header) != 3:
                raise GitError(f"the object {header[0]} is missing or damaged", checkout)
            chunks = _chunks(output, int(header[2]), checkout)
            yield labels.popleft(), chunks
            deque(chunks, maxlen=0)  # Skip what the caller did not read.
            output.read(1)


def lfs_content(checkout: Path, blob_start: bytes) -> Iterator[bytes] | None:
    """The chunks of the file that a Git LFS pointer stands for, or None if the blob is no pointer.

    There are no chunks if the checkout lacks the file, and then it cannot be pushed either.
    """
    if not (pointer := lfs.POINTER.match(blob_start)):
        return None
    return _file_chunks(lfs.object_path(checkout / ".git", pointer[1].decode()))


def _file_chunks(path: Path) -> Iterator[bytes]:
    try:
        if path.is_file():
            with path.open("rb") as file:
                while chunk := file.read(CHUNK_SIZE):
                    yield chunk
    except OSError as error:
        raise GitError(f"cannot read {path}: {error.strerror}", path) from None


def _versions(output: io.BufferedReader) -> Iterator[FileVersion]:
    entries = fields(output)
    for details, path in zip(entries, entries, strict=True):
        # A colon for each parent, then the modes and the ids, each list ending with the commit's own, then a status.
        words = details.lstrip(":").split()
        yield FileVersion(path, words[details.count(":")], words[-2])


def _chunks(output: io.BufferedReader, size: int, checkout: Path) -> Iterator[bytes]:
    while size:
        if not (chunk := output.read(min(size, CHUNK_SIZE))):
            raise GitError("git cat-file stopped in the middle of an object", checkout)
        size -= len(chunk)
        yield chunk
