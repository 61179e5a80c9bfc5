"""The status, as JSON."""

from collections.abc import Iterable
from dataclasses import asdict

from fleet.model.units import show_time
from fleet.process.tree import Load
from fleet.reporting.formats.pull_state import pull_state_json
from fleet.reporting.formats.run_json import run_json
from fleet.reporting.nodes import NodeStatus
from fleet.reporting.status import RepoStatus, Status

_COUNTS = ("ready", "blocked", "claimed", "open_prs", "conflicts", "batch")


def status_json(status: Status) -> dict[str, object]:
    here, loads = status.here, status.loads()
    supervisor = {"state": here.state, "pid": here.pid, "last_tick_at": show_time(here.last_tick_at)}
    return {
        "node_id": status.config.node_id,
        "supervisor": supervisor,
        "stop": status.stop and status.stop.mode,
        "problems": status.problems,
        "repos": [_repo_json(repo) for repo in status.repos()],
        "workers": [run_json(run) | _load_json(loads.get(run.id)) for run in status.workers],
        "failures": [run_json(run) for run in status.failures],
        "pull_requests": [
            {"task": task.name, "pull_request": task.pull_url, "pull_request_state": pull_state_json(task)}
            for task in status.with_open_pulls()
        ],
        "holds": [
            {
                "scope": hold.scope,
                "name": hold.name,
                "cause": hold.cause,
                "detail": hold.detail,
                "since": show_time(hold.since),
                "until": show_time(hold.until),
            }
            for hold in status.holds
        ],
        "nodes": nodes_json(status.nodes),
    }


def nodes_json(nodes: Iterable[NodeStatus]) -> list[dict[str, object]]:
    return [asdict(node) | {"last_tick_at": show_time(node.last_tick_at)} for node in nodes]


def _load_json(load: Load | None) -> dict[str, object]:
    return {"cpu_seconds": load and round(load.cpu_seconds, 2), "memory_bytes": load and load.memory}


def _repo_json(row: RepoStatus) -> dict[str, object]:
    return {
        "repo": row.repo.name,
        "path": row.repo.checkout,
        "enabled": row.repo.enabled,
        **{name: getattr(row.counts, name, None) for name in _COUNTS},
        "state": row.state,
        "reason": row.reason,
        "observed_at": show_time(row.counts.observed_at if row.counts else None),
    }
