"""How each state looks. Where a colour carries meaning, a mark or the words carry it too."""

from fleet.model.frozen import frozen
from fleet.model.runs import FAILURES, PUBLISHED, Outcome, Run
from fleet.observe.heartbeat import Health
from fleet.policy.decisions import CONFIG_FAULTS, Code
from fleet.reporting.nodes import NodeStatus
from fleet.reporting.report import Report
from fleet.reporting.task_report import Grade, Group


@frozen
class Badge:
    words: str
    tone: str = "plain"
    """The class that styles it."""
    mark: str = ""


GRADES = {
    Grade.PROVED: Badge("proved", "good solid", "✓"),
    Grade.PASSING: Badge("passing, not proved", "busy outlined"),
    Grade.DOUBTFUL: Badge("doubtful", "warn", "?"),
    Grade.UNCHECKED: Badge("unchecked", "halted"),
}
CAMPAIGNS = {"canary": Badge("waits for you", "warn"), "open": Badge("open", "busy"), "ended": Badge("ended")}
RUN_LEGEND = (
    ("busy", "▸", "running"),
    ("good", "✓", "verified and pushed"),
    ("warn", "?", "doubtful, unchecked or not pushed"),
    ("bad", "✕", "failed or held up"),
    ("plain", "•", "other"),
)
_GROUP_TONES = {
    Group.NEEDS_YOU: "bad",
    Group.RUNNING: "busy",
    **dict.fromkeys((Group.READY_FOR_REVIEW, Group.MERGED), "good"),
    **dict.fromkeys((Group.DOUBTFUL, Group.NOT_READY, Group.FAILED), "warn"),
}
REPO_TONES: dict[str, str] = {
    **dict.fromkeys((*CONFIG_FAULTS, Code.UNKNOWN, "held"), "bad"),
    **dict.fromkeys((Code.RUNNING, Code.STARTING, Code.PUBLISHING), "busy"),
    **dict.fromkeys((Code.BACKOFF, Code.STOPPED, Code.OFF_HOURS, Code.PR_LIMIT, Code.LOW_DISK), "warn"),
    Code.READY: "good",
}
"""The states of a repo that are worth a colour, the most pressing first."""
_NODES = {
    Health.RUNNING: Badge("Healthy", "good"),
    Health.UNHEALTHY: Badge("Unhealthy", "bad"),
    Health.ABSENT: Badge("No supervisor"),
}


def group_badge(group: Group) -> Badge:
    return Badge(_spaced(group), _GROUP_TONES.get(group, "plain"))


def repo_badge(state: str) -> Badge:
    return Badge(_spaced(state), REPO_TONES.get(state, "plain"))


def run_badge(run: Run) -> Badge:
    """Only verified work that has reached the remote is green."""
    if run.outcome is None:
        return Badge("running", "busy", "▸")
    words = _spaced(run.outcome)
    if run.outcome in PUBLISHED and not run.branch:
        return Badge(f"{words}, not pushed", "warn", "?")
    if run.outcome in PUBLISHED:
        return Badge(words, "good", "✓") if run.outcome is Outcome.VERIFIED else Badge(words, "warn", "?")
    if run.outcome in FAILURES:
        return Badge(words, "bad", "✕")
    return Badge(words, "plain", "•")


def node_badge(node: NodeStatus) -> Badge:
    if node.stop and node.state is not Health.UNHEALTHY:
        return Badge("Stopping" if node.in_use else "Stopped", "warn")
    return _NODES[node.state]


def fleet_badge(report: Report) -> Badge:
    """The fleet is healthy only if nothing holds it up, and stopped only if every node is."""
    nodes, states = report.nodes, {node.state for node in report.nodes}
    stopped = sum(bool(node.stop) for node in nodes)
    if Health.UNHEALTHY in states:
        return _NODES[Health.UNHEALTHY]
    if stopped == len(nodes):
        return node_badge(max(nodes, key=lambda node: node.in_use))
    if stopped:
        return Badge(f"{stopped} of {len(nodes)} nodes stopped", "warn")
    if report.concerns:
        return Badge("Held up", "bad")
    return _NODES[Health.RUNNING if Health.RUNNING in states else Health.ABSENT]


def _spaced(name: str) -> str:
    return name.replace("_", " ")
