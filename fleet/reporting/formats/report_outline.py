"""A report in words: whole, and short enough for a notification."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fleet.model.runs import Run, RunKind
from fleet.model.text import count
from fleet.model.units import show_duration
from fleet.policy.decisions import Code, Waiting
from fleet.policy.sharing import ONE_AT_A_TIME
from fleet.reporting.coverage import NodeCoverage
from fleet.reporting.formats.budget_wording import budgets_in_words
from fleet.reporting.formats.campaign import campaign_section, total_in_words
from fleet.reporting.formats.change_wording import (
    caveats_in_words,
    change_in_words,
    evidence_in_words,
    opinion_in_words,
)
from fleet.reporting.formats.outline import Outline, Point, Section
from fleet.reporting.formats.pull_state import pull_state_in_words
from fleet.reporting.formats.task_wording import HEADINGS, remedy_in_words, runs_in_words, why_in_words
from fleet.reporting.formats.wording import (
    cost_in_words,
    dollars,
    local_time,
    node_in_words,
)
from fleet.reporting.report import Report
from fleet.reporting.task_report import Group, TaskReport
from fleet.trackers.labels import NOT_ADDED

_COLOURS = {
    Group.NEEDS_YOU: "red",
    Group.RUNNING: "cyan",
    **dict.fromkeys((Group.READY_FOR_REVIEW, Group.MERGED), "green"),
    **dict.fromkeys((Group.DOUBTFUL, Group.NOT_READY, Group.FAILED), "yellow"),
}
_MOST_GAPS = 5


def outline_of(report: Report) -> Outline:
    sections = [Section("Holding up the fleet", list(_concerns(report)), "red")]
    for group, heading in HEADINGS.items():
        rows = report.listed_in(group)
        points = _by_reason(rows, report) if group is Group.NOT_STARTED else (_task(row, report) for row in rows)
        sections.append(Section(f"{heading} ({len(rows)})", list(points), _COLOURS.get(group)))
    sections += [
        *map(campaign_section, report.campaigns),
        Section("autospec-run", list(_suites(report))),
        Section("Spending", list(_spending(report))),
        Section("Nodes", list(_nodes(report))),
        Section("Coverage", list(_coverage(report))),
    ]
    return Outline(_title(report), summary_of(report), [section for section in sections if section.points])


def digest_of(report: Report) -> list[str]:
    """The report's lines for a notification, the most pressing first, since the end may be cut off."""
    lines = [
        *summary_of(report),
        *(f"{point.name}: {point.text}" for point in (*_concerns(report), *_coverage(report))),
    ]
    lines += [f"Campaign {each.campaign.name}: {total_in_words(each)}" for each in report.campaigns]
    for group in (Group.NEEDS_YOU, Group.DOUBTFUL, Group.READY_FOR_REVIEW, Group.NOT_READY, Group.FAILED):
        if rows := report.listed_in(group):
            lines += ["", f"{HEADINGS[group]}:"]
            lines += [f"{row.task.name}: {row.task.title[:80]} ({row.task.pull_url or row.why.code})" for row in rows]
    return lines


def _title(report: Report) -> str:
    span = " to ".join(local_time(moment, report.until) for moment in (report.since, report.until))
    zone = time.strftime("%Z", time.localtime(report.until))
    return f"The last {show_duration(report.until - report.since)}: {span} {zone}"


def summary_of(report: Report) -> list[str]:
    parts = [
        f"{total} {'need you' if group is Group.NEEDS_YOU and total > 1 else group.replace('_', ' ')}"
        for group, total in report.totals.items()
        if total
    ]
    tasks = f"{count(len(report.tasks), 'task')}: {', '.join(parts)}." if parts else "No tasks."
    runs = f"{_runs(report.runs)}; {cost_in_words(report.cost)}." if report.runs else "No runs."
    return [runs] if report.suites and not parts else [tasks, runs]


def _runs(runs: Sequence[Run]) -> str:
    outcomes = Counter(run.outcome or "live" for run in runs).most_common()
    return f"{count(len(runs), 'run')}: {', '.join(f'{total} {outcome}' for outcome, total in outcomes)}"


def _concerns(report: Report) -> Iterator[Point]:
    for concern in report.concerns:
        yield Point(concern.headline, concern.detail, concern.remedy)


def _task(row: TaskReport, report: Report) -> Point:
    task, run, spent = row.task, row.run, runs_in_words(row.cost)
    if run and row.group.is_under_review:
        details = [f"{task.pull_url or f'Branch {task.branch}'}, by {run.profile}; {spent}."]
        if standing := pull_state_in_words(task):
            details.append(f"Pull request: {standing}.")
        details += [*evidence_in_words(run), *opinion_in_words(task.hints.second_opinion)]
        details += [*change_in_words(run), *caveats_in_words(task, run, row.left_out)]
        if (last := row.history[-1]).kind is RunKind.FOLLOW_UP and last.id != run.id:
            details.append(row.why.reason)
        if refused := (task.reason or "").partition(NOT_ADDED)[2]:
            details.append(NOT_ADDED + refused)
    else:
        details = why_in_words(row, report.until)
        if run and row.group is not Group.RUNNING:
            details.append(
                f"{spent}." if row.group is Group.MERGED else f"{spent}. See `autospec-fleet logs {task.name}`."
            )
    return Point(task.name, task.title, details)


def _by_reason(rows: Sequence[TaskReport], report: Report) -> Iterator[Point]:
    alike: dict[tuple[str, str], list[TaskReport]] = defaultdict(list)
    for row in rows:
        alike[row.why.code, _shared_reason(row.why)].append(row)
    for (code, reason), same in sorted(alike.items(), key=lambda item: -len(item[1])):
        tasks = [f"{row.task.name}: {row.task.title}" for row in same]
        yield Point(f"{code} ({len(same)})", reason, [*remedy_in_words(same[0].why, report.until), *tasks])


def _shared_reason(why: Waiting) -> str:
    """The reason without the task's own name, where that would give each task a heading to itself."""
    if why.code is Code.IN_LINE and ONE_AT_A_TIME in why.reason:
        return f"each repo {ONE_AT_A_TIME}."
    return "no supervisor is running." if why.code is Code.NO_SUPERVISOR else why.reason


def _suites(report: Report) -> Iterator[Point]:
    for suite in report.suites:
        runs = f"{_runs(suite.runs)}; {cost_in_words(suite.cost)}." if suite.runs else "no runs."
        ready = "" if suite.ready is None else f" {count(suite.ready, 'issue')} ready."
        yield Point(suite.repo, runs + ready, [f"Now: {suite.why.reason}", *remedy_in_words(suite.why, report.until)])


def _spending(report: Report) -> Iterator[Point]:
    for account in report.accounts:
        cost = account.cost
        tokens = f"{cost.tokens:,} tokens" if cost.tokens else "tokens unknown"
        spent = f"{runs_in_words(cost)}, {tokens}." if cost.runs else "no runs."
        yield Point(account.account, spent, list(budgets_in_words(account)))
    if merged := len(report.of(Group.MERGED)):
        cost = report.merged_cost
        each = "unknown" if cost.usd is None else dollars(cost.usd / merged)
        if cost.usd is not None:
            each = f"{'at least ' * bool(cost.unknown_runs)}{each}{' estimated' * (cost.estimated_usd is not None)}"
        yield Point("Per merged pull request", f"{each}, from {count(cost.runs, 'run')} for {merged} merged.")


def _nodes(report: Report) -> Iterator[Point]:
    for node in report.nodes if len(report.nodes) > 1 else ():
        yield Point(node.node_id, f"{node_in_words(node, report.until)}.")


def _coverage(report: Report) -> Iterator[Point]:
    for node in report.coverage.nodes:
        yield _node(node, report.until)
    for outage in report.coverage.unread:
        where = f" on {outage.node}" if len(report.coverage.nodes) > 1 else ""
        span = _span(outage.began_at, outage.ended_at, report.until)
        yield Point(outage.repo, f"could not be read{where} {span}.", [outage.reason])


def _node(node: NodeCoverage, now: float) -> Point:
    name = f"node {node.node}"
    if node.last_tick_at is None:
        return Point(name, "has never run. Start it with `autospec-fleet run`.")
    first = f" since it first ran, {local_time(node.first_tick_at, now)}" if node.first_tick_at else ""
    if not node.gaps:
        return Point(name, f"no gaps{first}.")
    longest = sorted(sorted(node.gaps, key=lambda gap: -gap.seconds)[:_MOST_GAPS], key=lambda gap: gap.began_at)
    details = [f"{show_duration(gap.seconds)}, {_span(gap.began_at, gap.ended_at, now)}" for gap in longest]
    if more := len(node.gaps) - len(longest):
        details.append(f"and {count(more, 'shorter gap')}")
    return Point(name, f"not running for {show_duration(sum(gap.seconds for gap in node.gaps))}{first}.", details)


def _span(began_at: float, ended_at: float | None, now: float) -> str:
    return f"from {local_time(began_at, now)} {f'to {local_time(ended_at, now)}' if ended_at else 'until now'}"
