"""What every one of our git calls has in common. The worker uses this, so it needs only the standard library."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet.model.errors import FleetError, disk_full
from fleet.model.secrets import redact
from fleet.model.text import one_line
from fleet.model.units import show_duration
from fleet.process.files import disk_is_full
from fleet.sandbox.base import NO_SANDBOX, SHORT_COMMAND_TIMEOUT, Runner

SYNCED = "objects,reference"
"""What git must sync. Left to itself it syncs only packs, and an emptied ref or object breaks the repository."""

GIT = (
    "git",
    # Hooks and monitors are for people, and an agent could plant either for us to run.
    *("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"),
    # Maintenance detaches, and would outlive the call and its locks.
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false"),
    # Whatever the user's config says, a control repo is bare, LFS objects are where we look, and messages are UTF-8.
    *("-c", "safe.bareRepository=all", "-c", "lfs.storage=lfs"),
    *("-c", "i18n.commitEncoding=UTF-8", "-c", "log.showSignature=false"),
    # Deleting any ref locks packed-refs. Git waits only a second for that, and several publishes share a checkout.
    *("-c", "core.packedRefsTimeout=5000"),
    # A push sends the real objects, whatever `git replace` shows in their place.
    *("-c", "core.useReplaceRefs=false"),
    *("-c", f"core.fsync={SYNCED}"),
)

LOCAL_TRANSPORT = ("-c", "protocol.file.allow=always")
"""The option for a clone or a fetch from one of our own folders."""

FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--")
"""A fetch of nothing but the refs that follow it."""

SKIP_VANISHED_REFS = {"GIT_REF_PARANOIA": "0"}
"""The variable for a fetch into a checkout. It would otherwise fail if a publish deleted a ref meanwhile."""

UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",  # We read git's messages.
}

NO_INDEX = {"GIT_INDEX_FILE": ""}
"""The variable for a command that compares trees. It would load the index for nothing, and fail if that is damaged."""

SUBMODULE = "160000"
"""A submodule's mode in a git tree."""

# Git streams a file that is past this threshold, where it would otherwise hold all of it in memory.
_LOCAL_OPTIONS = ("-c", "core.bigFileThreshold=8m")
_GIVE_UP = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "180"}
_LONGEST_MESSAGE = 8000
_PROGRESS = re.compile(
    r"Cloning into|To |From |Delta |(Up|Down)loading LFS objects"
    r"|[\w ]+: +\d+$|(remote: )?(Total \d+ \(delta|[\w ]+: +\d+(% \(\d+/|, done))"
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


def git(
    folder: Path,
    *arguments: str,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    inherited: Mapping[str, str] | None = None,
    to: Path | None = None,
    runner: Runner = NO_SANDBOX.run,
) -> str:
    """Run a local git command, and return its output less the final newline."""
    output = git_bytes(folder, *arguments, stdin=stdin, env=env, inherited=inherited, to=to, runner=runner)
    return os.fsdecode(output).removesuffix("\n")


def git_bytes(
    folder: Path,
    *arguments: str,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    inherited: Mapping[str, str] | None = None,
    to: Path | None = None,
    runner: Runner = NO_SANDBOX.run,
) -> bytes:
    """Run a local git command and return its output, or write that `to` a file.

    `env` is laid over `inherited`, which is our own environment unless it is given.
    """
    command = (*GIT, *_LOCAL_OPTIONS, "-C", str(folder.absolute()), *arguments)
    variables = {**(os.environ if inherited is None else inherited), **UNATTENDED, **_GIVE_UP, **(env or {})}
    try:
        done = runner(command, variables, os.fsencode(stdin), to)
    except FileNotFoundError:
        raise GitMissingError from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish in {show_duration(SHORT_COMMAND_TIMEOUT)}", folder) from None
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace"), folder)
    return done.stdout


def split(listing: str) -> list[str]:
    """The entries of git's `-z` output."""
    return [entry for entry in listing.split("\0") if entry]


def joined(entries: Iterable[str]) -> str:
    """The entries as git's `-z` input."""
    return "".join(f"{entry}\0" for entry in entries)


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
    text = redact(one_line("; ".join(shown)))
    if len(text) > _LONGEST_MESSAGE:
        text = f"{text[: _LONGEST_MESSAGE // 2]} [...] {text[-_LONGEST_MESSAGE // 2 :]}"
    return text or "git failed without a message"
