"""Telling from a command's output which file or port the sandbox kept from it, and which setting allows that."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fleet.model.sandbox import SANDBOX_HOME
from fleet.sandbox.mounts import Mode, MountTable

_NOT_FOUND = re.compile(r"(?i)no such file|not found|not exist|ENOENT|can(no|')t (open|find)")
_LISTENING = "0A"
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_LOGIN = re.compile(r"/\.(ssh|gnupg|aws|kube|docker|netrc|pgpass|git-credentials|autospec)\b|[./]env$|/\.config/gh\b")
_REFUSED = re.compile(r"(?i)refused|(failed to|could not|couldn't|cannot|can't) connect")
_LOOPBACK_PORT = re.compile(r"""(?:localhost|127\.0\.0\.1|::1)\b.{0,24}?(?::|port[ =]?|', )(\d{4,5})\b""")
_PATH = re.compile(r"(?<=['\"])/[^'\"]+(?=['\"])|(?<![\w.:/])/[\w.@+/-]*[\w@+-]")


def file_hint(output: str, mounts: MountTable, users_home: Path, home: Path, hidden: Iterable[Path]) -> str:
    """A sentence on the last file that the output complains of, if the sandbox is the cause, and otherwise "".

    `home` is the folder that the command had as its HOME. Nothing is ever suggested for a login or a `hidden` folder.
    """
    never = [Path("/proc"), *(folder.resolve() for folder in hidden)]
    for line in reversed(output.splitlines()):
        is_read_only = bool(_READ_ONLY.search(line))
        for path in map(Path, _PATH.findall(line) if is_read_only or _NOT_FOUND.search(line) else ()):
            if SANDBOX_HOME in path.parents:
                inner = path.relative_to(SANDBOX_HOME)
                if not is_read_only and os.path.lexists(home / inner):
                    continue
                path = users_home / inner
            real = Path(os.path.realpath(path))
            if any(map(real.is_relative_to, never)) or _LOGIN.search(str(path)):
                continue
            if is_read_only and mounts.mode_of(real) is not Mode.WRITE:
                return (
                    f" The sandbox does not let it write to {path}. To allow that, add its folder to `sandbox.write`."
                )
            if not is_read_only and os.path.exists(real) and not mounts.mode_of(real):
                return f" The sandbox hides {path}. To show it, add it to `sandbox.read`."
    return ""


def port_hint(output: str, forwarded: Collection[int]) -> str:
    """A sentence on a loopback port that refused a connection inside while something listens on it outside, or ""."""
    refusals = (line for line in reversed(output.splitlines()) if _REFUSED.search(line))
    for port in (int(found) for line in refusals for found in _LOOPBACK_PORT.findall(line)):
        if port not in forwarded and port in _listening_ports():
            remedy = f"To allow it, add localhost:{port} to `sandbox.allow_hosts`."
            return f" The sandbox hides this machine's port {port}. {remedy}"
    return ""


def _listening_ports() -> Iterator[int]:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            rows = (line.split() for line in Path(table).read_text().splitlines())
            yield from (int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING)
