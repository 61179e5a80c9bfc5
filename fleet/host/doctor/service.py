"""Checks that the installed service is ticking, and runs other checks in its environment."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from fleet.host.doctor.findings import Finding, Level, fail, ok, split_remedy, warn
from fleet.host.service.installed import Service
from fleet.host.service.needs import lease_shortfall
from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.schedules import wall_clock
from fleet.model.units import DAY, MINUTE, show_duration
from fleet.observe.heartbeat import MISSED_TICKS, Health, Heartbeat, SupervisorHealth, check_supervisor
from fleet.observe.starts import SupervisorStart, read_starts
from fleet.process.stopfile import read_stop

_REINSTALL = "Run `autospec-fleet service install` again."


def check_services(services: Sequence[Service], state: StateFolder, now: float) -> Iterator[Finding]:
    supervisor = check_supervisor(state)
    if supervisor.complaint:
        yield fail("supervisor", *split_remedy(supervisor.complaint, f"Read {state.log}."))
    if stop := read_stop(state.stop):
        yield warn("supervisor", f"nothing starts: the fleet is {stop}", "Run `autospec-fleet resume`.")
    starts = read_starts(state)
    if not services:
        yield _check_without_service(starts)
    if len(services) > 1:
        names = " and ".join(service.place if service.hand_written else service.kind for service in services)
        by_hand = ", or `crontab -e`" if any(service.hand_written for service in services) else ""
        remedy = f"Keep one: `autospec-fleet service uninstall --KIND`{by_hand}."
        yield warn("service", f"{names} each start the fleet.", remedy)
    for service in services:
        beat = supervisor.heartbeat
        if not service.argv or not shutil.which(service.argv[0], path=service.env.get("PATH")):
            remedy = "Give its full path, with `crontab -e`." if service.hand_written else _REINSTALL
            detail = f"{service.place} starts {''.join(service.argv[:1])}, which cannot be run."
            yield fail(_check_name(service), detail, remedy)
        elif beat and (beat.invocation is None or service.started(beat.invocation)):
            yield _check_last_tick(service, beat, supervisor.health, state, now)
        else:
            yield _check_last_start(service, starts, supervisor, state)


def _check_without_service(starts: Iterable[SupervisorStart]) -> Finding:
    by_cron = (start.at for start in starts if start.invocation.is_under_cron and not start.invocation.has_terminal)
    if (age := time.time() - max(by_cron, default=0)) < DAY:
        detail = (
            f"none was found, though cron started the fleet {show_duration(age)} ago. "
            "A script or a crontab of the system may still do so, and cannot be checked."
        )
        return warn("service", detail, "Remove that, and run `autospec-fleet service install`.")
    return warn("service", "none is installed, so nothing starts the fleet.", "Run `autospec-fleet service install`.")


def _check_last_tick(service: Service, beat: Heartbeat, health: Health, state: StateFolder, now: float) -> Finding:
    """Judge a service whose supervisor ticked last."""
    check, age = _check_name(service), now - beat.at
    detail = f"it is in {service.place}, and the last tick was {show_duration(age)} ago"
    if health is Health.ABSENT and not _is_on_schedule(service, age):
        return fail(check, f"{detail}. No supervisor is running.", _look_at(service, state))
    if health is Health.ABSENT and beat.error:
        return fail(check, f"{detail}. It failed: {beat.error}", f"Read {state.log}.")
    return ok(check, f"{detail}.")


def _check_last_start(
    service: Service, starts: Iterable[SupervisorStart], supervisor: SupervisorHealth, state: StateFolder
) -> Finding:
    """Judge a service that has not ticked, or whose last tick was followed by another supervisor's."""
    check, remedy = _check_name(service), _look_at(service, state)
    started_at = max((start.at for start in starts if service.started(start.invocation)), default=None)
    age = None if started_at is None else time.time() - started_at
    history = "but has not ticked yet" if age is None else f"and last started {show_duration(age)} ago"
    detail = f"it is in {service.place}, {history}."
    if other := supervisor.present:
        detail += f" Another supervisor (pid {other.pid}) is running the fleet, so the service does nothing."
        if age is not None and service.interval and not _is_on_schedule(service, age):
            return fail(check, detail, remedy)
        return warn(check, detail, f"To hand over its runs, end that one with `kill -USR2 {other.pid}`.")
    if supervisor.heartbeat:
        detail += " The last tick was that of another supervisor."
    if age is None:
        return warn(check, detail, remedy)
    # Without a heartbeat, no start of it has ever got as far as a tick.
    return ok(check, detail) if supervisor.heartbeat and _is_on_schedule(service, age) else fail(check, detail, remedy)


def _is_on_schedule(service: Service, age: float) -> bool:
    """Whether cron has missed only a few passes since one that was so many seconds ago."""
    if not (service.hand_written and service.hand_written.schedule):
        return service.interval is not None and age <= MISSED_TICKS * service.interval + MINUTE
    from cronsim import CronSim

    now = time.time()
    due = islice(CronSim(service.hand_written.schedule, wall_clock(now - age)), MISSED_TICKS - 1, None)
    return all(moment > wall_clock(now - MINUTE) for moment in islice(due, 1))


def _check_name(service: Service) -> str:
    return f"service {service.kind}"


def _look_at(service: Service, state: StateFolder) -> str:
    return f"Check that {service.kind} is running and has started it, and read {state.log}."


def check_lease(service: Service, config: Config | None) -> Iterator[Finding]:
    if config and config.database and service.interval:
        if shortfall := lease_shortfall(config, service.interval):
            yield fail("lease", *split_remedy(shortfall, _REINSTALL))
        else:
            yield ok(
                "lease",
                f"{show_duration(config.lease)} is long enough: cron starts the fleet at least three times within it.",
            )


def node_file_of(service: Service) -> Path | None:
    argv = service.argv
    return Path(argv[argv.index("--node-config") + 1]) if "--node-config" in argv[:-1] else None


@contextmanager
def environment(env: Mapping[str, str]) -> Iterator[None]:
    """Replace this process's environment, so that git, gh, HTTP calls and workers see only what the service would."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(env)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def under(service: Service, findings: Iterable[Finding]) -> Iterator[Finding]:
    return (replace(finding, service=str(service.kind)) for finding in findings)


def differences(service: Service, theirs: Sequence[Finding], shells: Sequence[Finding]) -> list[Finding]:
    """The findings in the service's environment that the shell's does not give."""
    seen = set(shells)
    passing_in_the_shell = {f.subject for f in shells} - {f.subject for f in shells if f.level is Level.FAIL}
    hint = " It works in this shell: " + (
        f"set PATH and the other variables above {service.place}."
        if service.hand_written
        else "`autospec-fleet service install` records the PATH again, and secrets go in the service's env file."
    )
    new_findings = [
        replace(f, remedy=f"{f.remedy}{hint}") if f.level is Level.FAIL and f.subject in passing_in_the_shell else f
        for f in theirs
        if f not in seen
    ]
    if service.hand_written and service.hand_written.has_unknown_env:
        detail = (
            f"{service.place} gets variables from a shell profile or a tool, "
            "so the checks used this shell's variables instead."
        )
        new_findings.append(warn("environment", detail, "To have them checked, use `autospec-fleet service install`."))
    return list(
        under(service, new_findings or [ok("environment", "every check has the same result as in this shell.")])
    )
