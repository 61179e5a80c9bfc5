"""The one command that brings a fleet closest to working unattended."""

from collections.abc import Sequence

from fleet.host.doctor.findings import Finding, Level
from fleet.host.doctor.state import readable_copy
from fleet.model.config import Config, Sources
from fleet.model.frozen import frozen
from fleet.model.settings import WorkerKind
from fleet.observe.heartbeat import Health, check_supervisor
from fleet.process.stopfile import read_stop


@frozen
class NextStep:
    purpose: str
    arguments: tuple[str, ...]


def next_step(sources: Sources, config: Config | None, findings: Sequence[Finding], *, has_service: bool) -> NextStep:
    if not sources.fleet_file.exists():
        return NextStep("add a repo", ("init", "URL"))
    if config is None or any(f.level is Level.FAIL or (f.check == "config" and f.remedy) for f in findings):
        return NextStep("follow the remedies above, and check again", ("doctor",))
    if read_stop(sources.state.stop):
        return NextStep("let work start again", ("resume",))
    if has_service or check_supervisor(sources.state).health is not Health.ABSENT:
        return NextStep("see what the fleet is doing", ("status",))
    with readable_copy(sources.state) as store:
        has_run, has_tasks = config.database or store.runs.count_by_outcome(), store.tasks.open()
    if has_run:
        return NextStep("keep the fleet running", ("service", "install"))
    repos = [repo for repo in config.repos.values() if repo.enabled]
    builtin = [repo.name for repo in repos if repo.worker is WorkerKind.BUILTIN]
    if has_tasks or not builtin or any(finding.has_work for finding in findings):
        return NextStep("work through the queue once", ("run", "--drain"))
    return NextStep("add a first task", ("task", "add", builtin[0], "What to do"))
