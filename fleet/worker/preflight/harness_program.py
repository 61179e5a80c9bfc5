"""Runs a harness's program for a short answer, such as its version."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from fleet.harness.environment import ALLOWED
from fleet.harness.versions import Version, parse_version
from fleet.model.errors import FleetError, explain
from fleet.model.text import one_line

_TIMEOUT = 30.0


def installed_version(program: str, env: Mapping[str, str]) -> Version | None:
    """The version that the program prints, or None if it names none. Raises FleetError if it does not run."""
    usual = {name: value for name, value in env.items() if name in ALLOWED}
    with tempfile.TemporaryDirectory(prefix="autospec-fleet-", ignore_cleanup_errors=True) as home:
        # Even for --version these programs write in HOME. The real one comes second, for a version manager's shim.
        for given in ({"PATH": env.get("PATH", ""), "HOME": home, "TMPDIR": home}, usual):
            try:
                done = ask_program([program, "--version"], given, home)
            except subprocess.TimeoutExpired:
                raise FleetError("no answer") from None
            except OSError as error:
                raise FleetError(explain(error)) from None
            if not done.returncode:
                return parse_version(done.stdout)
    raise FleetError(one_line(done.stdout + done.stderr)[:200])


def ask_program(argv: list[str], env: Mapping[str, str], folder: str) -> "subprocess.CompletedProcess[str]":
    """Run a harness's program for a short answer. Raises TimeoutExpired if it gives none."""
    with subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env=env,
        errors="replace",
        start_new_session=True,  # One group to end, since the program is often a script that starts another.
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=_TIMEOUT)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
