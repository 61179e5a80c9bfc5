"""The report on a period, as plain data. Like `status`, it needs no supervisor and writes nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from fleet.model.campaigns import Campaign
from fleet.model.frozen import frozen
from fleet.model.runs import Run, RunKind
from fleet.model.settings import WorkerKind
from fleet.model.spending import WINDOW
from fleet.model.tasks import Gate, Task, TaskState
from fleet.policy.decisions import Waiting
from fleet.policy.explain import why_repo
from fleet.reporting.accounts import AccountReport, account_reports
from fleet.reporting.concerns import Concern, concerns, node_concern
from fleet.reporting.costs import Cost, cost_of
from fleet.reporting.coverage import Coverage, read_coverage
from fleet.reporting.nodes import NodeStatus
from fleet.reporting.status import Status
from fleet.reporting.task_report import Group, TaskReport, task_reports, with_details
from fleet.store.store import Store

AWAITING_YOU = (Group.NEEDS_YOU, Group.READY_FOR_REVIEW, Group.DOUBTFUL)
"""The groups in which the next step is a person's."""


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
class Report:
    since: float
    until: float
    concerns: tuple[Concern, ...]
    """What needs a person and is no single task's."""
    tasks: tuple[TaskReport, ...]
    """Those that have ended lack their details, which only the JSON shows and which would be most of a long report."""
    suites: tuple[SuiteReport, ...]
    runs: tuple[Run, ...]
    """Every run that was live in the period, in brief. One that began before it counts whole."""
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

    @cached_property
    def totals(self) -> dict[Group, int]:
        return {group: len(self.of(group)) for group in Group}

    @property
    def awaiting_you(self) -> int:
        return len(self.concerns) + sum(self.totals[group] for group in AWAITING_YOU)


def build_report(store: Store, status: Status, since: float) -> Report:
    recorded = store.runs.between(min(since, status.now - WINDOW), status.now)
    runs, last_day = (_live_since(status, recorded, moment) for moment in (since, status.now - WINDOW))
    tasks = _tasks_of_the_period(store, status, runs, since)
    names = {task.campaign for task in tasks}
    found = (build_campaign_report(store, status, each) for each in store.campaigns.all() if each.name in names)
    campaigns = [replace(each, tasks=_with_details_if_open(store, status, each.tasks)) for each in found]
    by_id = {row.task.id: row for campaign in campaigns for row in campaign.tasks}
    others = task_reports(store, status, [task for task in tasks if task.id not in by_id], recorded)
    by_id |= {row.task.id: row for row in _with_details_if_open(store, status, others)}
    rows = [by_id[task.id] for task in tasks]
    return Report(
        since=since,
        until=status.now,
        concerns=tuple(_shared_concerns(status)),
        tasks=tuple(rows),
        suites=tuple(_suites(store, status, runs)),
        runs=tuple(runs),
        cost=cost_of(runs),
        accounts=tuple(account_reports(status.config, runs, last_day)),
        merged_cost=cost_of([run for row in rows if row.group is Group.MERGED for run in row.history]),
        coverage=read_coverage(store, status.snapshot, since, status.now),
        nodes=tuple(status.nodes),
        campaigns=tuple(campaigns),
    )


def build_campaign_report(store: Store, status: Status, campaign: Campaign) -> CampaignReport:
    """Report on a campaign with a few queries, however many tasks it has. Only one that was split takes more."""
    rows, runs = [], []
    for row in task_reports(store, status, store.tasks.of_campaign(campaign.name)):
        of_subtasks = [status.run(run) for each in store.tasks.subtasks(row.task) for run in store.runs.of_task(each)]
        rows.append(replace(row, cost=cost_of([*row.history, *of_subtasks])) if of_subtasks else row)
        runs += [*row.history, *of_subtasks]
    return CampaignReport(campaign, tuple(rows), cost_of(runs))


def _live_since(status: Status, recorded: Sequence[Run], since: float) -> list[Run]:
    return [status.run(run) for run in recorded if run.ended_at is None or run.ended_at >= since]


def _with_details_if_open(store: Store, status: Status, rows: Sequence[TaskReport]) -> tuple[TaskReport, ...]:
    detailed = with_details(store, status, [row for row in rows if not row.group.has_ended])
    return tuple(row if row.group.has_ended else next(detailed) for row in rows)


def _tasks_of_the_period(store: Store, status: Status, runs: Sequence[Run], since: float) -> list[Task]:
    """The tasks that are open, however old, and those that ran or ended in the period."""
    tasks = {task.id: task for task in (*store.tasks.ended(since), *status.snapshot.tasks)}
    others = filter(None, map(store.tasks.get, {run.task_id for run in runs} - tasks.keys()))
    return sorted([*tasks.values(), *others], key=lambda task: (task.repo, task.order))


def _shared_concerns(status: Status) -> Iterator[Concern]:
    for node in status.nodes:
        for problem in node.problems:
            yield replace(node_concern(node.node_id, problem), headline=f"node {node.node_id}")
    if status.stop:
        headline = f"node {status.here.node_id}" if status.nodes[1:] else "the fleet"
        yield Concern("stop", headline, f"it is {status.stop}", "autospec-fleet resume")
    yield from (concern for concern in concerns(status.plan) if not concern.task)


def _suites(store: Store, status: Status, runs: Sequence[Run]) -> Iterator[SuiteReport]:
    """A report for each autospec-run repo that had a run, or has work."""
    by_repo: dict[str, list[Run]] = defaultdict(list)
    for run in store.runs.get_all([run.id for run in runs if run.kind is RunKind.SUITE]).values():
        by_repo[run.repo].append(status.run(run))
    queues = {name: queue for name, queue in status.snapshot.queues.items() if not queue.error}
    suites = (repo.name for repo in status.config.repos.values() if repo.worker is WorkerKind.AUTOSPEC_RUN)
    for name in sorted({*by_repo, *(name for name in suites if name in queues and queues[name].ready)}):
        ready = queues[name].ready if name in queues else None
        yield SuiteReport(name, tuple(by_repo[name]), ready, why_repo(status.plan, name), cost_of(by_repo[name]))
