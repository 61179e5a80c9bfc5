"""Checks that the installed service is ticking, and runs other checks in its environment."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fleet.host.doctor.findings import Finding, Level, fail, ok, split_remedy, warn
from fleet.host.service.installed import Service
from fleet.host.service.needs import lease_shortfall
from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.units import MINUTE, show_duration
from fleet.observe.heartbeat import MISSED_TICKS, Health, SupervisorHealth, check_supervisor
from fleet.process.stopfile import read_stop

_REINSTALL = "Run `autospec-fleet service install` again."


def check_services(services: Sequence[Service], state: StateFolder, now: float) -> Iterator[Finding]:
    supervisor = check_supervisor(state)
    if supervisor.complaint:
        yield fail("supervisor", *split_remedy(supervisor.complaint, f"Read {state.log}."))
    if stop := read_stop(state.stop):
        yield warn("supervisor", f"nothing starts: the fleet is {stop}", "Run `autospec-fleet resume`.")
    if not services:
        yield warn(
            "service", "none is installed, so nothing starts the fleet.", "Run `autospec-fleet service install`."
        )
    if len(services) > 1:
        kinds = " and ".join(service.kind for service in services)
        yield warn("service", f"{kinds} each start the fleet.", "Keep one: `autospec-fleet service uninstall --KIND`.")
    for service in services:
        yield _check_service(service, supervisor, state, now)


def _check_service(service: Service, supervisor: SupervisorHealth, state: StateFolder, now: float) -> Finding:
    check, beat = f"service {service.kind}", supervisor.heartbeat
    if not service.argv or not shutil.which(service.argv[0], path=service.env.get("PATH")):
        return fail(check, f"{service.place} starts {''.join(service.argv[:1])}, which cannot be run.", _REINSTALL)
    remedy = f"Check that {service.kind} is running and has started it, and read {state.log}."
    if beat is None:
        return warn(check, f"it is in {service.place}, but has not ticked yet.", remedy)
    age = now - beat.at
    detail = f"it is in {service.place}, and the last tick was {show_duration(age)} ago"
    is_due_again = service.interval and age <= MISSED_TICKS * service.interval + MINUTE
    if supervisor.health is Health.ABSENT and not is_due_again:
        return fail(check, f"{detail}. No supervisor is running.", remedy)
    if supervisor.health is Health.ABSENT and beat.error:
        return fail(check, f"{detail}. It failed: {beat.error}", f"Read {state.log}.")
    return ok(check, f"{detail}.")


def check_lease(service: Service, config: Config | None) -> Iterator[Finding]:
    if config and config.database and service.interval:
        if shortfall := lease_shortfall(config, service.interval):
            yield fail("lease", *split_remedy(shortfall, _REINSTALL))
        else:
            yield ok("lease", f"{show_duration(config.lease)} covers three of cron's intervals.")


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
    hint = (
        " It works in this shell: `autospec-fleet service install` records the PATH again,"
        " and secrets go in the service's env file."
    )
    new_findings = [
        replace(f, remedy=f"{f.remedy}{hint}") if f.level is Level.FAIL and f.subject in passing_in_the_shell else f
        for f in theirs
        if f not in seen
    ]
    return list(under(service, new_findings or [ok("environment", "every check gives what it gives in this shell.")]))
