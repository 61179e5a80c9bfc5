"""Sleeping between ticks."""

from collections.abc import Callable

import anyio

_POLL_INTERVAL = 1.0


class Wakeup:
    def __init__(self) -> None:
        self._event = anyio.Event()

    def set(self) -> None:
        """End the current sleep, or else the next one."""
        self._event.set()

    async def sleep(self, seconds: float, *, unless: Callable[[], bool]) -> None:
        """Sleep for `seconds`, or until `set` is called or `unless` holds.

        `unless` is asked once a second, so it must be cheap.
        """
        async with anyio.create_task_group() as group:
            # In a task of its own: a wait that timed out every second would cost as much as the asking.
            group.start_soon(self._set_when, unless)
            with anyio.move_on_after(max(0, seconds)):
                await self._event.wait()
            group.cancel_scope.cancel()
        self._event = anyio.Event()

    async def _set_when(self, condition: Callable[[], bool]) -> None:
        await anyio.sleep(_POLL_INTERVAL)
        while not condition():
            await anyio.sleep(_POLL_INTERVAL)
        self.set()
