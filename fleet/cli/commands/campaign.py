"""`campaign add`, `campaign list`, `campaign status`, `campaign resume` and `campaign cancel`"""

from typing import BinaryIO

import click

from fleet.cli.commands.task import read_body, task_json
from fleet.cli.options import config_options, json_option
from fleet.cli.outline import say_section
from fleet.cli.output import say, say_json, say_table, warn
from fleet.cli.view import complete_names
from fleet.model.campaigns import Campaign, resume_command, select_repos
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.schedules import wall_clock
from fleet.model.tasks import Gate
from fleet.model.text import count
from fleet.model.units import show_time
from fleet.operations.new_tasks import refuse_if_history_is_lost
from fleet.policy.holds import describe
from fleet.reporting.formats.campaign import campaign_section, states_in_words
from fleet.reporting.formats.report_json import campaign_json, cost_json
from fleet.reporting.formats.wording import cost_in_words
from fleet.reporting.report import CampaignReport, build_campaign_report
from fleet.reporting.task_report import TaskReport
from fleet.reporting.view import open_view

_name_argument = click.argument("name", metavar="CAMPAIGN", shell_complete=complete_names)


@click.group()
def campaign() -> None:
    """Give one instruction to many repos, and follow the result."""


@campaign.command()
@click.argument("name")
@click.argument("title")
@click.option("--body-file", type=click.File("rb"), help="A file with the full instruction, or - for stdin.")
@click.option(
    "--repo",
    "globs",
    metavar="GLOB",
    multiple=True,
    help="Only the repos that match. Can be repeated.  [default: every repo with `worker: builtin`]",
)
@click.option("--profile", metavar="PROFILE", help="The profile for all its tasks. It may be a `command` profile.")
@click.option(
    "--canary",
    metavar="N",
    type=click.IntRange(1, 10**6),
    help="Start only N repos. The rest wait for `campaign resume`.",
)
@json_option
@config_options
def add(
    sources: Sources,
    name: str,
    title: str,
    body_file: BinaryIO | None,
    globs: tuple[str, ...],
    profile: str | None,
    canary: int | None,
    as_json: bool,
) -> None:
    """Add one task to each repo, and print their names. Repeating it adds only the repos that are new."""
    from fleet.supervisor.campaigns import add_campaign

    body = read_body(body_file) if body_file else ""
    if body_file and not body.strip():  # As a failed pipe leaves it. Every repo would pay to work from the title.
        raise UsageError("--body-file is empty. Write the instruction there, or leave the option out.")
    with open_view(sources, write=True) as view:
        warn(*(f"warning: {problem}" for problem in view.loaded.problems))
        repos = select_repos(view.config.repos.values(), globs)
        refuse_if_history_is_lost(view)
        wanted = Campaign(name, title, body, profile, canary, view.store.now())
        added = add_campaign(view.store, view.config, wanted, repos)
    if as_json:
        say_json(name=name, tasks=[task_json(task, task.visible_state, task.gate_reason) for task in added])
        return
    say(*(task.name for task in added))
    known = f" It already had {len(repos) - len(added)} of the chosen repos." * (len(added) < len(repos))
    warn(f"Added {count(len(added), 'task')} to the campaign {name}.{known}")
    if waiting := sum(task.gate is Gate.CANARY for task in added):
        warn(f"{waiting} of them will wait until you run `{resume_command(name)}`.")
    elif canary and len(added) > canary:
        warn(f"None of them waits, because this campaign was already resumed after its first {canary}.")


@campaign.command("list")
@json_option
@config_options
def list_campaigns(sources: Sources, as_json: bool) -> None:
    """List the campaigns, and when each schedule is next due."""
    with open_view(sources) as view:
        fleet_status, schedules, now = view.status(), view.config.schedules, view.store.now()
        reports = [build_campaign_report(view.store, fleet_status, each) for each in view.store.campaigns.all()]
    if as_json:
        due = [{"name": each.name, "cron": each.cron, "next_at": show_time(each.next_due(now))} for each in schedules]
        say_json(campaigns=[campaign_json(report) for report in reports], schedules=due)
        return
    if reports:
        rows = list(map(_list_cells, reports))
        say_table(["Campaign", "State", "Repos", "Cost", "Tasks", "Title"], rows, wrap=3)
    elif not schedules:
        warn("No campaigns. Add one with `autospec-fleet campaign add NAME TITLE`.")
    for schedule in schedules:
        if moment := schedule.next_due(now):
            say(f"The schedule {schedule.name} is next due at {wall_clock(moment):%H:%M on %a %d %b %Y}.")


@campaign.command()
@_name_argument
@json_option
@config_options
def status(sources: Sources, name: str, as_json: bool) -> None:
    """Show each repo's state, outcome, pull request and cost."""
    with open_view(sources) as view:
        report = build_campaign_report(view.store, view.status(), view.campaign(name))
        now = view.store.now()
    if as_json:
        say_json(**campaign_json(report), tasks=[_row_json(row, now) for row in report.tasks])
    else:
        say_section(campaign_section(report))


@campaign.command()
@_name_argument
@json_option
@config_options
def resume(sources: Sources, name: str, as_json: bool) -> None:
    """Start the repos that `campaign add --canary` kept waiting."""
    from fleet.operations import campaigns

    released, lines = campaigns.resume(sources, name)
    if as_json:
        say_json(name=name, resumed=released)
    else:
        say(*lines)


@campaign.command()
@_name_argument
@json_option
@config_options
def cancel(sources: Sources, name: str, as_json: bool) -> None:
    """Cancel every task that has not ended. Live runs are ended, and pull requests stay open."""
    from fleet.operations import campaigns

    cancelled, lines = campaigns.cancel(sources, name)
    if as_json:
        published = campaigns.left_open(cancelled)
        left = [{"task": task.name, "branch": task.branch, "pull_request": task.pull_url} for task in published]
        say_json(name=name, cancelled=[task.name for task in cancelled], left_open=left)
    else:
        say(*lines)


def _list_cells(report: CampaignReport) -> list[object]:
    cost = cost_in_words(report.cost) if report.cost.runs else None
    return [report.campaign.name, report.state, len(report.tasks), cost, states_in_words(report), report.campaign.title]


def _row_json(row: TaskReport, now: float) -> dict[str, object]:
    return task_json(row.task, row.state, describe(row.why, now)) | {
        "repo": row.task.repo,
        "outcome": row.run and row.run.outcome,
        "branch": row.task.branch,
        "cost": cost_json(row.cost),
    }
