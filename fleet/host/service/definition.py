"""What a service starts, whichever system starts it."""

import hashlib
import os
import re
import subprocess
from enum import StrEnum

from fleet.model.config import Sources
from fleet.model.errors import FleetError, explain
from fleet.model.frozen import frozen


class ServiceKind(StrEnum):
    SYSTEMD = "systemd"
    LAUNCHD = "launchd"
    CRON = "cron"


@frozen
class Service:
    kind: ServiceKind
    argv: tuple[str, ...]
    env: dict[str, str]
    """The variables that the definition sets. From `installed_services`, it is the fleet's whole environment."""
    interval: float | None
    """Seconds between cron's passes. None for a supervisor that stays, or a schedule that is not ours."""
    place: str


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
