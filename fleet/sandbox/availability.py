"""Whether a sandbox can start on this machine, found out by starting one."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fleet.model.settings import Command, SandboxSettings, as_written
from fleet.model.text import one_line
from fleet.sandbox.base import SandboxError
from fleet.sandbox.mounts import ISOLATION, MountTable, system_folders

_TIMEOUT = 60.0
_APPARMOR_SIGNS = ("RTM_NEWADDR", "setting up uid map")
_APPARMOR_REMEDY = (
    "Ubuntu's AppArmor forbids it until bubblewrap has a profile. Run `sudo apt install bubblewrap apparmor-profiles`, "
    "copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d, and run "
    "`sudo systemctl reload apparmor`."
)
_GENERAL_REMEDY = (
    "It needs user namespaces, which this system or container may forbid. Allow them, or name a wrapper of your own "
    "in `sandbox.command`."
)
_PROOF = "sandbox-started"


def why_unavailable(settings: SandboxSettings, env: Mapping[str, str]) -> str | None:
    """What keeps the sandbox from starting, with the remedy, or None if it starts."""
    if settings.command:
        return wrapper_problem(settings.command, env)
    try:
        program = find_bubblewrap(env)
    except SandboxError as error:
        return str(error)
    mounts = MountTable()
    mounts.read(*system_folders())
    problem = _failure((program, *ISOLATION, *mounts.arguments(), "/bin/sh", "-c", f"echo {_PROOF}"), {})
    return problem and explain_failure(problem)


def wrapper_problem(wrapper: Command, env: Mapping[str, str]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        needs = dict.fromkeys(("FLEET_SANDBOX_READ", "FLEET_SANDBOX_HOSTS", "FLEET_SANDBOX_TRUSTED"), "")
        needs["FLEET_SANDBOX_WRITE"] = folder
        problem = _failure((*wrapper, "echo", _PROOF), {**env, **needs}, folder)
    return problem and (
        f"`{as_written(wrapper)}` did not run the command that it was given: {problem}. Correct `sandbox.command`."
    )


def find_bubblewrap(env: Mapping[str, str]) -> str:
    if program := shutil.which("bwrap", path=env.get("PATH")):
        return str(Path(program).absolute())
    if sys.platform != "linux":
        raise SandboxError("bubblewrap runs only on Linux. Name a wrapper of your own in `sandbox.command`.")
    raise SandboxError("bwrap is not on PATH. Install bubblewrap, for example with `sudo apt install bubblewrap`.")


def apparmor_remedy(complaint: str) -> str | None:
    """The remedy for bubblewrap's complaint, if AppArmor is the cause."""
    return _APPARMOR_REMEDY if any(sign in complaint for sign in _APPARMOR_SIGNS) else None


def explain_failure(complaint: str) -> str:
    """Bubblewrap's complaint, followed by the remedy."""
    needs_namespaces = "namespace" in complaint or "Operation not permitted" in complaint
    remedy = apparmor_remedy(complaint) or (_GENERAL_REMEDY if needs_namespaces else "")
    return f"bubblewrap failed: {one_line(complaint)[-300:].rstrip('.')}. {remedy}".rstrip()


def _failure(command: Command, env: Mapping[str, str], cwd: str = "/") -> str | None:
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT
        )
    except OSError as error:
        return f"{command[0]}: {error.strerror}"
    except subprocess.TimeoutExpired:
        return f"it did not finish in {_TIMEOUT:.0f} seconds"
    if done.returncode == 0 and done.stdout.split() == [_PROOF.encode()]:
        return None
    complaint = one_line(done.stderr.decode(errors="replace"))[-300:].rstrip(".")
    return complaint or f"it exited {done.returncode} without passing on exactly the command's output"
