"""Serves a value that is slow to compute from its last result, while the next is computed in the background."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from fleet.model.frozen import frozen

T = TypeVar("T")

_WORTH_WAITING = 0.2
"""A value that took less processor time than this, in seconds, is computed afresh for each request."""
_REST_PER_SECOND_OF_WORK = 2
"""The supervisor and its agents share the machine, so an open page may keep only a third of a core busy."""


@frozen
class Cached(Generic[T]):
    value: T
    is_slow: bool
    rested_at: float
    """When the next may be started in the background."""


class Cache(Generic[T]):
    """A stale-while-revalidate cache of one value. It computes only when asked, and a failure drops the old value."""

    def __init__(self, compute: Callable[[], T], worth_waiting: float = _WORTH_WAITING) -> None:
        self._compute = compute
        self._worth_waiting = worth_waiting
        self._lock = threading.Lock()
        self._last: Cached[T] | None = None
        self._next: Future[Cached[T]] | None = None

    def get(self) -> T:
        """The last value if that was slow to compute, and otherwise a new one."""
        with self._lock:
            self._collect()
            if self._last and self._last.is_slow:
                return self._last.value
            upcoming = self._next = self._next or self._start()
        return upcoming.result().value

    def refresh(self) -> None:
        """Start on the next value if there is none, or if a slow one has had its rest."""
        with self._lock:
            self._collect()
            last = self._last
            if not self._next and (last is None or (last.is_slow and time.monotonic() >= last.rested_at)):
                self._next = self._start()

    def clear(self) -> None:
        """Make the next `get` wait for a value that was begun after this call."""
        with self._lock:
            self._last = self._next = None

    def _collect(self) -> None:
        if self._next and self._next.done():
            self._last = None if self._next.exception() else self._next.result()
            self._next = None

    def _start(self) -> "Future[Cached[T]]":
        future: Future[Cached[T]] = Future()

        def run() -> None:
            try:
                value, took = self._compute(), time.thread_time()
            except Exception as error:
                future.set_exception(error)
            else:
                rested_at = time.monotonic() + took * _REST_PER_SECOND_OF_WORK
                future.set_result(Cached(value, took > self._worth_waiting, rested_at))

        # Not an executor's thread, which would hold up the exit for as long as a dead database does not answer.
        threading.Thread(target=run, daemon=True).start()
        return future
