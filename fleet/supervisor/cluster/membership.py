"""A node's part in a shared database: being known, keeping its leases, and obeying broadcasts to all nodes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fleet.model.config import Config
from fleet.model.errors import FleetError, UsageError
from fleet.model.folders import StateFolder
from fleet.model.nodes import Node
from fleet.model.runs import RunKind
from fleet.model.units import show_duration
from fleet.observe.heartbeat import MISSED_TICKS
from fleet.process.clock import uptime
from fleet.process.files import write_atomically
from fleet.process.lease import copy_lease
from fleet.process.stopfile import read_stop
from fleet.store.store import Store

_RENEWALS_IN_A_LEASE = 8


def renewal_interval(config: Config) -> float:
    return min(config.poll_interval, config.lease / _RENEWALS_IN_A_LEASE)


def renew_leases(store: Store, state: StateFolder, config: Config) -> None:
    asked_at = uptime()
    for run in store.runs.renew(store.now() + config.lease):
        if run.kind is not RunKind.SUITE:  # /autospec-run has claims of its own, and must not be cut off in mid-merge.
            with suppress(OSError):  # The worker then stops early, which is the safe side.
                copy_lease(state.run(run.id), asked_at, config.lease)


class Membership:
    """Keeps this node's record and leases up to date. On SQLite it does nothing, since the locks are enough."""

    def __init__(self, store: Store, state: StateFolder, *, is_one_pass: bool) -> None:
        self._store = store
        self._state = state
        self._is_one_pass = is_one_pass
        self._node: Node | None = None

    def renew(self, config: Config, problems: Sequence[str] = ()) -> None:
        """Record this node's tick, and extend its runs' leases.

        Raises UsageError if another live node has our name, or if the schema has moved on without us.
        """
        if not self._store.node:
            return
        node, last = self._describe(config, problems), self._node
        is_fresh = last and node.last_tick_at - last.last_tick_at < renewal_interval(config) / 2
        if last and is_fresh and node == replace(last, last_tick_at=node.last_tick_at):
            return
        with self._store.transaction():
            self._store.check_format()
            self._refuse_duplicate_node_id(node)
            self._store.nodes.save(node)
        renew_leases(self._store, self._state, config)
        self._node = node

    def leave(self) -> None:
        if self._node:
            stop = self._stop()
            has_left = not self._is_one_pass or stop is not None
            with suppress(FleetError), self._store.transaction():
                self._refuse_duplicate_node_id(self._node)
                self._store.nodes.save(replace(self._node, is_ticking=False, has_left=has_left, stop=stop))
                if has_left:  # Or no other node would poll until our claims ran out.
                    self._store.job_claims.give_up_all()

    def _describe(self, config: Config, problems: Sequence[str]) -> Node:
        return Node(
            name=self._store.node or "",
            instance=self._node.instance if self._node else instance_of(self._state),
            place=f"{os.uname().nodename}:{self._state.path}",
            last_tick_at=self._store.now(),
            lease=config.lease,
            patience=config.lease if self._is_one_pass else min(config.lease, _tick_timeout(config)),
            slots=config.slots,
            profiles=tuple(filter(config.may_run, config.profiles)),
            stop=self._stop(),
            problems=tuple(problems),
        )

    def _stop(self) -> str | None:
        return stop.mode.value if (stop := read_stop(self._state.stop)) else None

    def _refuse_duplicate_node_id(self, node: Node) -> None:
        other, now = self._store.nodes.get(node.name), self._store.now()
        if not other or other.instance == node.instance or other.is_gone(now):
            return
        if not other.has_left or self._store.runs.here():
            raise UsageError(
                f'the node_id "{node.name}" is in use by {other.place}, which was active '
                f"{show_duration(now - other.last_tick_at)} ago. Give this node its own node_id in its node file."
            )


def _tick_timeout(config: Config) -> float:
    return max(MISSED_TICKS * renewal_interval(config), 10.0)


def instance_of(state: StateFolder) -> str:
    """The state folder's id.

    It includes an inode, since a second node is often set up by copying the first's folder.
    """
    if not state.instance.exists():
        write_atomically(state.instance, os.urandom(8).hex())
    return f"{state.instance.read_text()}-{state.instance.stat().st_ino}"
