"""Runs the probe of a model server in a process of its own, so that the worker stays small and can be stopped."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

from fleet.harness.endpoint import server_keys
from fleet.harness.environment import PROXY_VARIABLES
from fleet.model import codec
from fleet.model.settings import Profile
from fleet.worker.preflight.served_model import ServedModel

_PROBE = "fleet.worker.preflight.server_probe"
_POLL = 0.5


def ask_server(
    profile: Profile,
    env: Mapping[str, str],
    load_timeout: float,
    is_interrupted: Callable[[], object],
    *,
    is_sandboxed: bool = False,
) -> ServedModel:
    """What the profile's server says about its model. Nothing is known if the run is interrupted first."""
    argv = [sys.executable, "-P", "-m", _PROBE, str(load_timeout), *(["sandboxed"] if is_sandboxed else [])]
    # Only these are the agent's. A repo's other variables, such as PYTHONPATH, could break our interpreter.
    ours = {**os.environ, **{name: env.get(name, "") for name in (*server_keys(profile.harness), *PROXY_VARIABLES)}}
    question: bytes | None = codec.dumps(profile).encode()
    with (
        suppress(OSError, ValueError),
        subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ours) as process,
    ):
        while not is_interrupted():
            with suppress(subprocess.TimeoutExpired):
                return codec.loads(ServedModel, process.communicate(question, _POLL)[0])
            question = None
        process.kill()
    return ServedModel()
