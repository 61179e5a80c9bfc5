"""`status`"""

import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

import click

from fleet.cli.options import config_options, json_option, queue_bin_option
from fleet.cli.output import say, say_json, say_table
from fleet.cli.status_text import COLOURS, HEADINGS, cells_of, details, line_of, summary, warnings
from fleet.cli.view import read_queues, safe_to_read
from fleet.model.config import Overrides, Sources
from fleet.reporting.formats.status_json import status_json
from fleet.reporting.status import Status, is_left_behind
from fleet.reporting.view import open_view

_BETWEEN_FRAMES = 1.0


@click.command()
@click.option("--watch", is_flag=True, help="Refresh the view every second, until Ctrl-C.")
@click.option(
    "--refresh", is_flag=True, help="Read the queues from the trackers now, instead of showing the last reading."
)
@queue_bin_option
@json_option
@config_options
def status(sources: Sources, watch: bool, refresh: bool, queue_bin: str | None, as_json: bool) -> None:
    """Show queues, workers, failures and holds. It needs no supervisor."""
    sources = replace(sources, overrides=Overrides(queue_bin=queue_bin))
    with ExitStack() as stack:
        view = stack.enter_context(open_view(sources))
        cached = {} if refresh or queue_bin else view.store.queues.all()
        unread = [repo for repo in safe_to_read(sources, view.config) if repo.name not in cached]
        # Reading a queue adds its tasks, and `store copy` would then refuse the database.
        if unread and not is_left_behind(view.store, view.state, view.config):
            view = stack.enter_context(open_view(sources, write=True))
            read_queues(view.store, view.config, unread)
        report = view.status()
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(sources, as_json=as_json)
    else:
        _say(report, as_json=as_json)


def _watch(sources: Sources, *, as_json: bool) -> None:
    def read() -> Status:
        with open_view(sources) as view:
            return view.status()

    if sys.stdout.isatty() and not as_json:
        from fleet.cli.watch import watch

        watch(read, _BETWEEN_FRAMES)
    while True:
        _say(read(), as_json=as_json)
        time.sleep(_BETWEEN_FRAMES)


def _say(status: Status, *, as_json: bool) -> None:
    if as_json:
        say_json(**status_json(status))
        return
    rows = status.repos()
    say(*summary(status), *warnings(status))
    if sys.stdout.isatty():
        say("")
        say_table(HEADINGS, [cells_of(row, status.now) for row in rows], [COLOURS.get(row.state) for row in rows])
        say("")
    else:
        say(*(line_of(row, status.now) for row in rows))
    say(*details(status))
