"""Checks of the PostgreSQL that several nodes share. They only read, and so never migrate it."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.config import Config
from fleet.model.errors import DatabaseDownError, FleetError, explain
from fleet.model.folders import StateFolder
from fleet.model.holds import Hold, Scope
from fleet.model.text import suggest
from fleet.model.units import MINUTE
from fleet.store.migrate import is_current
from fleet.store.store import Store, connect
from fleet.store.transfer import UNCOPIED_HISTORY, has_history
from fleet.supervisor.cluster.membership import instance_of

_CHECK = "shared database"
_MOST_SKEW = MINUTE


def check_shared(state: StateFolder, config: Config) -> list[Finding]:
    if not config.database:
        return list(_check_pinned_nodes(config, set()))
    try:
        with _reading(config) as (store, now):
            findings = [_format(config, store), _clock(time.time() - now)]
            if (store is None or store.retention.is_empty()) and has_history(state.database):
                findings.append(
                    warn("history", *split_remedy(UNCOPIED_HISTORY.format(state.database, config.database), ""))
                )
            names = {node.name for node in store.nodes.all()} if store else set()
            return [
                *findings,
                *(_duplicate_node_id(store, state, config) if store else ()),
                *_check_pinned_nodes(config, names),
            ]
    except DatabaseDownError as error:
        return [fail(_CHECK, str(error), "Check the server and the network.")]
    except (FleetError, OSError) as error:
        return [fail(_CHECK, *split_remedy(explain(error), "Correct `database` in the node file."))]


def tracker_holds_and_alert_error(config: Config) -> tuple[list[Hold], str | None]:
    """Read from the shared database the holds on trackers, and why this node's last notification failed."""
    with suppress(FleetError), _reading(config) as (store, now):
        if store:
            holds = [hold for hold in store.holds.all() if hold.scope is Scope.TRACKER and hold.in_force(now)]
            return holds, store.alerts.last_error(config.node_id)
    return [], None


def fleet_time(config: Config | None) -> float:
    """The time now, by the clock that ticks are stamped with."""
    if config and config.database:
        with suppress(FleetError), closing(connect(config.database)) as database:
            return database.now()
    return time.time()


@contextmanager
def _reading(config: Config) -> Iterator[tuple[Store | None, float]]:
    """Yield the store and the server's time. The store is None if its tables have yet to be made or migrated."""
    assert config.database
    with closing(connect(config.database)) as database:
        yield Store(database, config.node_id) if is_current(database, config.database) else None, database.now()


def _format(config: Config, store: Store | None) -> Finding:
    tables = "has this release's format" if store else "the first run will make or update its tables"
    return ok(_CHECK, f"{config.database} answers, and {tables}.")


def _clock(skew: float) -> Finding:
    if abs(skew) <= _MOST_SKEW:
        return ok("clock", "it is within a minute of the database's.")
    detail = f"it is about {abs(skew) / MINUTE:.0f}m {'ahead of' if skew > 0 else 'behind'} the database's."
    return warn("clock", detail, "Turn on time synchronisation. Leases go by the database's clock, but logs do not.")


def _duplicate_node_id(store: Store, state: StateFolder, config: Config) -> Iterator[Finding]:
    other = store.nodes.get(config.node_id)
    is_ours = other and state.instance.exists() and other.instance == instance_of(state)
    if other and not is_ours and not other.is_gone(store.now()) and (not other.has_left or store.runs.here()):
        detail = f'"{config.node_id}" is in use by {other.place}.'
        yield fail("node_id", detail, "Give this node its own node_id in its node file.")
    else:
        yield ok("node_id", f'no other live node is called "{config.node_id}".')


def _check_pinned_nodes(config: Config, others: set[str]) -> Iterator[Finding]:
    known = others | {config.node_id}
    for repo in config.repos.values():
        for name in repo.nodes if repo.enabled else ():
            if name not in known:
                detail = f'no node is called "{name}". {suggest(name, sorted(known))}'
                yield warn("nodes", detail, "Correct the repo's `nodes`, or start that node.", repo=repo.name)
