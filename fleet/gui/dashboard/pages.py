"""One document for each of the dashboard's pages, so that a page costs one request at each refresh."""

import zlib
from dataclasses import asdict

from fleet.gui.dashboard.charts import budgets_json, chart_json, slots_of
from fleet.model.config import Config
from fleet.model.holds import LIMITS, Hold, Scope
from fleet.model.runs import Progress, Run
from fleet.model.tasks import TaskState
from fleet.model.units import MINUTE, show_time
from fleet.observe.runs import with_latest_result
from fleet.observe.snapshot import peers
from fleet.policy.decisions import NEEDS_A_PERSON
from fleet.process.files import read_record
from fleet.process.stopfile import read_stop
from fleet.reporting.concerns import lifting, needs_a_person
from fleet.reporting.costs import cost_of
from fleet.reporting.formats.report_outline import outline_of
from fleet.reporting.formats.run_json import run_json
from fleet.reporting.formats.status_json import status_json
from fleet.reporting.formats.wording import cost_in_words, evidence_in_words
from fleet.reporting.nodes import other_nodes, this_node
from fleet.reporting.report import Group, TaskReport, build_report
from fleet.reporting.status import Status
from fleet.reporting.view import View

Document = dict[str, object]

_MOST_RUNS = 600
_MOST_TASKS = 8
_FRESH_FOR = 10 * MINUTE
_WAITING_FOR_A_PERSON = (Group.NEEDS_YOU, Group.DOUBTFUL, Group.READY_FOR_REVIEW)
_RETRIABLE = (TaskState.PARKED, TaskState.HELD, TaskState.CANCELLED)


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
        "fleet": _fleet(view, status),
        "problems": status.problems + [f"on node {n.node_id}: {text}" for n in status.nodes[1:] for text in n.problems],
        "totals": report.totals,
        "ready": sum(row.counts.ready for row in repos if row.counts and row.repo.enabled),
        "repos": len(repos),
        "unread_repos": sum(row.counts is None for row in repos),
        "faulty_repos": sum(row.state in NEEDS_A_PERSON for row in repos),
        "cost": asdict(report.cost) | {"usd": report.cost.usd, "words": cost_in_words(report.cost)},
        "workers": [brief(run) | {"step": _step(view, run)} for run in status.workers],
        "waiting": [_task(row) for row in waiting[:_MOST_TASKS]],
        "more_waiting": len(waiting[_MOST_TASKS:]),
        "holds": [_hold(hold, view.config) for hold in status.holds],
        "budgets": list(budgets_json(view.store, view.config, status.now)),
        "runs": [brief(run) for run in report.runs[-_MOST_RUNS:]],
        "chart": chart_json(report),
    }


def repos_page(view: View, known: str | None) -> Document:
    """The rows are left out if the browser has them already."""
    status = view.status()
    rows = status_json(status)["repos"]
    assert isinstance(rows, list)
    stale_before = show_time(status.now - max(_FRESH_FOR, 3 * view.config.poll_interval))
    for row in rows:
        del row["path"]
        if row["observed_at"] and row["observed_at"] > stale_before:
            row["observed_at"] = None  # It says nothing, and would make every answer a new one.
    version = f"{zlib.crc32(repr(rows).encode()):08x}"
    return {"fleet": _fleet(view, status), "version": version, "repos": None if version == known else rows}


def report_page(view: View, period: float) -> Document:
    status = view.status()
    report = build_report(view.store, status, status.now - period)
    tasks = {row.task.name: _task(row) for row in report.tasks if row.group is not Group.NOT_STARTED}
    return {"fleet": _fleet(view, status), "outline": asdict(outline_of(report)), "tasks": tasks}


def run_page(view: View, recorded: Run) -> Document:
    run = with_latest_result(recorded, view.state.run(recorded.id))
    task = None if run.task_number is None else view.store.tasks.get(run.repo, run.task_number)
    history = view.store.runs.history(task.repo, task.number) if task else []
    hold_names = {hold.name for hold in view.store.holds.all() if hold.scope is Scope.TASK}
    now = view.store.now()
    is_stuck = task and (task.visible_state in _RETRIABLE or task.name in hold_names or task.not_before > now)
    return {
        "fleet": _fleet(view),
        "run": run_json(run) | _brief(run) | {"step": _step(view, run)},
        "evidence": list(evidence_in_words(run)) if run.evidence else [],
        "task": task and {"title": task.title, "state": task.visible_state, "can_retry": bool(is_stuck)},
        "attempts": [_brief(run if other.id == run.id else other) for other in history],
    }


def _fleet(view: View, status: Status | None = None) -> Document:
    """What the head of every page shows. Without a status it makes no plan, so it is cheap."""
    now, stop = view.store.now(), read_stop(view.state.stop)
    if status:
        nodes = status.nodes
    else:
        live = [run for run in view.store.runs.live() if not with_latest_result(run, view.state.run(run.id)).outcome]
        here = this_node(view.config, view.supervisor, view.supervisor.health, stop, live, ())
        nodes = [here, *other_nodes(peers(view.store, now), live, now)]
    return {"now": now, "stop": stop and asdict(stop), "nodes": list(map(asdict, nodes))}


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
        "reason": row.answer.reason,
        "run": row.run and row.run.id,
        "pull_request": row.task.pull_url,
        "can_retry": row.answer.command == f"autospec-fleet retry {row.task.name}",
    }


def _hold(hold: Hold, config: Config) -> Document:
    profiles = (profile.name for profile in config.profiles.values() if profile.account == hold.name)
    can_be_lifted = lifting(hold, config) is not None
    profile = {Scope.PROFILE: hold.name, Scope.ACCOUNT: next(profiles, None)}.get(hold.scope)
    return {
        **{name: getattr(hold, name) for name in ("scope", "name", "cause", "detail", "until")},
        "clears_when": "its base changes"
        if hold.base
        else "its queue changes"
        if hold.queue
        else LIMITS.get(hold.cause),
        "needs_you": needs_a_person(hold),
        "retry": hold.name if can_be_lifted and hold.scope in (Scope.TASK, Scope.REPO) else None,
        "resume": profile if can_be_lifted else None,
    }
