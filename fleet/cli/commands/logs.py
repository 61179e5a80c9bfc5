"""`logs`"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import click

from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.errors import FleetError, UsageError
from fleet.model.runs import Run, Step
from fleet.model.text import printable
from fleet.observe.runs import with_latest_result
from fleet.reporting.runlog import RunLog
from fleet.reporting.view import View, open_view

T = TypeVar("T")


@click.command()
@click.argument("name", metavar="RUN|TASK|REPO", shell_complete=complete_names)
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@click.option("--raw", is_flag=True, help="Print the agent's unformatted output instead of a transcript.")
@config_options
def logs(sources: Sources, name: str, follow: bool, raw: bool) -> None:
    """Print a run's output. Given a task or a repo, print that of its latest run."""
    with open_view(sources) as view:
        run = _find(view, name)
    if problem := view.why_no_logs(run):
        raise FleetError(problem)
    log = RunLog(view.state.run(run.id))
    if raw:
        for step, line in _all(log.raw, log, follow=follow):
            if step == Step.AGENT:  # Byte for byte in a pipe, but never so to a terminal.
                click.echo(printable(line.decode(errors="replace")) if sys.stdout.isatty() else line, nl=False)
        return
    say(f"== run {run.id}: {run.subject}, profile {run.profile}")
    current = None
    for step, text in _all(log.readable, log, follow=follow):
        if step != current:
            say(f"== {step}")
            current = step
        say(text)
    run = with_latest_result(run, view.state)
    say(f"== {run.outcome}: {run.detail}" if run.outcome else "== still running")


def _find(view: View, name: str) -> Run:
    if run := view.store.runs.get(name):
        return run
    if view.means_a_task(name):
        history = view.store.runs.of_task(view.task(name))
    else:
        try:
            history = view.store.runs.history(view.repo_name(name))
        except UsageError as error:
            raise UsageError(f"{error} It is not a run's id either; `autospec-fleet runs` lists those.") from None
    if not history:
        raise FleetError(f"{name} has had no run yet. `autospec-fleet status` says why.")
    return history[-1]


def _all(read: Callable[[], Iterator[T]], log: RunLog, *, follow: bool) -> Iterator[T]:
    yield from read()
    while follow and log.is_growing:
        time.sleep(0.2)
        yield from read()
