"""Files that are whole or absent, never half written."""

import errno
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from fleet.model import codec
from fleet.process.clock import boot_time

T = TypeVar("T")


def write_atomically(path: Path, data: str | bytes, *, durable: bool = True, reserve: Path | None = None) -> None:
    """Replace a file's content. On any failure, a full disk included, the old content stays.

    `durable` also covers a power cut. A `reserve` is a file whose space is written over. It is gone afterwards, whether
    or not that worked.
    """
    path = path.resolve()
    draft = reserve or path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("r+b" if reserve else "xb") as file:
            if path.exists():
                os.fchmod(file.fileno(), path.stat().st_mode & 0o777)
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            file.truncate()
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error
    if durable:
        sync_paths(path.parent)


def sync_paths(*paths: Path) -> None:
    """Make these files, or the names in these folders, last through a power cut.

    One that is absent or unreadable is passed over, and so is a folder on a file system that cannot sync folders.
    """
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):
            fd = os.open(path, os.O_RDONLY)
            try:
                os.fsync(fd)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                    raise
            finally:
                os.close(fd)


def sync_disk(folder: Path) -> None:
    """Make all that is on the folder's file system last through a power cut. For many files, that is quickest."""
    if sys.platform != "linux":
        os.sync()
        return
    import ctypes  # On demand, so that `status` starts sooner.

    fd = os.open(folder, os.O_RDONLY)
    ctypes.CDLL(None).syncfs(fd)
    os.close(fd)


def predates_boot(path: Path) -> bool:
    """Whether the file exists, and was last written before this machine started."""
    try:
        return path.lstat().st_mtime < boot_time()
    except OSError:
        return False


def write_record(path: Path, record: object, *, durable: bool = True, reserve: Path | None = None) -> None:
    write_atomically(path, codec.dumps(record) + "\n", durable=durable, reserve=reserve)


def read_record(path: Path, kind: type[T]) -> T | None:
    """Read a `kind` from a JSON file. Returns None if the file is absent or does not hold one."""
    try:
        return codec.loads(kind, path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def open_regular(path: Path) -> BinaryIO:
    """Open a file that untrusted code could have replaced. Raises OSError for a link, a FIFO or a device."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError("not a regular file")
    return os.fdopen(descriptor, "rb")


def stamp(path: Path) -> str:
    """A string that changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return "absent"
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def free_space(path: Path) -> int:
    """The bytes that can still be written to the disk under `path`, which need not exist."""
    try:
        disk = os.statvfs(path)
    except OSError:
        disk = os.statvfs(next(folder for folder in path.parents if folder.exists()))
    no_inodes = disk.f_files > 0 and disk.f_favail == 0
    return 0 if no_inodes else disk.f_bavail * disk.f_frsize


def disk_is_full(path: Path) -> bool:
    """Whether there is too little room left for even a small commit."""
    return free_space(path) < 1_000_000


def remove_tree(path: Path) -> None:
    """Delete a folder with all that is in it, even if read-only. What still cannot be deleted stays."""
    shutil.rmtree(path, ignore_errors=True)
    make_writable(path)
    shutil.rmtree(path, ignore_errors=True)


def make_writable(folder: Path) -> None:
    """Make a folder and all below it writable, so that files can be deleted. Go's module cache is read-only."""
    waiting = [folder]
    while waiting:
        with suppress(OSError):
            if stat.S_ISDIR(mode := (path := waiting.pop()).lstat().st_mode):
                if ~mode & stat.S_IRWXU:
                    path.chmod(mode | stat.S_IRWXU)
                with os.scandir(path) as entries:
                    waiting += [path / entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]


def stays_within(path: Path, folder: Path) -> bool:
    """Whether the path is inside the folder, once every link in it is followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def size_of(path: Path) -> int:
    """The space that a file or a folder takes on its disk. Links are not followed."""
    total = 0
    with suppress(OSError):
        total = path.lstat().st_blocks * 512
        if not path.is_symlink():
            total += sum(map(size_of, path.iterdir()))
    return total


def tail(path: Path, size: int = 2000) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - size))
            return file.read().decode(errors="replace").strip()
    except OSError:
        return ""


def last_line(path: Path) -> str:
    """The end of a log, short enough for a sentence."""
    return "".join(tail(path).splitlines()[-1:]).strip()[-200:]
