"""Slow work, kept out of the tick."""

from collections.abc import Awaitable, Callable
from enum import Enum, auto

from anyio.abc import TaskGroup

from fleet.model.errors import unwrapped


class JobKind(Enum):
    START = auto()
    SETTLE = auto()
    PUBLISH = auto()
    POST = auto()
    POLL = auto()
    PROBE = auto()
    CONTROL = auto()
    CLEAN = auto()


class Jobs:
    """Background tasks, at most one of a kind for each name. A failure is reported and spares the others."""

    def __init__(
        self, group: TaskGroup, on_end: Callable[[], None], on_error: Callable[[Exception], Awaitable[None]]
    ) -> None:
        self._group = group
        self._on_end = on_end
        self._on_error = on_error
        self._running: set[tuple[JobKind, str]] = set()

    def any_of(self, *kinds: JobKind) -> bool:
        return any(kind in kinds for kind, _ in self._running)

    def start(self, kind: JobKind, name: str, work: Callable[[], Awaitable[object]]) -> bool:
        """Start a job in the background. Returns False if it is running already."""
        if (kind, name) in self._running:
            return False
        self._running.add((kind, name))
        self._group.start_soon(self._run, (kind, name), work)
        return True

    async def _run(self, key: tuple[JobKind, str], work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except Exception as error:
            # The key stays taken meanwhile, so a failing job cannot spin.
            await self._on_error(unwrapped(error))
        finally:
            self._running.discard(key)
            self._on_end()
