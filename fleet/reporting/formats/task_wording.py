"""Where a task stands and what would move it, in the words that the report and the dashboard share."""

from fleet.model.runs import Outcome
from fleet.model.text import count
from fleet.policy.decisions import Code, Waiting
from fleet.policy.holds import way_out
from fleet.reporting.costs import Cost
from fleet.reporting.formats.wording import cost_in_words, end_time
from fleet.reporting.task_report import Group, TaskReport

HEADINGS = {
    Group.NEEDS_YOU: "Needs you",
    Group.READY_FOR_REVIEW: "Ready for review",
    Group.DOUBTFUL: "Doubtful",
    Group.NOT_READY: "Published, not ready for review",
    Group.FAILED: "Failed, with attempts left",
    Group.NOT_STARTED: "Not started",
    Group.RUNNING: "Running",
    Group.SPLIT: "Split into subtasks",
    Group.MERGED: "Merged",
    Group.UNCHANGED: "Needed no change",
    Group.CLOSED: "Closed unmerged",
}


def why_in_words(row: TaskReport, now: float) -> list[str]:
    """The task's reason, after how its last run failed if that adds anything, and then what clears it."""
    run, why, lines = row.run, row.why, [row.why.reason]
    gave_up = run and run.outcome is Outcome.GAVE_UP and row.group is Group.NEEDS_YOU
    if run and (row.group is Group.FAILED or gave_up) and (run.detail or "") not in why.reason:
        lines.insert(0, f"Its last run ended as {run.outcome}: {run.detail}")
    return lines if row.group is Group.CLOSED or why.code == Code.BACKOFF else [*lines, *remedy_in_words(why, now)]


def remedy_in_words(why: Waiting, now: float) -> list[str]:
    return list(filter(None, [way_out(why, end_time(why, now))]))


def runs_in_words(cost: Cost) -> str:
    return f"{count(cost.runs, 'run')}, {cost_in_words(cost)}"
