"""Sleeping between ticks."""

from collections.abc import Callable

import anyio

_POLL_INTERVAL = 1.0


class Wakeup:
    def __init__(self) -> None:
        self._rung = anyio.Event()

    def ring(self) -> None:
        """End the current sleep, or else the next one."""
        self._rung.set()

    async def sleep(self, seconds: float, *, unless: Callable[[], bool]) -> None:
        """Sleep for `seconds`, or until a ring or until `unless` holds.

        `unless` is asked once a second, so it must be cheap.
        """
        async with anyio.create_task_group() as group:
            # In a task of its own: a wait that timed out every second would cost as much as the asking.
            group.start_soon(self._ring_when, unless)
            with anyio.move_on_after(max(0, seconds)):
                await self._rung.wait()
            group.cancel_scope.cancel()
        self._rung = anyio.Event()

    async def _ring_when(self, condition: Callable[[], bool]) -> None:
        await anyio.sleep(_POLL_INTERVAL)
        while not condition():
            await anyio.sleep(_POLL_INTERVAL)
        self.ring()
