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
    """From `installed_services`, all that the fleet gets there. Elsewhere, only what the definition sets."""
    interval: float | None
    """Seconds between cron's passes. None for a supervisor that stays, or a schedule that is not ours."""
    place: str


def service_name(sources: Sources) -> str:
    """One for each state folder, as there is one supervisor for each."""
    folder = sources.fleet_file.parent
    readable = re.sub(r"[^a-z0-9]+", "-", folder.name.lower())[:24].strip("-")
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
    return "-".join(filter(None, ("autospec-fleet", readable, digest)))


def run_program(*argv: str, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    """Call a service manager's program, in the language whose messages we know."""
    try:
        return subprocess.run(argv, input=stdin, capture_output=True, env={**os.environ, "LC_ALL": "C"})
    except OSError as error:
        raise FleetError(f"{explain(error)}. Install it, or choose another of --systemd, --launchd, --cron.") from error


def failure(done: "subprocess.CompletedProcess[bytes]", remedy: str) -> FleetError:
    said = " ".join(done.stderr.decode(errors="replace").split()).rstrip(".") or f"exit {done.returncode}"
    return FleetError(f"`{' '.join(done.args)}` failed: {said}. {remedy}")
