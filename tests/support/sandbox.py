"""Fleets whose runs are in the sandbox."""

import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.waiting import missing
from tests.support.warm import TIMEOUT

_PROJECT = Path(__file__).parents[2]


def sandboxed(fleet, *, env=None, **block):
    """The settings for a sandbox, with a folder in which the scripted agent and the test can still signal."""
    if not shutil.which("bwrap", path=fleet.env["PATH"]):
        missing("bubblewrap is not installed; run scripts/install-test-tools bubblewrap")
    fleet.signals = fleet.root / "signals"
    fleet.signals.mkdir(exist_ok=True)
    block["write"] = [str(fleet.signals), *block.get("write", ())]
    return {"sandbox": block, "env": {"SIGNALS": str(fleet.signals), **(env or {})}}


def drain_as_an_ordinary_user(fleet):
    """Drain as `nobody` if we are root. Python and the project may lie in root's home, which it is shown a way into."""
    if os.geteuid() != 0:
        return fleet.drain()
    user = pwd.getpwnam("nobody")
    needed = [Path(sys.base_prefix).resolve(), _PROJECT.resolve(), fleet.root]
    closed = {
        next((above for above in reversed(path.parents) if not above.stat().st_mode & 0o001), None) for path in needed
    }
    view = ["bwrap", "--dev-bind", "/", "/"]
    view += [word for folder in closed - {None} for word in ("--tmpfs", folder)]
    view += [word for path in needed for word in ("--dir", path, "--bind", path, path)]
    become = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    subprocess.run(["chown", "-R", f"{user.pw_uid}:{user.pw_gid}", fleet.root], check=True)
    command = [*view, *become, "autospec-fleet", "run", "--drain"]
    done = subprocess.run(command, cwd=fleet.folder, env=fleet.env, capture_output=True, text=True, timeout=TIMEOUT)
    subprocess.run(["chown", "-R", "0:0", fleet.root], check=True)
    assert done.returncode == 0, done.stderr
    return fleet.runs()
