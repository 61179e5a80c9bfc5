"""What a service starts, whichever system starts it."""

import getpass
import hashlib
import os
import re
import subprocess
from enum import StrEnum
from pathlib import Path

from fleet.model.config import Sources
from fleet.model.errors import FleetError, explain
from fleet.model.frozen import frozen
from fleet.observe.starts import RunInvocation, option_names


class ServiceKind(StrEnum):
    SYSTEMD = "systemd"
    LAUNCHD = "launchd"
    CRON = "cron"


@frozen
class HandWritten:
    schedule: str | None
    """In cron's five fields. None for `@reboot`, or one that we cannot read."""
    has_unknown_env: bool
    is_detached: bool


@frozen
class Service:
    kind: ServiceKind
    argv: tuple[str, ...]
    env: dict[str, str]
    """The variables that the definition sets. From `installed_services`, it is the fleet's whole environment."""
    interval: float | None
    """Seconds between cron's passes. None for a supervisor that stays, or a schedule that is not ours."""
    place: str
    hand_written: HandWritten | None = None
    """For a crontab line that `install` did not write, and that we never change."""

    def started(self, invocation: RunInvocation) -> bool:
        """Whether a supervisor that was invoked in this way is this service's."""
        line = self.hand_written
        if invocation.options != option_names(self.argv[self.argv.index("run") :] if line else self.argv):
            return False
        if line and line.is_detached:  # It has left cron, and `screen` would even give it a terminal.
            return True
        # The options of an installed service tell it apart. A person's line may be just what they type.
        return not invocation.has_terminal and not (line and invocation.is_under_cron is False)


def default_environment(kind: ServiceKind) -> dict[str, str]:
    """The variables that the system gives a service whose definition sets none."""
    user = getpass.getuser()
    env = {"HOME": str(Path.home()), "LOGNAME": user, "SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
    if kind is not ServiceKind.CRON:
        env["USER"] = user
    # These come from the login session, so the shell's are the best guess.
    from_the_session = {
        ServiceKind.SYSTEMD: ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
        ServiceKind.LAUNCHD: ("TMPDIR", "SSH_AUTH_SOCK"),
    }
    return env | {name: os.environ[name] for name in from_the_session.get(kind, ()) if name in os.environ}


def service_name(sources: Sources) -> str:
    """The service's name. It is unique to the state folder, as each of those has one supervisor."""
    folder = sources.fleet_file.parent
    readable = re.sub(r"[^a-z0-9]+", "-", folder.name.lower())[:24].strip("-")
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
    return "-".join(filter(None, ("autospec-fleet", readable, digest)))


def run_program(*argv: str, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    """Run a service manager's program, in the C locale so that we can recognise its messages."""
    try:
        return subprocess.run(argv, input=stdin, capture_output=True, env={**os.environ, "LC_ALL": "C"})
    except OSError as error:
        raise FleetError(f"{explain(error)}. Install it, or choose another of --systemd, --launchd, --cron.") from error


def failure(done: "subprocess.CompletedProcess[bytes]", remedy: str) -> FleetError:
    said = " ".join(done.stderr.decode(errors="replace").split()).rstrip(".") or f"exit {done.returncode}"
    return FleetError(f"`{' '.join(done.args)}` failed: {said}. {remedy}")
