"""Every node as this one sees it: itself by its lock and heartbeat, and the others by their last tick."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fleet.model.config import Config
from fleet.model.frozen import frozen
from fleet.model.nodes import Node
from fleet.model.runs import Run
from fleet.observe.heartbeat import Health, SupervisorHealth
from fleet.process.stopfile import Stop


@frozen
class NodeStatus:
    node_id: str
    state: Health
    last_tick_at: float | None
    slots: int
    in_use: int
    stop: str | None
    problems: tuple[str, ...]
    pid: int | None = None
    """The supervisor's pid, which is known only for this node."""


def this_node(
    config: Config,
    supervisor: SupervisorHealth,
    health: Health,
    stop: Stop | None,
    workers: Iterable[Run],
    problems: Sequence[str],
) -> NodeStatus:
    beat, present = supervisor.heartbeat, supervisor.present
    return NodeStatus(
        node_id=config.node_id,
        state=health,
        last_tick_at=beat.at if beat else None,
        slots=config.slots,
        in_use=sum(map(config.owns, workers)),
        stop=stop.mode.value if stop else None,
        problems=tuple(problems),
        pid=present.pid if present else None,
    )


def other_nodes(peers: Iterable[Node], workers: Iterable[Run], now: float) -> list[NodeStatus]:
    in_use = Counter(run.node for run in workers)
    return [
        NodeStatus(p.name, _health(p, now), p.last_tick_at, p.slots, in_use[p.name], p.stop, p.problems) for p in peers
    ]


def _health(peer: Node, now: float) -> Health:
    if peer.is_silent(now):
        return Health.UNHEALTHY
    return Health.RUNNING if peer.is_ticking else Health.ABSENT
