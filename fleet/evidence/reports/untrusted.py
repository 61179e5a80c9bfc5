"""Reading the files that a repo's own code could have written or replaced."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fleet.evidence.reports.tally import NoReportError
from fleet.process.files import open_regular

MAX_BYTES = 200_000_000
MAX_FILES = 20_000
MAX_LINE = 16_384


class BoundedReader:
    """Reads all the reports of one check. Raises NoReportError once they are too many or too large."""

    def __init__(self) -> None:
        self._bytes = 0
        self._files = 0

    def files_in(self, folder: Path) -> list[Path]:
        if folder.is_symlink():
            raise OSError("not a folder")
        with os.scandir(folder) as entries:
            return sorted(folder / entry.name for entry, _ in zip(entries, range(MAX_FILES + 1), strict=False))

    def chunks(self, path: Path) -> Iterator[bytes]:
        with self._open(path) as file:
            while chunk := file.read(1 << 18):
                self._count(chunk)
                yield chunk

    def lines(self, path: Path) -> Iterator[str]:
        """Each line without its end. Only the start of a long one is kept."""
        with self._open(path) as file:
            is_start = True
            while piece := file.readline(MAX_LINE):
                self._count(piece)
                if is_start:
                    yield piece.decode(errors="replace").rstrip("\r\n")
                is_start = piece.endswith(b"\n")

    def _open(self, path: Path) -> BinaryIO:
        self._files += 1
        if self._files > MAX_FILES:
            raise NoReportError(f"verify wrote more than {MAX_FILES:,} test reports")
        return open_regular(path)

    def _count(self, data: bytes) -> None:
        self._bytes += len(data)
        if self._bytes > MAX_BYTES:
            raise NoReportError(f"the test reports are larger than {MAX_BYTES // 1_000_000} MB")
