"""Becoming the supervisor: the lock, the log, the signals and the wake-up pipe around the loop."""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager

import anyio

from fleet.config.snapshot import ConfigSnapshot
from fleet.model.config import Sources
from fleet.observe.starts import record_start
from fleet.process import wakeup_pipe
from fleet.process.locks import Lock
from fleet.store.store import Store
from fleet.supervisor.control_state import SIGNALS, ControlState
from fleet.supervisor.logs import start_logging, start_suite_lines
from fleet.supervisor.loop import Mode, Supervisor
from fleet.trackers.connections import Connections


def serve(
    sources: Sources,
    loaded: ConfigSnapshot,
    mode: Mode,
    companion: AbstractContextManager[None],
    *,
    json_logs: bool,
    quiet: bool,
) -> int | None:
    """Run the supervisor and return its exit code, or None if the fleet has one already.

    `companion` is entered only if we become the supervisor.
    """
    state = sources.state
    state.create()
    record_start(state)  # Even with another supervisor in the way, it shows that a service is alive.
    lock = Lock.take(state.supervisor_lock, timeout=0.3)
    if lock is None:
        return None
    with lock, Store.of(state, loaded.config) as store, wakeup_pipe.listen(state.wakeup_pipe) as pipe, companion:
        start_logging(state.log, as_json=json_logs, quiet=quiet)
        if mode is Mode.ONCE:
            start_suite_lines()
        return anyio.run(_supervise, store, ControlState(sources, loaded), mode, pipe)


async def _supervise(store: Store, control: ControlState, mode: Mode, pipe: int) -> int:
    async def watch_signals(signals: AsyncIterator[signal.Signals]) -> None:
        async for number in signals:
            control.handle_signal(number)
            supervisor.wakeup.set()

    async def watch_pipe() -> None:
        while True:
            await anyio.wait_readable(pipe)
            os.read(pipe, 65536)
            supervisor.wakeup.set()

    with anyio.open_signal_receiver(*SIGNALS) as signals:
        async with Connections(store, store.now) as connections, anyio.create_task_group() as group:
            supervisor = Supervisor(store, control, connections, mode, group)
            group.start_soon(watch_signals, signals)
            group.start_soon(watch_pipe)
            code = await supervisor.run()
            group.cancel_scope.cancel()
    return code
