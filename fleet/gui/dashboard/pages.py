"""One document for each of the dashboard's pages, so that a page costs one request at each refresh."""

import zlib
from dataclasses import asdict

from fleet.gui.dashboard.charts import budgets_json, chart_json, slots_of
from fleet.model.config import Config
from fleet.model.holds import Hold, Scope
from fleet.model.runs import Progress, Run
from fleet.model.tasks import Task
from fleet.model.units import MINUTE, show_time
from fleet.observe.runs import with_latest_result
from fleet.policy.decisions import CONFIG_FAULTS, Waiting
from fleet.policy.holds import profile_of, waiting_for
from fleet.policy.tasks import retry_command
from fleet.process.files import read_record
from fleet.reporting.costs import cost_of
from fleet.reporting.formats.change_wording import evidence_in_words
from fleet.reporting.formats.pull_state import pull_state_in_words
from fleet.reporting.formats.report_outline import outline_of
from fleet.reporting.formats.run_json import run_json
from fleet.reporting.formats.status_json import status_json
from fleet.reporting.formats.wording import cost_in_words
from fleet.reporting.report import Group, TaskReport, build_report
from fleet.reporting.status import Status
from fleet.reporting.view import View

Document = dict[str, object]

_MOST_RUNS = 600
_MOST_TASKS = 8
_FRESH_FOR = 10 * MINUTE
_WAITING_FOR_A_PERSON = (Group.NEEDS_YOU, Group.DOUBTFUL, Group.READY_FOR_REVIEW)


def overview_page(view: View, period: float) -> Document:
    status = view.status()
    report = build_report(view.store, status, status.now - period)
    titles = {row.task.name: row.task.title for row in report.tasks}
    slots = slots_of(report.runs)

    def brief(run: Run) -> Document:
        return _brief(run) | {"title": titles.get(run.task or ""), "slot": slots.get(run.id, 0)}

    waiting = [row for group in _WAITING_FOR_A_PERSON for row in report.of(group)]
    repos = status.repos()
    return {
        "fleet": _fleet(status),
        "problems": status.problems + [f"on node {n.node_id}: {text}" for n in status.nodes[1:] for text in n.problems],
        "totals": report.totals,
        "ready": sum(row.counts.ready for row in repos if row.counts and row.repo.enabled),
        "repos": len(repos),
        "unread_repos": sum(row.counts is None for row in repos),
        "faulty_repos": sum(row.state in CONFIG_FAULTS for row in repos),
        "cost": asdict(report.cost) | {"usd": report.cost.usd, "words": cost_in_words(report.cost)},
        "workers": [brief(run) | {"step": _step(view, run)} for run in status.workers],
        "waiting": [_task(row) for row in waiting[:_MOST_TASKS]],
        "more_waiting": len(waiting[_MOST_TASKS:]),
        "holds": [_hold(hold, view.config, status.now) for hold in status.holds],
        "budgets": list(budgets_json(view.store, view.config, status.now)),
        "runs": [brief(run) for run in report.runs[-_MOST_RUNS:]],
        "chart": chart_json(report),
    }


def repos_page(view: View, known: str | None) -> Document:
    """The page of repos. Its rows are left out if `known` shows that the browser has them already."""
    status = view.status()
    rows = status_json(status)["repos"]
    assert isinstance(rows, list)
    stale_before = show_time(status.now - max(_FRESH_FOR, 3 * view.config.poll_interval))
    for row in rows:
        del row["path"]
        if row["observed_at"] and row["observed_at"] > stale_before:
            row["observed_at"] = None  # It says nothing, and would make every answer a new one.
    version = f"{zlib.crc32(repr(rows).encode()):08x}"
    return {"fleet": _fleet(status), "version": version, "repos": None if version == known else rows}


def report_page(view: View, period: float) -> Document:
    status = view.status()
    report = build_report(view.store, status, status.now - period)
    tasks = {row.task.name: _task(row) for row in report.tasks if row.group is not Group.NOT_STARTED}
    return {"fleet": _fleet(status), "outline": asdict(outline_of(report)), "tasks": tasks}


def run_page(view: View, recorded: Run) -> Document:
    run = with_latest_result(recorded, view.state)
    task = view.store.tasks.of_run(run)
    history = view.store.runs.of_task(task) if task else []
    status = view.status()
    row = task and status.task(task)
    return {
        "fleet": _fleet(status),
        "run": run_json(run) | _brief(run) | {"step": _step(view, run)},
        "evidence": list(evidence_in_words(run)) if run.evidence else [],
        "task": row and {"title": row.task.title, "state": row.state, "can_retry": _can_retry(row.task, row.why)},
        "attempts": [_brief(run if other.id == run.id else other) for other in history],
    }


def _fleet(status: Status) -> Document:
    """What the head of every page shows."""
    return {"now": status.now, "stop": status.stop and asdict(status.stop), "nodes": list(map(asdict, status.nodes))}


def _brief(run: Run) -> Document:
    names = ("id", "subject", "node", "profile", "started_at", "ended_at", "outcome")
    return {name: getattr(run, name) for name in names} | {"cost": cost_in_words(cost_of([run]))}


def _step(view: View, run: Run) -> str | None:
    progress = None if run.outcome else read_record(view.state.run(run.id).progress, Progress)
    return progress.step if progress else None


def _task(row: TaskReport) -> Document:
    return {
        "task": row.task.name,
        "title": row.task.title,
        "group": row.group,
        "reason": row.why.reason,
        "run": row.run and row.run.id,
        "pull_request": row.task.pull_url,
        "pull_state": pull_state_in_words(row.task),
        "can_retry": _can_retry(row.task, row.why),
    }


def _can_retry(task: Task, why: Waiting) -> bool:
    return why.command == retry_command(task)


def _hold(hold: Hold, config: Config, now: float) -> Document:
    why = waiting_for(hold, config, now)
    return {
        **{name: getattr(hold, name) for name in ("scope", "name", "cause", "detail")},
        **{name: getattr(why, name) for name in ("until", "clears_when", "needs_you")},
        "retry": hold.name if why.command and hold.scope in (Scope.TASK, Scope.REPO) else None,
        "resume": why.command and profile_of(hold, config),
    }
