"""The page of a task or of one of its runs, and the two parts of it that are fetched apart: the diff and a log."""

from dataclasses import replace

from fleet.gui.dashboard.address import Address
from fleet.gui.dashboard.pages import Context
from fleet.gui.dashboard.reading import Reading
from fleet.gui.dashboard.run import logs, story
from fleet.gui.dashboard.run.checks import check_cards
from fleet.gui.dashboard.run.diff import read_diff
from fleet.model.errors import UsageError
from fleet.model.runs import Progress, Run
from fleet.model.tasks import Task
from fleet.model.text import one_line
from fleet.observe.runs import with_latest_result
from fleet.process.files import read_record
from fleet.reporting.blocked import with_blocked_hosts
from fleet.reporting.changes import locate_change
from fleet.reporting.runlog import LOGS
from fleet.reporting.task_report import task_reports, with_details
from fleet.reporting.view import View


def task(reading: Reading, address: Address, repo: str, key: str) -> Context:
    with reading.open_view() as view:
        found = view.store.tasks.find(repo, key) or view.task(f"{repo}#{key}")
        return _page(reading, address, view, found, address.get("run"))


def run(reading: Reading, address: Address, run_id: str) -> Context:
    with reading.open_view() as view:
        return _page(reading, address, view, view.store.tasks.of_run(_run(view, run_id)), run_id)


def diff(reading: Reading, address: Address, run_id: str) -> Context:
    with reading.open_view() as view:
        found = _run(view, run_id)
        return {"run": found, "files": read_diff(*locate_change(view, found), address.number("file"))}


def log(reading: Reading, address: Address, run_id: str, name: str) -> Context:
    with reading.open_view() as view:
        found = _run(view, run_id)
    folder = view.state.run(found.id)
    if name not in logs.log_sizes(folder):
        raise UsageError(view.why_no_logs(found) or "the run has no such log.")
    part = logs.read_part(folder, name, address.number("around"), seeks_failure=logs.has_failed(found, name))
    return {"run": found, "name": name, "part": part}


def _page(reading: Reading, address: Address, view: View, task: Task | None, run_id: str) -> Context:
    """With no `run_id`, the page shows a live run, or else the one that the report does."""
    context: Context = {"row": None, "run": None}
    if task:
        (row,) = with_details(view.store, reading.status, task_reports(view.store, reading.status, [task]))
        context |= {
            "row": replace(row, why=with_blocked_hosts(view, row.why, task.repo, task)[0]),
            "named_runs": story.named_runs(view, row.history),
            "issue_page": story.issue_page(view, task),
            "issue_text": story.issue_text(view, task, row.history),
        }
        shown = next((each for each in row.history if not each.outcome), row.run) or next(reversed(row.history), None)
        run_id = run_id or (shown.id if shown else "")
    return context | _run_details(view, address, _run(view, run_id)) if run_id else context


def _run_details(view: View, address: Address, run: Run) -> Context:
    folder = view.state.run(run.id)
    sizes = logs.log_sizes(folder)
    progress = None if run.outcome else read_record(folder.progress, Progress)
    return {
        "run": run,
        "step": progress and progress.step,
        "checks": check_cards(run, run.evidence) if run.evidence else (),
        "logs": sizes,
        "log": address.get("log") if address.get("log") in LOGS else logs.log_to_open(run, folder, sizes),
        "why_no_logs": view.why_no_logs(run),
    }


def _run(view: View, run_id: str) -> Run:
    """The run of that id. Only an id that the store gave back may become a path."""
    if run := view.store.runs.get(run_id):
        return with_latest_result(run, view.state)
    raise UsageError(f'there is no run "{one_line(run_id[:80])}". A run is forgotten after `keep_history`.')
