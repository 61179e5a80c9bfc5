"""`diff`"""

import codecs
import io
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.output import SCHEMA, say_json
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.errors import FleetError, UsageError
from fleet.model.runs import Run
from fleet.model.tasks import TaskState
from fleet.model.text import printable_code
from fleet.observe.runs import with_latest_result
from fleet.reporting.changes import locate_change
from fleet.reporting.view import View, open_view
from fleet.workspace.patch import diffstat, line_counts, patch

_CHUNK = 2**16
_WIDTH_IN_A_PIPE = 120
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@click.argument("name", metavar="TASK|RUN", shell_complete=complete_names)
@click.option("--stat", is_flag=True, help="Print only the files and their line counts.")
@json_option
@config_options
def diff(sources: Sources, name: str, stat: bool, as_json: bool) -> None:
    """Print a change, published or only saved. In a pipe it is a patch that `git apply` takes."""
    with open_view(sources) as view:
        run = _find(view, name)
        change = locate_change(view, run)
    if as_json:
        _say_as_json(run, *change, with_patch=not stat)
        return
    is_terminal = sys.stdout.isatty()
    width = shutil.get_terminal_size().columns if is_terminal else _WIDTH_IN_A_PIPE
    with diffstat(*change, width) if stat else patch(*change, with_binary=not is_terminal) as output:
        if is_terminal:
            _show(output)
        else:
            shutil.copyfileobj(output, sys.stdout.buffer, _CHUNK)
            sys.stdout.buffer.flush()


def _find(view: View, name: str) -> Run:
    """Find a run by its id. For a task, prefer the run that is published, then its current one, then the latest."""
    if run := view.store.runs.get(name):
        return with_latest_result(run, view.state)
    if not view.means_a_task(name):
        raise UsageError(
            f'"{name}" is neither a run nor a task. Give an id from `autospec-fleet runs`, or a task like owner/name#7.'
        )
    task = view.task(name)
    runs = [with_latest_result(run, view.state) for run in view.store.runs.of_task(task) if run.kind.makes_changes]
    if not runs:
        raise FleetError(f"{task.name} has had no run yet, so it has no change. `autospec-fleet status` says why.")
    # After a round that pushed nothing, a published task's latest run is not the one that its branch shows.
    head = task.change.head if task.change and task.state in (TaskState.PUBLISHED, TaskState.DONE) else None
    return max(reversed(runs), key=lambda run: (bool(run.commit_id), run.commit_id == head, run.id == task.run_id))


def _show(output: io.BufferedReader) -> None:
    colours = {} if os.environ.get("NO_COLOR") else _COLOURS
    encoding, colour, starts_line = sys.stdout.encoding or "ascii", None, True
    for text in _decoded(output):
        colour = colours.get(text[:1]) if starts_line else colour
        starts_line = text.endswith("\n")
        safe = printable_code(text.removesuffix("\n")).encode(encoding, "replace").decode(encoding)
        click.echo(click.style(safe, fg=colour) if colour else safe, nl=starts_line)


def _say_as_json(run: Run, checkout: Path, base: str, commit: str, *, with_patch: bool) -> None:
    changes = [{"path": f.path, "added": f.added, "removed": f.removed} for f in line_counts(checkout, base, commit)]
    document = {"run": run.id, "task": run.task, "base_commit": base, "commit": commit, "changes": changes}
    if not with_patch:
        say_json(**document, patch=None)
        return
    # The last string is written a piece at a time, since a patch may be larger than memory.
    sys.stdout.write(json.dumps({"schema": SCHEMA, **document, "patch": ""}).removesuffix('"}'))
    with patch(checkout, base, commit, with_binary=True) as output:
        sys.stdout.writelines(json.dumps(text)[1:-1] for text in _decoded(output))
    click.echo('"}')


def _decoded(output: io.BufferedReader) -> Iterator[str]:
    """The output's lines. A very long one comes in pieces."""
    return codecs.iterdecode(iter(lambda: output.readline(_CHUNK), b""), "utf-8", "replace")
