"""A launchd agent."""

import os
import plistlib
import time
from collections.abc import Callable
from pathlib import Path
from xml.parsers.expat import ExpatError

from fleet.host.service.definition import Service, ServiceKind, failure, run_program, service_name
from fleet.model.config import Sources
from fleet.observe.heartbeat import check_supervisor
from fleet.process.files import write_atomically
from fleet.process.table import TABLE

# Not 0, for ever: launchd's manual warns that it can stall a shutdown. The KILL that follows spares the workers.
_EXIT_SECONDS = 60
_HANDOVER_SECONDS = 10


def place(sources: Sources) -> str:
    return str(Path.home() / "Library" / "LaunchAgents" / f"{service_name(sources)}.plist")


def render(sources: Sources, service: Service) -> str:
    agent = {
        "Label": service_name(sources),
        "ProgramArguments": list(service.argv),
        "EnvironmentVariables": service.env,
        "RunAtLoad": True,
        "KeepAlive": True,
        # With "Standard", or none, launchd throttles the CPU and disk use of the job, and so of every build and test.
        "ProcessType": "Interactive",
        "AbandonProcessGroup": True,
        "ExitTimeOut": _EXIT_SECONDS,
    }
    return plistlib.dumps(agent).decode()


def read(sources: Sources) -> Service | None:
    path = Path(place(sources))
    if not path.exists():
        return None
    try:
        agent = plistlib.loads(path.read_bytes())
    except ExpatError as error:
        raise ValueError(error) from error
    argv, env = agent.get("ProgramArguments", ()), agent.get("EnvironmentVariables", {})
    return Service(ServiceKind.LAUNCHD, tuple(argv), env, None, str(path))


def install(sources: Sources, service: Service) -> None:
    path, text, was_loaded = Path(place(sources)), render(sources, service).encode(), _is_loaded(sources)
    if was_loaded:
        _hand_over(sources)
        if path.exists() and path.read_bytes() == text:
            return  # KeepAlive starts the next supervisor.
        _unload(sources)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
    path.chmod(0o644)  # launchd refuses a file that others can write.
    run_program("launchctl", "enable", _target(sources))
    if (done := run_program("launchctl", "bootstrap", _domain(), str(path))).returncode:
        raise failure(done, f"{path} is written, and starts when you next log in at the screen. Or use --cron.")


def uninstall(sources: Sources) -> bool:
    path = Path(place(sources))
    if not path.exists():
        return False
    _unload(sources)
    path.unlink()
    return True


def _hand_over(sources: Sources) -> None:
    """Tell the supervisor to exit and leave its runs alive. launchd's own stop sends TERM, which would drain them."""
    beat = check_supervisor(sources.state).present
    if not run_program("launchctl", "kill", "SIGUSR2", _target(sources)).returncode and beat:
        _wait(lambda: not TABLE.get(beat.pid), _HANDOVER_SECONDS)


def _unload(sources: Sources) -> None:
    done = run_program("launchctl", "bootout", _target(sources))  # It can return before the job has gone.
    if not _wait(lambda: not _is_loaded(sources), _EXIT_SECONDS + _HANDOVER_SECONDS):
        raise failure(done, "The agent is still loaded. Try again.")


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return is_met


def _is_loaded(sources: Sources) -> bool:
    return not run_program("launchctl", "print", _target(sources)).returncode


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _target(sources: Sources) -> str:
    return f"{_domain()}/{service_name(sources)}"
