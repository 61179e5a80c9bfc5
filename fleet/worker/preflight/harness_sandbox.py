"""Checks that a harness's own sandbox starts. Where it does not, every command fails, and the harness may exit 0."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fleet.harness.adapter import SandboxProbe, adapter_for
from fleet.harness.environment import ALLOWED
from fleet.harness.versions import usage_error
from fleet.model.settings import Profile
from fleet.model.text import one_line
from fleet.sandbox.availability import apparmor_remedy
from fleet.worker.preflight.harness_program import ask_program

_COMPLAINTS = ("bwrap: ", "sandbox-exec: ")


def harness_sandbox_problem(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Why the harness could run no command in its own sandbox, with the remedy as the last sentence, or None."""
    adapter = adapter_for(profile.harness)
    if not (probe := adapter.sandbox_probe(profile, env)):
        return None
    try:
        errors = _run_probe(probe, env)
    except (OSError, subprocess.TimeoutExpired):
        return None  # The run itself shows best why a program does not start.
    complaint = next((line for line in errors.splitlines() if line.startswith(_COMPLAINTS)), None)
    if not complaint:
        return None
    remedy = apparmor_remedy(complaint) or (
        f"Let this system or container start it, or set `permissions: full` in the profile {profile.name}, "
        "which turns it off."
    )
    problem = f"{adapter.DISPLAY_NAME}'s own sandbox cannot start, so it could run no command"
    return f"{problem}: {one_line(complaint)[:200]}. {remedy}"


def _run_probe(probe: SandboxProbe, env: Mapping[str, str]) -> str:
    """Return what the harness prints on stderr if the probe fails, and otherwise ""."""
    # The folder is empty because a harness passes over a bwrap below its working folder, and writes beside its config.
    with tempfile.TemporaryDirectory(prefix="autospec-fleet-", ignore_cleanup_errors=True) as folder:
        if probe.config_file.exists():
            Path(folder, probe.config_file.name).symlink_to(probe.config_file.absolute())
        given = {**{name: value for name, value in env.items() if name in ALLOWED}, probe.config_variable: folder}
        for command in probe.commands:
            done = ask_program(list(command), given, folder)
            if not (done.returncode and usage_error(done.stderr)):
                break
    return done.stderr if done.returncode else ""
