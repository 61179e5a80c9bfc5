"""`report`"""

import os

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.outline import say_outline
from fleet.cli.output import say, say_json, warn
from fleet.model.config import Config, Sources
from fleet.model.errors import FleetError, UsageError
from fleet.model.text import count
from fleet.model.units import parse_duration
from fleet.reporting.formats.outline import as_markdown
from fleet.reporting.formats.report_json import report_json
from fleet.reporting.formats.report_outline import digest_of, outline_of
from fleet.reporting.notifications import sender
from fleet.reporting.report import Report, build_report
from fleet.reporting.task_report import Group
from fleet.reporting.view import open_view


def _period(_: click.Context, __: click.Parameter, text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError:
        seconds = 0
    if not seconds:
        raise click.BadParameter(f'"{text}" is not a length of time. Write it like 90m, 12h or 7d.')
    return seconds


@click.command()
@click.option(
    "--since",
    "period",
    metavar="DURATION",
    default="12h",
    show_default=True,
    callback=_period,
    help="How far back the report goes.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@click.option(
    "--notify", is_flag=True, help="Also send a summary as a notification. This needs `notify_env` in the node file."
)
@json_option
@config_options
def report(sources: Sources, period: float, markdown: bool, notify: bool, as_json: bool) -> None:
    """Summarise recent tasks, test results, spending and downtime."""
    if markdown and as_json:
        raise UsageError("--markdown and --json cannot be used together. Choose one.")
    with open_view(sources) as view:
        urls = _urls(view.config, sources) if notify else None
        status = view.status()
        summary = build_report(view.store, status, max(status.now - period, 0))
        if as_json:
            say_json(**report_json(summary, view.store, status))
    if markdown:
        for line in as_markdown(outline_of(summary)):
            say(line)
    elif not as_json:
        say_outline(outline_of(summary))
    if urls:
        _send(urls, summary, status.config.node_id)


def _urls(config: Config, sources: Sources) -> str:
    if not config.notify_env:
        raise UsageError(
            f"--notify: {sources.node_file} has no notify_env. "
            "Set it to the name of a variable that holds Apprise URLs."
        )
    urls = os.environ.get(config.notify_env, "")
    if obstacle := sender.obstacle(config.notify_env, urls):
        raise UsageError(f"--notify: {obstacle}")
    return urls


def _send(urls: str, summary: Report, node: str) -> None:
    is_warning = bool(summary.concerns or summary.of(Group.NEEDS_YOU))
    title = f"autospec-fleet on {node}: {outline_of(summary).title}"
    result = sender.send(urls, sender.Notification(title, tuple(digest_of(summary)), is_warning))
    if result.delivered:
        warn(f"Sent to {count(result.delivered, 'service')}.")
    if result.error:
        raise FleetError(f"--notify: {result.error}")
