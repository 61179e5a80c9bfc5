"""Telling from a failed command's output which file the sandbox kept from it, and which setting would allow that."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from fleet.model.sandbox import SANDBOX_HOME
from fleet.sandbox.mounts import Mode, MountTable

_NOT_FOUND = re.compile(r"(?i)no such file|not found|not exist|ENOENT|can(no|')t (open|find)")
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_PATH = re.compile(r"(?<![\w.:/])/[\w.@+/-]*[\w@+-]")


def file_hint(output: str, mounts: MountTable, users_home: Path, home: Path, hidden: Iterable[Path]) -> str:
    """A sentence on the last file that the output complains of, if the sandbox is the cause, and otherwise "".

    `home` is the folder that the command had as its HOME. Nothing is ever suggested for a `hidden` folder.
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
            if any(map(real.is_relative_to, never)):
                continue
            if is_read_only and mounts.mode_of(real) is not Mode.WRITE:
                return (
                    f" The sandbox does not let it write to {path}. To allow that, add its folder to `sandbox.write`."
                )
            if not is_read_only and os.path.exists(real) and not mounts.mode_of(real):
                return f" The sandbox hides {path}. To show it, add it to `sandbox.read`."
    return ""
