"""`runs`"""

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.output import say_json, say_table, warn
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.runs import Run
from fleet.model.units import show_duration
from fleet.observe.runs import with_latest_result
from fleet.reporting.formats.run_json import run_json
from fleet.reporting.view import open_view


@click.command()
@click.option("--repo", metavar="REPO", shell_complete=complete_names, help="List only this repo's runs.")
@json_option
@config_options
def runs(sources: Sources, repo: str | None, as_json: bool) -> None:
    """List the runs, oldest first."""
    with open_view(sources) as view:
        recorded = view.store.runs.history(view.repo_name(repo) if repo else None)
        now = view.store.now()
    history = [with_latest_result(run, view.state) for run in recorded]
    if as_json:
        say_json(runs=[run_json(run) for run in history])
    elif history:
        say_table(["Run", "Task", "Profile", "Outcome", "Took", "Cost", "Work"], [_row(run, now) for run in history])
    else:
        warn("No runs yet.")


def _row(run: Run, now: float) -> list[object]:
    took = show_duration((run.ended_at or now) - run.started_at)
    profile = f"{run.profile} (for {run.fallback_from})" if run.fallback_from else run.profile
    cost = None if run.usage.cost_usd is None else f"${run.usage.cost_usd:.2f}"
    return [run.id, run.subject, profile, run.outcome or "running", took, cost, run.branch or run.rescue_ref]
