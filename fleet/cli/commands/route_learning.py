"""`route correct`, `route stats` and `route train`"""

import re
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from typing import Any, BinaryIO

import click

from fleet.cli.issue_file import read_issues
from fleet.cli.options import config_options, json_option
from fleet.cli.output import say, say_json, say_table, warn
from fleet.cli.view import complete_names, open_routing
from fleet.model import codec
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.routes import Kind
from fleet.model.routing import FIELDS, TaskText, allowed
from fleet.model.text import count, suggest
from fleet.policy import transitions
from fleet.reporting.view import open_view
from fleet.routing.corrections import correction_of
from fleet.routing.stats import GROUPS, Tally, tallies
from fleet.supervisor.intake.routers import RouterCache


def _field_options(command: Callable[..., None]) -> Callable[..., None]:
    def check(_: click.Context, option: click.Parameter, text: str | None) -> StrEnum | None:
        name = option.name or ""
        if text is not None and not allowed(name, text):
            raise click.BadParameter(f'"{text}" is not one of the choices. {suggest(text, FIELDS[name])}')
        return allowed(name, text)

    for name in reversed(FIELDS):
        command = click.option(
            f"--{name}", metavar="NAME", callback=check, help=f"The {name} that it should have had."
        )(command)
    return command


@click.command()
@click.argument("subject", metavar="TASK|TEXT", shell_complete=complete_names)
@_field_options
@click.option(
    "--forget", is_flag=True, help="Delete the corrections made for this task, or for titles with these words."
)
@config_options
def correct(sources: Sources, subject: str, forget: bool, **fields: Any) -> None:
    """Correct a route. The correction applies to that task's next run, and to similar tasks."""
    right = {name: value for name, value in fields.items() if value}
    is_task = re.fullmatch(r"\S+#[0-9]+", subject.strip()) is not None
    if forget and right:
        raise UsageError("--forget deletes corrections, so it cannot be used with a new one. Run the two separately.")
    if forget:
        say(f"Dropped {count(_forget_corrections(sources, subject, is_task=is_task), 'correction')}.")
        return
    if not right:
        raise UsageError(f"no correction was given. Add one of {', '.join(f'--{name}' for name in FIELDS)}.")
    if is_task:
        subject = _correct_task(sources, subject, right)
    else:
        _correct_text(sources, subject, right)
    say(f"Recorded for {subject[:80]}: {', '.join(f'{name} {value}' for name, value in right.items())}.")


def _forget_corrections(sources: Sources, subject: str, *, is_task: bool) -> int:
    if is_task:
        with open_view(sources, write=True) as view:
            return view.store.learning.forget_corrections(view.task(subject).name, frozenset())
    words = correction_of(subject, None, "", "", 0, task=None).words
    with open_routing(sources, write=True) as (_, store):
        return store.learning.forget_corrections(None, words) if words else 0


def _correct_task(sources: Sources, subject: str, right: dict[str, str]) -> str:
    with open_view(sources, write=True) as view, view.store.transaction():
        task = view.task(subject)
        for name, value in right.items():
            view.store.learning.correct(
                correction_of(task.title, task.route, name, value, view.store.now(), task=task.name)
            )
        if route := task.route:
            if route.question and route.question.about in right:
                view.store.tasks.advance(task, transitions.answered(task, None))
            for name in right:
                if (source := route.sources.get(name)) and source.outranks_a_correction:
                    warn(f"warning: its {name} stays {getattr(route, name)} while {route.reasons[name]}.")
    return task.name


def _correct_text(sources: Sources, text: str, right: dict[str, str]) -> None:
    title, _, body = text.strip().partition("\n")
    with open_routing(sources, write=True) as (routing, store), store.transaction():
        route = RouterCache(store, store.now).router(routing).route(TaskText(title, body))
        for name, value in right.items():
            correction = correction_of(title, route, name, value, store.now(), task=None)
            if not correction.words:
                raise UsageError(f'"{title}" has no word that another task could be matched by. Give a longer text.')
            store.learning.correct(correction)


@click.command()
@json_option
@config_options
def stats(sources: Sources, as_json: bool) -> None:
    """Show outcomes and costs by workflow, role, tier and profile."""
    with open_routing(sources) as (_, store):
        runs, corrections = store.runs.history(), store.learning.corrections()
    groups = {group: tallies(runs, group) for group in GROUPS}
    by_hand = sum(correction.by_hand for correction in corrections)
    if as_json:
        rows = {f"{group}s": list(map(asdict, found)) for group, found in groups.items()}
        say_json(**rows, corrections=by_hand, misclassifications=len(corrections) - by_hand)
        return
    if table := [_row(group, tally) for group, found in groups.items() for tally in found]:
        say_table(["By", "Name", "Runs", "Verified", "Failed", "Merged", "Cost"], table)
    else:
        warn("No routed run has ended yet.")
    warn(f"{count(by_hand, 'correction')}, {count(len(corrections) - by_hand, 'misclassification')}.")


def _row(group: str, tally: Tally) -> list[object]:
    unknown = f" + {tally.runs_of_unknown_cost} unknown" if tally.runs_of_unknown_cost else ""
    cost = "unknown" if tally.cost_usd is None else f"${tally.cost_usd:.2f}{unknown}"
    return [group, tally.name, tally.runs, tally.verified, tally.failed, tally.merged, cost]


@click.command()
@click.option(
    "--from",
    "file",
    type=click.File("rb"),
    help="Train on this JSON Lines file of title, body and type instead, or - for stdin.",
)
@click.option(
    "--most",
    type=click.IntRange(min=1),
    default=1000,
    show_default=True,
    help="The most issues to read from each repo.",
)
@click.option("--forget", is_flag=True, help="Drop the trained model, and go back to the rules.")
@json_option
@config_options
def train(sources: Sources, file: BinaryIO | None, most: int, forget: bool, as_json: bool) -> None:
    """Learn to tell an issue's `kind` from your labelled issues. The model is used only if it beats the rules."""
    from fleet.routing import training

    if forget:
        _forget(sources, as_json=as_json)
        return
    issues = read_issues(file, with_kind=True) if file else _from_trackers(sources, most)
    done = training.train(
        training.Example(task_text.title, task_text.body, kind, task_text.repo) for task_text, kind in issues if kind
    )
    if done.is_better:
        with open_routing(sources, write=True) as (_, store):
            store.learning.adopt(codec.dumps(done.model), store.now())
    if as_json:
        figures = {name: getattr(done, name) for name in ("examples", "held_out", "model_f1", "rules_f1")}
        say_json(adopted=done.is_better, **figures)
        return
    say(
        f"Of {done.examples} labelled issues, {done.held_out} were held out for testing.",
        f"Macro-F1 on those: {done.model_f1:.3f} for the model, {done.rules_f1:.3f} for the rules.",
        "The model is adopted." if done.is_better else "The model is not adopted, and nothing was changed.",
    )


def _from_trackers(sources: Sources, most: int) -> list[tuple[TaskText, Kind | None]]:
    import anyio

    from fleet.supervisor.intake.past import past_issues

    with open_view(sources) as view:
        return anyio.run(past_issues, view.store, view.config, most, warn)


def _forget(sources: Sources, *, as_json: bool) -> None:
    with open_routing(sources, write=True) as (_, store):
        had_one = store.learning.forget_model()
    if as_json:
        say_json(adopted=False, forgotten=had_one)
    else:
        say("The model is dropped; the rules decide again." if had_one else "There is no trained model.")
