"""Whether Codex's own sandbox starts. Where it does not, every command fails, and Codex still exits 0."""

import subprocess
import tempfile
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from fleet.harness.codex.files import config_folder
from fleet.harness.environment import ALLOWED
from fleet.harness.versions import usage_error
from fleet.model.settings import HarnessKind, Permissions, Profile
from fleet.model.text import one_line
from fleet.sandbox.availability import apparmor_remedy
from fleet.worker.harness_version import ask_program

_COMPLAINTS = ("bwrap: ", "sandbox-exec: ")
_WAYS_OUT = ("danger-full-access", "--dangerously-bypass-approvals-and-sandbox", "--yolo")
_SETTING_FLAGS = ("-c", "--config", "--enable", "--disable")


def codex_sandbox_problem(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Why Codex could run no command outside the fleet's sandbox, with the remedy as the last sentence, or None."""
    if profile.harness is not HarnessKind.CODEX or profile.permissions is Permissions.FULL:
        return None
    if any(way in word for word in profile.args for way in _WAYS_OUT):
        return None
    try:
        errors = _try_a_command(profile, env)
    except (OSError, subprocess.TimeoutExpired):
        return None  # The run itself shows best why a program does not start.
    complaint = next((line for line in errors.splitlines() if line.startswith(_COMPLAINTS)), None)
    if not complaint:
        return None
    remedy = apparmor_remedy(complaint) or (
        f"Let this system or container start it, or set `permissions: full` in the profile {profile.name}, "
        "which turns it off."
    )
    return f"Codex's own sandbox cannot start, so it could run no command: {one_line(complaint)[:200]}. {remedy}"


def _try_a_command(profile: Profile, env: Mapping[str, str]) -> str:
    """What Codex prints on stderr if `true` fails in its sandbox, and otherwise ""."""
    settings = [word for pair in pairwise(profile.args) if pair[0] in _SETTING_FLAGS for word in pair]
    command = ["-c", 'sandbox_mode="workspace-write"', *settings, "--", "true"]
    # An empty working folder: Codex passes over a bwrap that lies below it. A home of its own: Codex writes there.
    with tempfile.TemporaryDirectory(prefix="autospec-fleet-", ignore_cleanup_errors=True) as folder:
        if (config := config_folder(env) / "config.toml").exists():
            Path(folder, config.name).symlink_to(config.absolute())
        given = {**{name: value for name, value in env.items() if name in ALLOWED}, "CODEX_HOME": folder}
        done = ask_program(["codex", "sandbox", *command], given, folder)
        if done.returncode and usage_error(done.stderr):  # Older versions want the system's name.
            done = ask_program(["codex", "sandbox", "linux", *command], given, folder)
    return done.stderr if done.returncode else ""
