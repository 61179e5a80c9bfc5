"""How each supervisor was started, by which `doctor` tells a service's ticks from those of any other `run`.

It is all observed, and nothing is declared: a cron line that was written by hand, or a service that 0.1.0 installed,
would not declare it.
"""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.holds import fingerprint
from fleet.process.files import read_record, write_record
from fleet.process.table import TABLE

_CRON_PROGRAMS = frozenset({"cron", "crond"})


@frozen
class RunInvocation:
    options: tuple[str, ...]
    """The names of the options that `run` was given."""
    has_terminal: bool
    is_under_cron: bool | None
    """Whether cron is among its ancestors. None if the system hides them."""


@frozen
class SupervisorStart:
    invocation: RunInvocation
    at: float
    """By this machine's clock."""


def option_names(argv: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({word.partition("=")[0] for word in argv if word.startswith("--")}))


@cache
def this_invocation() -> RunInvocation:
    """It is remembered, since a daemon may outlive its terminal and its ancestors."""
    return RunInvocation(option_names(sys.argv[1:]), _has_terminal(), _is_under_cron())


def record_start(state: StateFolder) -> None:
    """Note that `run` has started, in place of the last start that was invoked alike."""
    invocation = this_invocation()
    with suppress(OSError):  # A full disk is for the supervisor to report.
        state.starts.mkdir(exist_ok=True)
        write_record(
            state.starts / f"{fingerprint(invocation)}.json", SupervisorStart(invocation, time.time()), durable=False
        )


def read_starts(state: StateFolder) -> list[SupervisorStart]:
    return [start for path in state.starts.glob("*.json") if (start := read_record(path, SupervisorStart))]


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _is_under_cron() -> bool | None:
    pid = os.getppid()
    while pid:
        if not (ancestor := TABLE.get(pid)):
            return None
        if ancestor.name.lower() in _CRON_PROGRAMS:
            return True
        pid = ancestor.parent
    return False
