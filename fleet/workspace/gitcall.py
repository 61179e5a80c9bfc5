"""What every one of our git calls has in common. The worker uses this, so it needs only the standard library."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from fleet.model.errors import FleetError, disk_full
from fleet.model.secrets import redact
from fleet.model.text import one_line
from fleet.model.units import HOUR, show_duration
from fleet.process.files import disk_is_full

GIT = (
    "git",
    # Worktrees share hooks and config with the checkout, so an agent could plant either for us to run.
    *("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"),
    # Maintenance detaches, and would outlive the call and its locks.
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false"),
)

UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",  # We read git's messages.
}

SUBMODULE = "160000"
"""A submodule's mode in a git tree."""

_LONGEST_MESSAGE = 8000
_PROGRESS = re.compile(
    r"Cloning into|To |From |Delta |[\w ]+: +\d+$|(remote: )?(Total \d+ \(delta|[\w ]+: +\d+(% \(\d+/|, done))"
)


class GitError(FleetError):
    def __init__(self, stderr: str, place: object) -> None:
        self.stderr = stderr
        self.is_disk_full = bool(re.search("No space left on device|Disk quota exceeded|Out of diskspace", stderr))
        if "couldn't write '" in stderr and isinstance(place, Path):  # Of a ref, git does not say why.
            self.is_disk_full |= disk_is_full(place)
        super().__init__(disk_full(place) if self.is_disk_full else _error_summary(stderr))


class GitMissingError(FleetError):
    def __init__(self) -> None:
        super().__init__("git is not on PATH. Install it, or add its folder to PATH.")


def git(folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Run a local git command, and return its output less the final newline."""
    return os.fsdecode(git_bytes(folder, *arguments, stdin=stdin, env=env)).removesuffix("\n")


def git_bytes(folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> bytes:
    try:
        done = subprocess.run(
            [*GIT, "-c", "core.fsync=objects,reference", "-C", folder, *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env={**os.environ, **UNATTENDED, **(env or {})},
            timeout=HOUR,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise GitMissingError from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git {arguments[0]} did not finish in {show_duration(HOUR)}", folder) from None
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace"), folder)
    return done.stdout


def _error_summary(stderr: str) -> str:
    """Git's complaint on one line, without its progress meters and hints.

    What the remote said is kept whole, since a hook often ends with the remedy. Of git's own lines the first few do.
    """
    lines = [line.strip() for line in stderr.splitlines()]
    kept = [
        line
        for line in lines
        if line not in ("", "remote:") and not line.startswith("hint:") and not _PROGRESS.match(line)
    ]
    own = [line for line in kept if not line.startswith("remote:")][:3]
    shown = (
        re.sub("^(fatal|error): ", "", line).rstrip(".") for line in kept if line.startswith("remote:") or line in own
    )
    text = one_line(redact("; ".join(shown)))
    if len(text) > _LONGEST_MESSAGE:
        text = f"{text[: _LONGEST_MESSAGE // 2]} [...] {text[-_LONGEST_MESSAGE // 2 :]}"
    return text or "git failed without a message"
