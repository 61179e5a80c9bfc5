"""The file that holds one result of `setup`.

It has the files' contents, then a line of JSON for each item, then a summary, and last two offsets and a checksum.
Being one file, it appears whole by a rename, holds no link to follow, and stays readable when it is deleted in use.
"""

import json
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import field
from enum import StrEnum
from typing import IO, NamedTuple

from fleet.model import codec
from fleet.model.frozen import frozen
from fleet.workspace.setup_cache.sources import Sources

CHUNK = 1 << 20
_OFFSETS = struct.Struct("<QQ")
_CHECKSUM = struct.Struct("<I")
_BLOCK = 4096
_LONGEST_SUMMARY = 64_000_000

Checkpoint = Callable[[], None]
"""Is called often during long work, and raises if that must end."""


class DamagedError(Exception):
    """The entry is not as it was written."""


class Action(StrEnum):
    REMOVE = "remove"
    FOLDER = "folder"
    FINISH_FOLDER = "finish"
    """Give a folder its mode and time. This follows its contents, since it may be read-only."""
    FILE = "file"
    LINK = "link"


class Item(NamedTuple):
    action: str
    root: str
    path: str
    mode: int = 0
    mtime: int = 0
    target: str = ""
    start: int = 0
    size: int = 0
    run_ids: tuple[int, ...] = ()
    """The offsets in the file at which the run's id stands."""


@frozen
class Summary:
    created: float
    run_id: str
    """What stands for the run's id in the items' paths and targets."""
    sources: Sources = field(default_factory=Sources)
    sources_version: str = ""
    linked: dict[str, str] = field(default_factory=dict)
    """The version of each installed file that a link leads to, such as a virtual environment's Python."""
    refusal: str | None = None
    """Why the result cannot be kept. Such an entry has no items, and saves later runs from trying."""
    size_limit: int = 0


class EntryWriter:
    def __init__(self, file: IO[bytes], spool: IO[bytes]) -> None:
        """`spool` holds the items until the contents are complete."""
        self._file = file
        self._spool = spool

    @property
    def size(self) -> int:
        return self._file.tell() + self._spool.tell()

    def begin_content(self, size: int) -> int:
        """Return where a file's content will start. A large one starts at a block, so that a disk can share it."""
        if size >= 16 * _BLOCK:
            self._file.write(bytes(-self._file.tell() % _BLOCK))
        return self._file.tell()

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def add(self, item: Item) -> None:
        self._spool.write(json.dumps(item).encode() + b"\n")

    def finish(self, summary: Summary, checkpoint: Checkpoint) -> None:
        file, items_start = self._file, self._file.tell()
        self._spool.seek(0)
        shutil.copyfileobj(self._spool, file)
        offsets = _OFFSETS.pack(items_start, file.tell())
        file.write(codec.dumps(summary).encode() + offsets)
        file.flush()
        file.write(_CHECKSUM.pack(_checksum(file.fileno(), file.tell(), checkpoint)))
        file.flush()


class EntryReader:
    def __init__(self, file: IO[bytes]) -> None:
        """Read the summary. Raises DamagedError."""
        self._file = file
        self.fd = file.fileno()
        self._checked_size = os.fstat(self.fd).st_size - _CHECKSUM.size
        end = self._checked_size - _OFFSETS.size
        try:
            self._items_start, self._items_end = _OFFSETS.unpack(os.pread(self.fd, _OFFSETS.size, end))
            if not 0 < end - self._items_end < _LONGEST_SUMMARY:
                raise DamagedError
            self.summary = codec.loads(Summary, os.pread(self.fd, end - self._items_end, self._items_end))
        except (OSError, ValueError, struct.error) as error:
            raise DamagedError from error

    def check(self, checkpoint: Checkpoint) -> None:
        """Raise DamagedError unless every byte is as it was written."""
        actual = _CHECKSUM.pack(_checksum(self.fd, self._checked_size, checkpoint))
        if actual != os.pread(self.fd, _CHECKSUM.size, self._checked_size):
            raise DamagedError

    def items(self, run_id: str) -> Iterator[Item]:
        """The items in order, with their paths and targets as they are for this run."""
        position = self._file.seek(self._items_start)
        while position < self._items_end:
            line = self._file.readline()
            position += len(line)
            try:
                item = Item(*json.loads(line.decode().replace(self.summary.run_id, run_id)))
            except codec.MALFORMED as error:
                raise DamagedError from error
            yield item


def _checksum(fd: int, size: int, checkpoint: Checkpoint) -> int:
    value = 0
    for start in range(0, size, CHUNK):
        checkpoint()
        value = zlib.crc32(os.pread(fd, min(CHUNK, size - start), start), value)
    return value
