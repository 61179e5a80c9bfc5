"""The wall clock, as something to pass in."""

import time
from collections.abc import Callable

Clock = Callable[[], float]
"""Seconds since the epoch, like `time.time`."""


_COUNTS_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # On macOS the second one does.


def uptime() -> float:
    """Seconds on a clock that all processes share, that nobody can set, and that runs on while the machine sleeps."""
    return time.clock_gettime(_COUNTS_SLEEP)


def boot_time() -> float:
    """When this machine last started, in seconds since the epoch."""
    return time.time() - uptime()
