"""The report on a period, as plain data. Like `status`, it needs no supervisor and writes nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from fleet.model.campaigns import Campaign
from fleet.model.follow_up import CiState
from fleet.model.frozen import frozen
from fleet.model.runs import CHARGED, Outcome, Run, RunKind
from fleet.model.settings import WorkerKind
from fleet.model.spending import WINDOW, Account
from fleet.model.tasks import Gate, Task, TaskState
from fleet.policy.decisions import Waiting
from fleet.policy.explain import why_repo
from fleet.reporting.concerns import Concern, concerns, node_concern
from fleet.reporting.costs import Cost, cost_of
from fleet.reporting.coverage import Coverage, read_coverage
from fleet.reporting.nodes import NodeStatus
from fleet.reporting.status import Status
from fleet.store.store import Store
from fleet.worker.run_files import read_result

_DOUBTFUL = (Outcome.DOUBTFUL, Outcome.NO_WORSE)


class Group(StrEnum):
    """The groups that tasks are listed in, in the order of the report."""

    NEEDS_YOU = "needs_you"
    READY_FOR_REVIEW = "ready_for_review"
    DOUBTFUL = "doubtful"
    NOT_READY = "not_ready"
    """Pull requests that are not known to be green and mergeable, and that the fleet is still seeing to."""
    FAILED = "failed"
    """Tasks that failed and have attempts left. One that has none is in `NEEDS_YOU`."""
    NOT_STARTED = "not_started"
    RUNNING = "running"
    SPLIT = "split"
    """Tasks whose work is, or was, in their subtasks. Those are listed by where they stand themselves."""
    MERGED = "merged"
    UNCHANGED = "unchanged"
    """A campaign's tasks that found nothing to change."""
    CLOSED = "closed"


@frozen
class TaskReport:
    task: Task
    state: TaskState
    why: Waiting
    group: Group
    run: Run | None
    """The run whose work it published, or else its latest. That has the evidence."""
    cost: Cost
    """The cost of every run that it ever had, failures included."""
    left_out: tuple[str, ...] = ()
    """The files in which the agent's edits are not in the published change."""
    history: tuple[Run, ...] = ()


@frozen
class CampaignReport:
    """The whole of a campaign, whatever the period."""

    campaign: Campaign
    tasks: tuple[TaskReport, ...]
    cost: Cost

    @property
    def behind_canary(self) -> int:
        return sum(row.why.code == Gate.CANARY for row in self.tasks)

    @property
    def state(self) -> str:
        if self.behind_canary:
            return "canary"
        return "ended" if all(row.state in (TaskState.DONE, TaskState.CANCELLED) for row in self.tasks) else "open"


@frozen
class SuiteReport:
    """An autospec-run repo. The suite picks its own issues, so we know of runs and not of tasks."""

    repo: str
    runs: tuple[Run, ...]
    ready: int | None
    why: Waiting
    cost: Cost


@frozen
class AccountReport:
    account: str
    cost: Cost
    limits: Account
    counted_usd: float
    """What counts against its daily budget now, whatever the period, with estimates and the grants of live runs."""
    counted_tokens: int
    week_used: float | None


@frozen
class Report:
    since: float
    until: float
    concerns: tuple[Concern, ...]
    """What needs a person and is no single task's."""
    tasks: tuple[TaskReport, ...]
    suites: tuple[SuiteReport, ...]
    runs: tuple[Run, ...]
    """Every run that was live in the period. One that began before it counts whole."""
    cost: Cost
    accounts: tuple[AccountReport, ...]
    merged_cost: Cost
    """The cost of all the merged tasks together."""
    coverage: Coverage
    nodes: tuple[NodeStatus, ...] = ()
    """The nodes as they stand now, this one first."""
    campaigns: tuple[CampaignReport, ...] = ()
    """Those that have any of `tasks`. In text, such a task is listed only with its campaign."""

    def of(self, group: Group) -> list[TaskReport]:
        return [row for row in self.tasks if row.group is group]

    def listed_in(self, group: Group) -> list[TaskReport]:
        return [row for row in self.of(group) if not row.task.campaign]

    @property
    def totals(self) -> dict[Group, int]:
        return {group: len(self.of(group)) for group in Group}


def build_report(store: Store, status: Status, since: float) -> Report:
    runs = [status.run(run) for run in store.runs.between(since, status.now)]
    tasks = _tasks_of_the_period(store, status, runs, since)
    names = {task.campaign for task in tasks}
    campaigns = [build_campaign_report(store, status, each) for each in store.campaigns.all() if each.name in names]
    in_campaigns = {row.task.id: row for campaign in campaigns for row in campaign.tasks}
    rows = [
        in_campaigns.get(task.id) or _task_report(status, task, store.runs.of_task(task) if task.run_id else [])
        for task in tasks
    ]
    return Report(
        since=since,
        until=status.now,
        concerns=tuple(_shared_concerns(status)),
        tasks=tuple(rows),
        suites=tuple(_suites(status, runs)),
        runs=tuple(runs),
        cost=cost_of(runs),
        accounts=tuple(_accounts(store, status, runs)),
        merged_cost=cost_of([run for row in rows if row.group is Group.MERGED for run in row.history]),
        coverage=read_coverage(store, status.snapshot, since, status.now),
        nodes=tuple(status.nodes),
        campaigns=tuple(campaigns),
    )


def build_campaign_report(store: Store, status: Status, campaign: Campaign) -> CampaignReport:
    """Report on a campaign with two queries, however many tasks it has. Only one that was split takes more."""
    histories = defaultdict(list)
    for run in store.runs.of_campaign(campaign.name):
        histories[run.task_id].append(run)
    rows, runs = [], []
    for task in store.tasks.of_campaign(campaign.name):
        row = _task_report(status, task, histories[task.id])
        of_subtasks = [status.run(run) for each in store.tasks.subtasks(task) for run in store.runs.of_task(each)]
        rows.append(replace(row, cost=cost_of([*row.history, *of_subtasks])) if of_subtasks else row)
        runs += [*row.history, *of_subtasks]
    return CampaignReport(campaign, tuple(rows), cost_of(runs))


def _task_report(status: Status, task: Task, recorded: Sequence[Run]) -> TaskReport:
    history = tuple(map(status.run, recorded))
    latest = _run_to_show(task, history)
    row = status.task(task)
    group = _group_of(row.task, row.why, latest)
    result = read_result(status.state.run(latest.id)) if latest and row.state is TaskState.PUBLISHED else None
    left_out = result.left_out if result else ()
    return TaskReport(row.task, row.state, row.why, group, latest, cost_of(history), left_out, history)


def _tasks_of_the_period(store: Store, status: Status, runs: Sequence[Run], since: float) -> list[Task]:
    """The tasks that are open, however old, and those that ran or ended in the period."""
    tasks = {task.id: task for task in (*store.tasks.ended(since), *status.snapshot.tasks)}
    others = filter(None, map(store.tasks.get, {run.task_id for run in runs} - tasks.keys()))
    return sorted([*tasks.values(), *others], key=lambda task: (task.repo, task.order))


def _run_to_show(task: Task, history: Sequence[Run]) -> Run | None:
    attempts = [run for run in history if run.kind.makes_changes]
    if task.state in (TaskState.PUBLISHING, TaskState.PUBLISHED, TaskState.DONE):
        # A later attempt, made to meet a reviewing model's objections or as a follow-up round, may have failed.
        pushed = [run for run in attempts if run.branch and task.state is not TaskState.PUBLISHING]
        attempts = pushed or [run for run in attempts if run.id == task.run_id] or attempts
    return attempts[-1] if attempts else None


def _group_of(task: Task, why: Waiting, latest: Run | None) -> Group:
    state = task.visible_state
    if state is TaskState.PUBLISHED:
        return _group_of_published(task, why, latest)
    if why.needs_you and not why.is_shared:
        return Group.NEEDS_YOU
    if state is TaskState.SPLIT or task.is_done_by_subtasks:
        return Group.SPLIT
    if task.needed_no_change:
        return Group.UNCHANGED
    if state in (TaskState.DONE, TaskState.CANCELLED):
        return Group.MERGED if state is TaskState.DONE and task.change and task.change.is_merged else Group.CLOSED
    if latest and latest.outcome in CHARGED and (task.attempts or state is TaskState.RUNNING):
        return Group.FAILED
    return Group.RUNNING if state in (TaskState.RUNNING, TaskState.PUBLISHING) else Group.NOT_STARTED


def _group_of_published(task: Task, why: Waiting, latest: Run | None) -> Group:
    """A pull request is ready if it is green, or has no CI, and is mergeable. A plain branch always is."""
    status = task.change.current_status if task.change else None
    is_broken = status is not None and (status.ci is CiState.FAILING or bool(status.conflicts))
    if why.needs_you and not why.is_shared and (is_broken or why.code != TaskState.PUBLISHED):
        return Group.NEEDS_YOU
    is_unknown = status is None or status.ci is CiState.PENDING or status.conflicts is None
    if task.pull and (is_broken or is_unknown):
        return Group.NOT_READY
    return Group.DOUBTFUL if latest and latest.outcome in _DOUBTFUL else Group.READY_FOR_REVIEW


def _shared_concerns(status: Status) -> Iterator[Concern]:
    for node in status.nodes:
        for problem in node.problems:
            yield replace(node_concern(node.node_id, problem), headline=f"node {node.node_id}")
    if status.stop:
        yield Concern("stop", "the fleet", f"it is {status.stop}", "autospec-fleet resume")
    yield from (concern for concern in concerns(status.plan) if not concern.task)


def _suites(status: Status, runs: Sequence[Run]) -> Iterator[SuiteReport]:
    """A report for each autospec-run repo that had a run, or has work."""
    by_repo: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if run.kind is RunKind.SUITE:
            by_repo[run.repo].append(run)
    queues = {name: queue for name, queue in status.snapshot.queues.items() if not queue.error}
    suites = (repo.name for repo in status.config.repos.values() if repo.worker is WorkerKind.AUTOSPEC_RUN)
    for name in sorted({*by_repo, *(name for name in suites if name in queues and queues[name].ready)}):
        ready = queues[name].ready if name in queues else None
        yield SuiteReport(name, tuple(by_repo[name]), ready, why_repo(status.plan, name), cost_of(by_repo[name]))


def _accounts(store: Store, status: Status, runs: Sequence[Run]) -> Iterator[AccountReport]:
    day = store.runs.between(status.now - WINDOW, status.now)
    for name in sorted({run.account for run in runs} | {run.account for run in day} & status.config.accounts.keys()):
        own, counted = [run for run in runs if run.account == name], [run for run in day if run.account == name]
        weeks = (run.usage.week_used for run in reversed(own) if run.usage.week_used is not None)
        yield AccountReport(
            name,
            cost_of(own),
            status.config.account(name),
            sum(run.counted_usd for run in counted),
            sum(run.counted_tokens for run in counted),
            next(weeks, None),
        )
