"""Asks a server about many things, and gives each its own answer or its own error."""

from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

import anyio

from fleet.trackers.protocols import TrackerError

_Key = TypeVar("_Key")
_Answer = TypeVar("_Answer")
_AT_ONCE = 4


class TooHeavyError(TrackerError):
    """The query ran out of time or resources. A smaller one may not."""


async def ask_each(
    keys: Collection[_Key], ask: Callable[[_Key], Awaitable[_Answer]]
) -> dict[_Key, _Answer | TrackerError]:
    """Ask about a few keys at a time, for a server that has no batches. The answers are in the order of the keys."""
    found: dict[_Key, _Answer | TrackerError] = {}
    waiting = iter(keys)

    async def work() -> None:
        for key in waiting:
            try:
                found[key] = await ask(key)
            except TrackerError as error:
                found[key] = error

    async with anyio.create_task_group() as group:
        for _ in range(_AT_ONCE):
            group.start_soon(work)
    return {key: found[key] for key in keys}
