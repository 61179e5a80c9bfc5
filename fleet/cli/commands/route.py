"""`route TEXT` and `route --batch`"""

from typing import BinaryIO

import click

from fleet.cli.commands.route_learning import correct, stats, train
from fleet.cli.commands.task import read_body
from fleet.cli.issue_file import read_issues
from fleet.cli.options import config_options, json_option
from fleet.cli.output import say, say_json, warn
from fleet.cli.view import open_routing
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.routes import Confidence, Route, Workflow
from fleet.model.routing import FIELDS, TaskText
from fleet.model.tasks import Task
from fleet.reporting.formats.run_json import route_json
from fleet.routing.directives import label_warnings
from fleet.routing.doubt import numbered
from fleet.routing.workflow import MENU, asks_for_help
from fleet.supervisor.intake.routers import RouterCache

_SUMMARIES = {workflow: summary for group in MENU.values() for workflow, summary in group.items()}


class _TextFirst(click.Group):
    """Anything that is not a subcommand goes to `show`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_ours = not args or args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_ours else ["show", *args])


@click.group(cls=_TextFirst, subcommand_metavar="TEXT | --batch FILE | COMMAND ...")
def route() -> None:
    """Show or correct how a task would be worked on.

    `route TEXT` is short for `route show TEXT`, and `route help` lists the workflows.
    """


@route.command()
@click.argument("words", metavar="TEXT", nargs=-1)
@click.option("--batch", type=click.File("rb"), help="Route each issue in this JSON Lines file, or - for stdin.")
@click.option("--body-file", type=click.File("rb"), help="A file with the text below the title, or - for stdin.")
@click.option("--label", "labels", multiple=True, help="A label that the issue has. Can be repeated.")
@click.option(
    "--repo", metavar="REPO", default="", help="The repo that the issue belongs to. Only a trained model uses this."
)
@click.option(
    "--queued",
    is_flag=True,
    help="Route it as a queued task, which is expected to need code unless it clearly asks for something else.",
)
@json_option
@config_options
def show(
    sources: Sources,
    words: tuple[str, ...],
    batch: BinaryIO | None,
    body_file: BinaryIO | None,
    labels: tuple[str, ...],
    repo: str,
    queued: bool,
    as_json: bool,
) -> None:
    """Route a text, or a file of issues. It needs no fleet file, and records nothing."""
    text = " ".join(words).strip()
    if batch and (words or body_file or labels or repo):
        raise UsageError("--batch takes each issue's text, labels and repo from its line. Leave out the rest.")
    if not (batch or text or body_file):
        raise UsageError('there is nothing to route. Give a text, as in `route "Fix the totals"`, or --batch FILE.')
    title, _, body = text.partition("\n") if not text.startswith("```") else ("", "", text)
    body = "\n".join(filter(None, (body, read_body(body_file) if body_file else "")))
    task_texts = [task_text for task_text, _ in read_issues(batch)] if batch else [TaskText(title, body, labels, repo)]
    warn(*(f"warning: {problem}" for problem in label_warnings(labels)))
    with open_routing(sources) as (routing, store):
        router = RouterCache(store, store.now).router(routing)
    for task_text in task_texts:
        found = router.route(task_text, Task(task_text.repo, "0", task_text.title) if queued else None)
        wants_menu = asks_for_help(f"{task_text.title} {task_text.body}".strip())
        if batch or as_json:
            say_json(**route_json(found), menu=MENU if wants_menu or found.confidence is Confidence.LOW else None)
        elif wants_menu:
            _say_menu()
        else:
            _say_route(found)


def _say_route(route: Route) -> None:
    for name in FIELDS:
        say(f"{name:10} {getattr(route, name):16} {route.reasons[name]} ({route.sources[name]})")
    say(f"{'confidence':10} {route.confidence}")
    if route.steps:
        say(f"{'steps':10} {', then '.join(route.steps)}")
    if route.confidence is Confidence.LOW:
        say("", "No workflow stands out. A label such as workflow:debug chooses one of these.", "")
        _say_menu()
        return
    if route.candidates:
        say("", "The top two:", *map(_menu_line, route.candidates))
    if route.question:
        say("", f"In doubt: {route.question.text} {numbered(route.question)}")


def _say_menu() -> None:
    for heading, workflows in MENU.items():
        say(heading, *map(_menu_line, workflows))


def _menu_line(workflow: Workflow) -> str:
    return f"  {workflow:13} {_SUMMARIES[workflow]}"


for command in (correct, stats, train):
    route.add_command(command)
