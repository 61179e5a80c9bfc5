"""The one thing in the way of a task or a repo. The reasons are the planner's; this adds only the way out."""

from dataclasses import replace

from fleet.model.frozen import frozen
from fleet.model.holds import LIMITS, Hold, Scope
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Gate, Task, TaskState
from fleet.observe.heartbeat import Health
from fleet.policy.decisions import NEEDS_A_PERSON, Code, Decision
from fleet.policy.plan import plan
from fleet.reporting.concerns import is_refused, lifting, needs_a_person, silence_of
from fleet.reporting.status import Status
from fleet.store.holds import PER_NODE

_RUN_ENDS = "a run ends"
_CLEARS = {
    **dict.fromkeys((Code.NO_SLOT, Code.PROFILE_FULL, Code.ACCOUNT_FULL), _RUN_ENDS),
    **dict.fromkeys((*NEEDS_A_PERSON, Code.DISABLED, Code.NOT_ON_NODE), "the config changes"),
    Code.LOW_DISK: "there is space again",
    Code.PROBING: "that run ends",
    Code.PR_LIMIT: "one of those pull requests is merged or closed",
    Code.UNKNOWN: "its queue can be read",
}
_OF_ONE_NODE = (Code.NOT_ON_NODE, Code.NO_SLOT, Code.PROFILE_FULL, Code.STOPPED, Code.OFF_HOURS, Code.LOW_DISK)
_GATE_CLEARS = {
    Gate.BLOCKED: "that label is removed",
    Gate.WAITING: "what it waits for is closed",
    Gate.UNTRUSTED: "someone with write access approves it",
    Gate.CLAIMED: "the claim is given up",
    Gate.ASKED: "it is answered",
}


@frozen
class Answer:
    code: str
    """A decision's code, a hold's cause, a gate or a task's state."""
    reason: str
    until: float | None = None
    """When it clears by itself."""
    clears_when: str | None = None
    """An event that clears it, as a clause."""
    command: str | None = None
    """What clears it now."""
    needs_you: bool = False
    """Waiting will not clear it."""
    is_shared: bool = False
    """It lies with the repo, a profile, an account or the node, and not with the one task."""


class Answers:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._snapshot = status.snapshot
        self._config = status.config
        self._now = status.now
        self._parking = {d.task.name: d for d in status.decisions if d.code is Code.PARK and d.task}
        self._live = {run.repo: run for run in self._snapshot.live}
        self._silent = {peer.name: peer for peer in self._snapshot.peers if peer.is_silent(self._now)}
        self._alone: dict[object, Decision] = {}

    def for_repo(self, name: str) -> Answer:
        if name not in self._config.repos:
            return _unlisted(name)
        decision = self._status.decision_on(name)
        if decision.code is not Code.IDLE:
            return self._from_decision(decision)
        stuck = [(task, self.for_task(task)) for task in self._snapshot.tasks if task.repo == name]
        if stuck := [pair for pair in stuck if pair[1].code not in (TaskState.DONE, TaskState.CANCELLED)]:
            task, answer = min(stuck, key=lambda pair: (not pair[1].needs_you, pair[1].code == TaskState.PUBLISHED))
            return replace(answer, reason=f"no task is ready. {task.name}: {answer.reason}")
        repo = self._config.repos[name]
        if repo.tracker is TrackerKind.LOCAL and not self._config.probe_for(repo):
            return Answer(Code.IDLE, decision.reason, command=f"autospec-fleet task add {name} TITLE")
        return Answer(Code.IDLE, decision.reason, clears_when=f"an issue with the label {repo.label} can be taken")

    def for_task(self, task: Task) -> Answer:
        task = self._status.current(task)
        retry = f"autospec-fleet retry {task.name}"
        if task.is_done_but_queued:
            reason = self._status.explain(task).reason or ""
            return Answer("still_queued", reason, None, "its issue is closed", retry, needs_you=True)
        if task.visible_state is not task.state and task.gate:
            return _from_gate(task, task.gate)
        if task.state is TaskState.PARKED or task.name in self._parking:
            reason = self._parking[task.name].reason if task.name in self._parking else task.reason or ""
            return Answer(TaskState.PARKED, reason, command=retry, needs_you=True)
        match task.state:
            case TaskState.DONE | TaskState.CANCELLED:
                return Answer(task.state, task.reason or "", command=retry if task.state != TaskState.DONE else None)
            case TaskState.PUBLISHED:
                ending = "it is merged or closed" if task.pull else f"{task.branch} is merged or deleted"
                return Answer(task.state, task.reason or "", clears_when=ending, needs_you=True)
            case TaskState.PUBLISHING:
                if hold := self._snapshot.hold(Scope.TASK, task.name, self._now):
                    return self._from_hold(hold)
                if node := self._snapshot.publishers.get(task.name):
                    return self._awaiting_a_push(task, node)
                return self._awaiting_a_tick(task.state, f"it is to be pushed to {task.branch}.")
            case _ if task.repo not in self._config.repos:
                return _unlisted(task.repo)
            case TaskState.RUNNING:
                return self._from_decision(self._status.decision_on(task.repo))
        return self._for_ready(task)

    def _for_ready(self, task: Task) -> Answer:
        if misfit := self._config.misfit(task):
            return Answer("misfit", misfit, clears_when="its labels or its profile change", needs_you=True)
        if hold := self._snapshot.hold(Scope.TASK, task.name, self._now):
            return self._from_hold(hold)
        actual = self._status.decision_on(task.repo)
        if actual.code is Code.START and actual.task and actual.task.name == task.name:
            return self._from_decision(actual)
        alone = self._were_it_alone(task)
        if alone.code is not Code.START:
            return self._from_decision(alone, task)
        if actual.code not in (Code.START, Code.STARTING, Code.RUNNING) or not alone.task:
            return self._from_decision(actual, task)
        is_attended = self._status.supervisor.health is Health.RUNNING or self._status.takers(task.repo, task)
        if actual.code is Code.START and not is_attended:
            return self._awaiting_a_tick("in_line", f"it is in line in {task.repo}.")
        live = self._live.get(task.repo)
        ahead = live.subject if live else actual.task.name if actual.task else "another task"
        reason = f"{task.repo} has one run at a time, and {ahead} is ahead of it."
        return Answer("in_line", reason, clears_when="the tasks ahead of it have run", is_shared=True)

    def _were_it_alone(self, task: Task) -> Decision:
        """The planner decides once for each repo. To hear of a task further down the line, we show it no other."""
        profile = self._config.profile_for(task)
        is_special = task.not_before > self._now or (task.route and task.route.question)
        choices = (profile and profile.name, *self._config.preferred_for(task))
        key = task.name if is_special else (task.repo, task.tracker, choices)
        if key not in self._alone or self._alone[key].code is Code.NOT_ON_NODE:  # That reason names its task.
            config = replace(self._config, repos={task.repo: self._config.repos[task.repo]})
            live = [run for run in self._snapshot.live if run.repo != task.repo]
            snapshot = replace(self._snapshot, config=config, tasks=[task], live=live, starting={})
            self._alone[key] = plan(snapshot, self._now)[-1]
        return self._alone[key]

    def _from_decision(self, decision: Decision, task: Task | None = None) -> Answer:
        """What keeps this node from starting it need not keep the others."""
        answer = self._on_this_node(decision)
        is_unattended = decision.code is Code.START and self._status.supervisor.health is not Health.RUNNING
        is_local = decision.hold.scope in PER_NODE if decision.hold else decision.code in _OF_ONE_NODE
        if not (is_unattended or is_local) or not (takers := self._status.takers(decision.repo, decision.task or task)):
            return answer
        if is_unattended:
            return Answer("ready", decision.reason, clears_when=f"{takers} takes it")
        reason = answer.reason if decision.code is Code.NOT_ON_NODE else f"on this node, {answer.reason}"
        others = None if decision.code is Code.NOT_ON_NODE else answer.clears_when
        clears_when = ", or ".join(filter(None, (f"{takers} takes it", others)))
        return replace(answer, reason=reason, clears_when=clears_when, needs_you=False)

    def _on_this_node(self, decision: Decision) -> Answer:
        if decision.hold:
            return self._from_hold(decision.hold)
        if decision.code is Code.START:
            return self._awaiting_a_tick("ready", decision.reason)
        answer = Answer(decision.code, decision.reason, decision.until, _CLEARS.get(decision.code), is_shared=True)
        match decision.code:
            case Code.RUNNING if ended := self._status.uncollected.get(decision.repo):
                return self._awaiting_a_tick("ended", f"run {ended.id} is {ended.outcome}: {ended.detail}")
            case Code.RUNNING if (run := self._live.get(decision.repo)) and run.node in self._silent:
                reason = f"{decision.reason} But {silence_of(self._silent[run.node], self._now)}"
                return replace(answer, reason=reason, until=run.lease_ends_at, clears_when="that node ticks again")
            case Code.NOT_ON_NODE if self._config.database:
                return replace(answer, clears_when="a node that may run it is at work, or the config changes")
            case Code.BACKOFF:
                waiting = (task for task in self._snapshot.tasks if task.repo == decision.repo)
                retries = (f"autospec-fleet retry {t.name}" for t in waiting if t.not_before == decision.until)
                return replace(answer, command=next(retries, None), is_shared=False)
            case Code.STOPPED if self._status.stop:
                return replace(answer, command="autospec-fleet resume", needs_you=True)
            case Code.LOW_DISK:
                return replace(answer, command="autospec-fleet gc", needs_you=True)
            case Code.UNKNOWN:
                is_lasting = is_refused(self._snapshot.queues.get(decision.repo))
                return replace(answer, command="autospec-fleet status --refresh", needs_you=is_lasting)
        return replace(answer, needs_you=decision.code in (*NEEDS_A_PERSON, Code.PR_LIMIT))

    def _from_hold(self, hold: Hold) -> Answer:
        return Answer(
            hold.cause,
            f"{hold.scope} {hold.name} is held: {hold.detail}",
            hold.until,
            "its base changes" if hold.base else "its queue changes" if hold.queue else LIMITS.get(hold.cause),
            lifting(hold, self._config),
            needs_you=needs_a_person(hold),
            is_shared=hold.scope is not Scope.TASK,
        )

    def _awaiting_a_push(self, task: Task, node: str) -> Answer:
        """Only the node that made the commit has it."""
        reason = f"node {node} has its commit, and is to push it to {task.branch}."
        peer = next((peer for peer in self._snapshot.peers if peer.name == node), None)
        if peer and not (peer.has_left or peer.is_silent(self._now)):
            return Answer(task.state, reason, clears_when=f"node {node} next ticks")
        reason += f" But {silence_of(peer, self._now)}" if peer else " That node is not known to be at work."
        retry = f"autospec-fleet retry {task.name}" if not peer or peer.is_gone(self._now) else None
        return Answer(task.state, reason, None, f"`autospec-fleet run` starts on node {node}", retry, needs_you=True)

    def _awaiting_a_tick(self, code: str, reason: str) -> Answer:
        """Nothing is in the way, unless there is nobody to act."""
        supervisor = self._status.supervisor
        if supervisor.health is Health.RUNNING:
            return Answer(code, reason)
        if supervisor.health is Health.UNHEALTHY:
            return Answer("unhealthy", supervisor.complaint or "", needs_you=True, is_shared=True)
        reason = f"{reason} No supervisor is running."
        return Answer("no_supervisor", reason, None, "cron makes its next pass", "autospec-fleet run", is_shared=True)


def _from_gate(task: Task, gate: Gate) -> Answer:
    if gate is Gate.WITHDRAWN:
        return Answer(TaskState.CANCELLED, task.gate_reason or "")
    can_be_typed = gate is Gate.ASKED and task.tracker is TrackerKind.LOCAL
    return Answer(
        gate,
        task.gate_reason or "",
        clears_when=_GATE_CLEARS[gate],
        command=f"autospec-fleet task answer {task.name} CHOICE" if can_be_typed else None,
        needs_you=gate in (Gate.ASKED, Gate.UNTRUSTED),
    )


def _unlisted(repo: str) -> Answer:
    reason = f"{repo} is no longer in the fleet file."
    return Answer("unlisted", reason, command="autospec-fleet init URL", needs_you=True, is_shared=True)
