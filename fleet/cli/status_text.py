"""The fleet's status in words, for `status` and its live view."""

from fleet.model.runs import Run
from fleet.model.units import show_duration, show_size
from fleet.policy.decisions import CONFIG_FAULTS, Code
from fleet.policy.holds import describe_hold
from fleet.process.tree import Load
from fleet.reporting.formats.pull_state import pull_state_in_words
from fleet.reporting.formats.wording import node_in_words
from fleet.reporting.status import RepoStatus, Status

HEADINGS = ["Repo", "Ready", "Blocked", "Claimed", "PRs", "State"]
COLOURS: dict[str, str] = {
    Code.RUNNING: "green",
    Code.DISABLED: "dim",
    **dict.fromkeys(("held", Code.BACKOFF, Code.STOPPED, Code.OFF_HOURS, Code.LOW_DISK), "yellow"),
    **dict.fromkeys(CONFIG_FAULTS, "red"),
}
_COUNTS = ("ready", "blocked", "claimed", "open_prs")


def summary(status: Status) -> list[str]:
    """One line for each node, this one first."""
    return [f"node {node.node_id}: {node_in_words(node, status.now)}" for node in status.nodes]


def warnings(status: Status) -> list[str]:
    return [
        *([f"The fleet is {status.stop}"] if status.stop else []),
        *(f"problem: {problem}" for problem in status.problems),
        *(f"problem: on node {node.node_id}: {problem}" for node in status.nodes[1:] for problem in node.problems),
    ]


def details(status: Status) -> list[str]:
    now, loads = status.now, status.loads()
    return [
        *(_worker(run, loads.get(run.id), now, is_ours=status.config.owns(run)) for run in status.workers),
        *(f"hold: placed {_ago(hold.since, now)}: {describe_hold(hold, now, status.config)}" for hold in status.holds),
        *(f"failure: {r.subject}: {r.outcome} {_ago(r.ended_at, now)}: {r.detail}" for r in status.failures),
        *(f"pull request: {t.name}: {t.pull_url}: {pull_state_in_words(t)}" for t in status.with_open_pulls()),
    ]


def cells_of(row: RepoStatus, now: float) -> list[object]:
    """A repo's table cells, one for each of `HEADINGS`."""
    age = now - (row.counts.observed_at or now) if row.counts else 0
    state = f"{row.state}: {row.reason}" + (f" (Queue read {show_duration(age)} ago.)" if age >= 1 else "")
    return [row.repo.name, *(getattr(row.counts, name, None) for name in _COUNTS), state]


def line_of(row: RepoStatus, now: float) -> str:
    """A repo's status line, in the form that the autospec suite's scripts print."""
    repo, *numbers, state = cells_of(row, now)
    counts = " ".join(f"{name}={'?' if n is None else n}" for name, n in zip(_COUNTS, numbers, strict=True))
    return f"fleet: {repo} {counts} {state}"


def _worker(run: Run, load: Load | None, now: float, *, is_ours: bool) -> str:
    uses = f", CPU {show_duration(load.cpu_seconds)}, memory {show_size(load.memory)}" if load else ""
    started = _ago(run.started_at, now)
    process = f"pid {run.pid}" if is_ours else f"on node {run.node}"
    return f"worker: {run.subject}: run {run.id}, profile {run.profile}, {process}, started {started}{uses}"


def _ago(moment: float | None, now: float) -> str:
    return "just now" if moment is None else f"{show_duration(now - moment)} ago"
