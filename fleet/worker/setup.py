"""Setting a fresh clone up, for the agent or for a check."""

from collections.abc import Callable

from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Step
from fleet.model.sandbox import Access
from fleet.worker.commands import Commands, End, Exit
from fleet.workspace.clones.clone import Clone


def set_up(
    assignment: Assignment,
    folder: RunFolder,
    commands: Commands,
    step: Step,
    clone: Clone,
    *,
    is_trusted: bool,
    recreate: Callable[[], None],
) -> Exit:
    """Run `setup` in a fresh clone, or restore what it made in an earlier one. `recreate` makes the clone afresh."""
    repo = assignment.repo
    if not repo.setup:
        return Exit(End.EXITED, 0)
    if repo.setup_inputs and assignment.max_setup_cache:
        from fleet.worker.cached_setup import CachedSetup  # Here, so that a worker without the cache stays small.

        cached = CachedSetup(assignment, folder, commands, step, clone, is_trusted=is_trusted, recreate=recreate)
        if ended := cached.attempt():
            return ended
    return commands.run(step, repo.setup, clone.path, access=Access(is_trusted=is_trusted))
