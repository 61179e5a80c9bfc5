"""The parts of a plan that waiting will not fix, for notifications and the top of the report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fleet.model.campaigns import resume_command
from fleet.model.frozen import frozen
from fleet.model.holds import Hold, Scope, fingerprint
from fleet.model.runs import Outcome
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.text import count
from fleet.policy.decisions import CONFIG_FAULTS, Code, Park, Waiting
from fleet.policy.explain import why_task
from fleet.policy.holds import waiting_for
from fleet.policy.plan import Plan

_AT_WORK = (TaskState.READY, TaskState.RUNNING, TaskState.PUBLISHING)


@frozen
class Concern:
    cause: str
    """An id that stays the same for as long as this trouble lasts, and on every node that shares it."""
    headline: str
    detail: str
    command: str | None = None
    task: str | None = None
    hold: Hold | None = None

    @property
    def remedy(self) -> list[str]:
        """The line that names its command, unless `detail` does that already."""
        return [f"To go on, run `{self.command}`."] if self.command and self.command not in self.detail else []


def concerns(plan: Plan) -> Iterator[Concern]:
    snapshot, node = plan.snapshot, plan.snapshot.config.node_id
    for task in snapshot.tasks:
        if task.visible_state is TaskState.PARKED or isinstance(plan.tasks[task.id], Park):
            why = why_task(plan, task)
            detail = f"{task.title}: {why.reason}"
            yield Concern(f"parked {task.name} {task.run_id}", f"{task.name} is parked", detail, why.command, task.name)
        elif task.gate is Gate.ASKED:
            yield Concern(
                f"asked {task.name}", f"{task.name} has a question", why_task(plan, task).reason, task=task.name
            )
    yield from _finished_canaries(snapshot.tasks)
    # A hold whose back-off has ended counts too, until a success shows that the trouble is over.
    for hold in snapshot.holds:
        if (why := waiting_for(hold, snapshot.config, plan.now)).needs_you:
            headline = f"{hold.scope} {hold.name} {'is' if hold.in_force(plan.now) else 'was'} held ({hold.cause})"
            name = hold.name if hold.scope is Scope.TASK else None
            yield Concern(_cause_of(hold), headline, hold.detail, why.command, name, hold)
    for peer in snapshot.peers:
        if peer.is_silent(plan.now):
            yield node_concern(peer.name, peer.describe_silence(plan.now), f"silent since {peer.last_tick_at}")
    for repo, decision in plan.repos.items():
        if decision.code in CONFIG_FAULTS:
            yield Concern(f"{decision.code} {repo} {node}", f"{repo} cannot run", decision.reason)
        elif isinstance(decision, Waiting) and decision.code is Code.UNKNOWN and decision.needs_you:
            cause = f"unread {repo} {snapshot.queues[repo].trouble} {node}"
            yield Concern(cause, f"{repo} cannot be read", decision.reason, "autospec-fleet doctor")


def _finished_canaries(tasks: Sequence[Task]) -> Iterator[Concern]:
    """The campaigns in which nothing more will happen until they are resumed."""
    at_work = {task.campaign for task in tasks if task.campaign and task.visible_state in _AT_WORK}
    waiting = Counter(task.key for task in tasks if task.gate is Gate.CANARY and task.state is TaskState.READY)
    for name, total in waiting.items():
        if name not in at_work:
            detail = (
                f"it has run in its first repos (the canary), with {count(total, 'repo')} still to go. "
                f"`autospec-fleet campaign status {name}` shows the result."
            )
            yield Concern(f"canary {name}", f"campaign {name} waits for you", detail, resume_command(name))


def node_concern(node: str, problem: str, kind: str | None = None) -> Concern:
    """A problem with a node. Give a `kind` if the problem's words change while the trouble stays."""
    return Concern(f"node {node} {kind or fingerprint(problem)}", f"node {node} is unhealthy", problem)


def _cause_of(hold: Hold) -> str:
    if hold.cause == Outcome.BASE_RED and hold.base:  # One red commit can hold task after task.
        return f"{hold.cause} {hold.repo} {hold.base}"
    return f"held {hold.scope} {hold.name} {hold.cause} {hold.since!r}"
