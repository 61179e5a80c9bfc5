"""Finding a run's change, or saying why it cannot be shown."""

from pathlib import Path

from fleet.model.errors import FleetError
from fleet.model.runs import Run
from fleet.observe.runs import current_assignment
from fleet.reporting.view import View
from fleet.workspace.repository import Repository


def locate_change(view: View, run: Run) -> tuple[Path, str, str]:
    """The checkout that has the run's change, its base and its commit."""
    which = f"run {run.id} of {run.subject}"
    if not run.commit_id:
        if run.outcome is None:
            raise FleetError(f"{which} is still running, and has no change until it ends.")
        raise FleetError(f"{which} made no change: it ended as {run.outcome}.")
    work = current_assignment(view.state.run(run.id), view.config)
    repo = work.repo if work else view.config.repos.get(run.repo)
    base = run.base_commit or (work.base if work else None)
    if repo and base and all(map(Repository(repo.checkout).resolve, (base, run.commit_id))):
        return repo.checkout, base, run.commit_id
    published = f" It was published as {run.pull_url or run.branch}." if run.branch else ""
    if not view.config.owns(run):
        there = f"Run `autospec-fleet diff {run.id}` there."
        raise FleetError(f"the work of {which} is on node {run.node}. {there}{published}")
    if not base:
        raise FleetError(f"the base of {which} is no longer on record. Its commit was {run.commit_id}.{published}")
    raise FleetError(f"the work of {which} is gone: commit {run.commit_id[:12]} is not in a checkout here.{published}")
