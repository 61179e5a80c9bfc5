"""A campaign in words, and as a table with one row for each repo."""

from collections import Counter

from fleet.model.campaigns import resume_command
from fleet.model.tasks import Gate, TaskState
from fleet.model.text import count
from fleet.reporting.formats.outline import Point, Section, Table
from fleet.reporting.formats.pull_state import pull_state_in_words
from fleet.reporting.formats.task_wording import runs_in_words
from fleet.reporting.formats.wording import cost_in_words
from fleet.reporting.report import CampaignReport
from fleet.reporting.task_report import Group, TaskReport

_HEADINGS = ("Repo", "State", "Outcome", "Pull request", "Cost", "Note")


def campaign_section(report: CampaignReport) -> Section:
    name = report.campaign.name
    points = [Point("Total", total_in_words(report))]
    if waiting := report.behind_canary:
        points.append(Point("Canary", f"`{resume_command(name)}` starts the other {count(waiting, 'repo')}."))
    table = Table(_HEADINGS, [_cells(row) for row in report.tasks])
    return Section(f"Campaign {name}: {report.campaign.title}", points, table=table)


def total_in_words(report: CampaignReport) -> str:
    runs = runs_in_words(report.cost) if report.cost.runs else "No runs"
    needs_you = sum(row.group is Group.NEEDS_YOU for row in report.tasks)
    attention = f"; {needs_you} {'needs' if needs_you == 1 else 'need'} you" if needs_you else ""
    return f"{count(len(report.tasks), 'repo')}: {states_in_words(report)}{attention}. {runs}."


def states_in_words(report: CampaignReport) -> str:
    return ", ".join(f"{total} {state}" for state, total in Counter(row.state for row in report.tasks).most_common())


def _cells(row: TaskReport) -> tuple[str, ...]:
    task, cost = row.task, cost_in_words(row.cost).removeprefix("cost ") if row.cost.runs else None
    cells = (task.repo, row.state, row.run and row.run.outcome, task.pull_url or task.branch, cost, _note(row))
    return tuple(str(cell or "-") for cell in cells)


def _note(row: TaskReport) -> str | None:
    """What the other cells leave unsaid."""
    if row.why.code == Gate.CANARY:
        return "waits for the canary"
    if row.state is TaskState.PUBLISHED and row.group is not Group.NEEDS_YOU:
        doubt = row.run.detail if row.run and row.group is Group.DOUBTFUL else None
        return "; ".join(filter(None, (pull_state_in_words(row.task), doubt)))
    return "merged" if row.group is Group.MERGED else row.why.reason
