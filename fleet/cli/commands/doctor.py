"""`doctor`"""

import os
from dataclasses import replace

import click

from fleet.cli.interrupts import interrupt_on_any_signal
from fleet.cli.options import command_line, config_options, json_option, sources_from
from fleet.cli.output import say, say_json
from fleet.cli.output import warn as tell
from fleet.host.doctor.findings import Finding, Level, fail, format_findings, ok, split_remedy, warn, worst_first
from fleet.host.service.installed import Service, installed_services
from fleet.model.config import Config, Sources
from fleet.model.errors import ConfigError, FleetError, explain
from fleet.model.secrets import redact
from fleet.model.text import count
from fleet.policy.config_warnings import warnings_about


@click.command()
@click.option(
    "--rehearse",
    is_flag=True,
    help="Also make trial runs: each profile edits a file, which may cost money, and each repo runs setup and verify.",
)
@json_option
@config_options
def doctor(sources: Sources, rehearse: bool, as_json: bool) -> None:
    """Check this machine, the remotes and the trackers. It does so in this shell and in the service's environment."""
    from fleet.host.doctor.cluster import fleet_time
    from fleet.host.doctor.next_step import next_step
    from fleet.host.doctor.service import check_lease, check_services, differences, environment, node_file_of
    from fleet.host.doctor.state import check_state

    config, in_the_shell = _examine(sources)
    findings = [*in_the_shell, *check_state(sources.state, config)]
    services: list[Service] = []
    try:
        services = installed_services(sources)
        findings += check_services(services, sources.state, fleet_time(config) if services else 0)
    except (FleetError, OSError) as error:
        findings.append(fail("service", *split_remedy(explain(error), "Run `autospec-fleet service install` again.")))
    for service in services:
        with environment(service.env):
            config, theirs = _examine(sources_from(sources.fleet_file, node_file_of(service)))
        findings += check_lease(service, config)
        findings += differences(service, theirs, in_the_shell)
    if rehearse:
        with environment(services[-1].env if services else dict(os.environ)):
            findings += _rehearse(config, services[-1] if services else None)

    findings = [replace(f, detail=redact(f.detail)) for f in worst_first(findings)]
    step = next_step(sources, config, findings, has_service=bool(services))
    command = command_line(sources, *step.arguments)
    if as_json:
        checks = [{"level": f.level, "subject": f.subject, "detail": f.detail, "remedy": f.remedy} for f in findings]
        say_json(checks=checks, next=command)
    else:
        say(*format_findings(findings), f"Next, {step.purpose}: {command}")
    raise SystemExit(int(any(finding.level is Level.FAIL for finding in findings)))


def _examine(sources: Sources) -> tuple[Config | None, list[Finding]]:
    import anyio

    from fleet.config.load import load
    from fleet.host.doctor.examine import examine

    try:
        config = load(sources, needs_store=False)
    except ConfigError as error:
        remedy = "Correct that. The checks that need the config were left out."
        return None, [
            *(fail("config", problem, remedy) for problem in error.problems),
            *anyio.run(examine, sources, None),
        ]
    findings = [warn("config", *split_remedy(text, "Correct the fleet file.")) for text in warnings_about(config)]
    findings.append(ok("config", f"{sources.fleet_file} is valid, with {count(len(config.repos), 'repo')}."))
    return config, [*findings, *anyio.run(examine, sources, config)]


def _rehearse(config: Config | None, service: Service | None) -> list[Finding]:
    import anyio

    from fleet.host.doctor.rehearsal import forecast, rehearse
    from fleet.host.doctor.service import under

    if config is None:
        return [warn("rehearsal", "nothing was rehearsed.", "Correct the config first.")]
    interrupt_on_any_signal()
    tell(forecast(config))
    findings = anyio.run(rehearse, config, lambda what: tell(f"rehearsing {what} ..."))
    return list(under(service, findings)) if service else findings
