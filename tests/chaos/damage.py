"""Real power cuts: a node's folder is a file system in an image file, which is stopped without writing its cache.

Nothing here knows which files the product syncs. The kernel keeps those and loses the rest, so a missing sync shows.
"""

import ctypes
import fcntl
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.support.waiting import is_alive, missing, until

_PATH = f"{os.defpath}:/usr/sbin:/sbin"
_BLOCK = 4096
# By default ext4 writes a file's data before its size or its new name. Other file systems do not, and nor does this.
_MOUNT_OPTIONS = "loop,data=writeback,noauto_da_alloc,commit=600"
_SHUT_DOWN, _WITHOUT_FLUSHING = 0x8004587D, struct.pack("I", 2)  # EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
_WRITE_AND_WAIT = 7  # All three flags of sync_file_range.
_GIT_LOCKS = (
    *("index", "HEAD", "config", "packed-refs", "reftable/tables.list"),
    *("refs/heads/main", "refs/remotes/origin/main"),
)


class Disk(ExitStack):
    def __init__(self, folder, megabytes):
        """While it is entered, a disk of this size is mounted on the empty folder."""
        super().__init__()
        self.folder = folder
        self._megabytes = megabytes

    def __enter__(self):
        if sys.platform != "linux" or os.geteuid() != 0 or not Path("/dev/loop-control").exists():
            missing("a power cut needs a loop device; run as root on Linux")
        if not shutil.which("mkfs.ext4", path=_PATH):
            missing("e2fsprogs is not installed; run scripts/install-test-tools e2fsprogs")
        with ExitStack() as stack:
            self._image = Path(stack.enter_context(tempfile.TemporaryDirectory()), "disk.img")
            layout = ("-b", _BLOCK, "-i", _BLOCK, "-m", 0, "-E", "nodiscard,lazy_journal_init")
            _run("mkfs.ext4", "-q", *layout, self._image, f"{self._megabytes}M")
            self._mount()
            stack.callback(self._unmount)
            (self.folder / "lost+found").rmdir()
            self.push(stack.pop_all())
        return self

    def sync(self):
        """Make all that has been written durable, as half a minute of quiet would."""
        _run("sync", "--file-system", self.folder)

    def cut_power(self, find_processes, rng, *, written=None, locks=0.3):
        """End the node's processes, lose what was not on the disk yet, and return what happened to each damaged file.

        `written` is the share of the files that the kernel had begun to write by itself; `rng` chooses it if it is
        None. `locks` is the chance for each of git's lock files that it is left behind in a repository.
        """
        _kill_at_once(find_processes)
        before = self._contents()
        self._write_back(before, rng.choice((0, 0.5, 0.9)) if written is None else written, rng)
        folder = os.open(self.folder, os.O_RDONLY)
        fcntl.ioctl(folder, _SHUT_DOWN, _WITHOUT_FLUSHING)
        os.close(folder)
        self._unmount()
        # A new image, since a sandbox elsewhere may still have the old one mounted.
        _run("cp", "--sparse=always", self._image, copy := self._image.with_suffix(".copy"))
        copy.replace(self._image)
        self._mount()

        self._keep_some_sizes(before, rng)
        after = self._contents()
        damage = {path: _describe(data, after.get(path)) for path, data in before.items() if after.get(path) != data}
        damage |= dict.fromkeys(self._leave_locks(locks, rng), "stale lock")
        self._backdate()
        self.sync()
        return damage

    def _mount(self):
        _run("mount", "-t", "ext4", "-o", _MOUNT_OPTIONS, self._image, self.folder)

    def _unmount(self):
        _run("umount", "--lazy", self.folder)

    def _files(self):
        return sorted(path for path in self.folder.rglob("*") if path.is_file() and not path.is_symlink())

    def _contents(self):
        return {path: path.read_bytes() for path in self._files()}

    def _write_back(self, contents, share, rng):
        """Do some of the kernel's background writing: all of a file or a part, and then perhaps the names and sizes."""
        write = ctypes.CDLL(None).sync_file_range
        write.argtypes = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint)
        commits_journal = rng.random() < 0.8  # Drawn first, so that it does not depend on the number of files.
        for path, data in contents.items():
            if rng.random() < share:
                middle = len(data) // _BLOCK // 2 * _BLOCK
                start, length = rng.choice(((0, 0), (0, middle), (middle, 0)))  # A length of 0 goes to the end.
                with path.open("rb") as file:
                    write(file.fileno(), start, length, _WRITE_AND_WAIT)
        if commits_journal:
            with suppress(OSError), tempfile.TemporaryFile(dir=self.folder) as file:  # The disk may be full.
                os.fsync(file.fileno())

    def _keep_some_sizes(self, before, rng):
        """Fill some files that lost their data with zeros, as a file system does that has recorded only their size."""
        for path in self._files():
            if path.stat().st_size == 0 and rng.random() < 0.25:
                os.truncate(path, len(before.get(path, b"")))

    def _leave_locks(self, chance, rng):
        """Leave the locks of git commands that were cut short. Git holds them too briefly for a cut to meet many."""
        left = []
        for git_dir in sorted(self.folder.rglob(".git")):
            for lock in (git_dir / f"{name}.lock" for name in _GIT_LOCKS if rng.random() < chance):
                with suppress(OSError):
                    lock.touch(exist_ok=False)
                    left.append(lock)
        return left

    def _backdate(self):
        """Date the locks and the repositories' files to before this machine started, as a real restart would."""
        repositories = {found.parent if found.name == ".git" else found for found in self.folder.rglob("*.git")}
        shift = time.time() - psutil.boot_time() + 60
        for path in self._files():
            if path.name.endswith(".lock") or not repositories.isdisjoint(path.parents):
                os.utime(path, (then := path.stat().st_mtime - shift, then))


def _kill_at_once(find_processes):
    """Kill the processes and their descendants. All are frozen first, so that none can react to another's death."""
    frozen = set()
    while new := _with_descendants([*find_processes(), *frozen]) - frozen:
        for process in new:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        frozen |= new
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    until(lambda: not any(is_alive(process.pid) for process in frozen))


def _with_descendants(processes):
    found = set()
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(each) if isinstance(each, int) else each
            if process not in found:
                found |= {process, *process.children(recursive=True)}
    return found


def _describe(before, after):
    if after is None:
        return "missing"
    if not after:
        return "empty"
    if before.startswith(after):
        return "cut short"
    return "zero-filled" if after.count(0) > before.count(0) else "outdated"


def _run(*argv):
    subprocess.run([*map(str, argv)], env={"PATH": _PATH}, check=True, stdout=subprocess.DEVNULL)
