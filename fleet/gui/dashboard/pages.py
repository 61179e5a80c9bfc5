"""The pages. Each picks from a reading what its address asks for, and gives that to the template of the same name."""

from collections import Counter
from collections.abc import Sequence

from fleet.gui.dashboard import buttons
from fleet.gui.dashboard.address import Address
from fleet.gui.dashboard.badges import REPO_TONES
from fleet.gui.dashboard.reading import Reading
from fleet.model.errors import UsageError
from fleet.model.holds import Scope
from fleet.model.runs import Progress, Run
from fleet.model.settings import WorkerKind
from fleet.model.text import one_line
from fleet.model.units import MINUTE
from fleet.policy.decisions import Code
from fleet.policy.holds import waiting_for
from fleet.process.files import read_record
from fleet.reporting.report import AWAITING_YOU
from fleet.reporting.task_report import TaskReport

Context = dict[str, object]

_FRESH_FOR = 10 * MINUTE
_RECENT_RUNS = 20


def inbox(reading: Reading, address: Address) -> Context:
    report = reading.report
    concerns = address.page_of(report.concerns, "concerns")
    failed = {key: run for run in report.runs if run.outcome for key in _hold_keys(run)} if report.concerns else {}
    return {
        "concerns": concerns,
        "unsupervised": any(row.why.code is Code.NO_SUPERVISOR for row in report.tasks),
        "run_behind": lambda hold: hold and failed.get((hold.scope, hold.name, hold.cause)),
        "sections": {group: address.page_of(report.of(group), group) for group in AWAITING_YOU},
        "others": {group: total for group, total in report.totals.items() if total and group not in AWAITING_YOU},
    }


def tasks(reading: Reading, address: Address) -> Context:
    repo, since = address.get("repo"), address.get("since")
    recent = {row.task.id for row in reading.report.tasks} if since else None
    rows = [row for row in reading.tasks if repo in ("", row.task.repo) and (recent is None or row.task.id in recent)]
    return _task_list(rows, address)


def new_task(reading: Reading, _: Address) -> Context:
    repos = reading.status.config.repos.values()
    return {"repos": [repo.name for repo in repos if repo.worker is WorkerKind.BUILTIN]}


def campaigns(reading: Reading, address: Address) -> Context:
    return {"page": address.page_of([*reading.campaigns.values()])}


def campaign(reading: Reading, address: Address, name: str) -> Context:
    if name not in reading.campaigns:
        raise UsageError(f'there is no campaign "{one_line(name)}".')
    return {"found": reading.campaigns[name]} | _task_list(reading.campaigns[name].tasks, address)


def repos(reading: Reading, address: Address) -> Context:
    """List the repos, with those that have a problem first, and the idle and the disabled last."""
    ranks = {state: rank for rank, state in enumerate([*REPO_TONES, None, Code.IDLE, Code.DISABLED])}
    rows = (row for row in reading.repos if address.matches(row.repo.name, row.state.replace("_", " "), row.reason))
    return {
        "page": address.page_of(sorted(rows, key=lambda row: ranks.get(row.state, ranks[None]))),
        "stale_before": reading.status.now - max(_FRESH_FOR, 3 * reading.status.config.poll_interval),
    }


def activity(reading: Reading, address: Address) -> Context:
    status, runs = reading.status, reading.report.runs
    progress = {run.id: read_record(status.state.run(run.id).progress, Progress) for run in status.workers}
    return {
        "titles": {row.task.id: row.task.title for row in reading.report.tasks},
        "steps": {run_id: each.step for run_id, each in progress.items() if each},
        "ended": address.page_of([run for run in reversed(runs) if run.outcome], "runs", _RECENT_RUNS),
        "holds": address.page_of([waiting_for(h, status.config, status.now) for h in status.holds], "holds", 10),
        "ready": sum(row.counts.ready for row in reading.repos if row.counts and row.repo.enabled),
        "unread": sum(row.counts is None for row in reading.repos),
    }


def report(reading: Reading, _: Address) -> Context:
    return {"named": {row.task.name: row.task for row in reading.report.tasks}}


def unknown(_: Reading, __: Address, rest: str) -> Context:
    raise UsageError(f'there is no page "{one_line(rest[:80])}".')


def _task_list(rows: Sequence[TaskReport], address: Address) -> Context:
    if address.get("q"):
        rows = [row for row in rows if address.matches(row.task.name, row.task.title, row.why.reason, *row.task.labels)]
    totals, group = Counter(row.group for row in rows), address.get("group")
    page = address.page_of([row for row in rows if group in ("", row.group)])
    return {"page": page, "totals": totals, "can_retry_any": any(map(buttons.can_tick, page.items))}


def _hold_keys(run: Run) -> list[tuple[Scope, str, str | None]]:
    """The holds that the run's outcome could have placed."""
    names = {Scope.REPO: run.repo, Scope.PROFILE: run.profile, Scope.ACCOUNT: run.account}
    return [(scope, name, run.outcome) for scope, name in names.items()]
