"""Finding the branch that a pull request goes into, which may have been renamed since its run began."""

from dataclasses import replace

from fleet.model.config import Config
from fleet.model.runs import Assignment
from fleet.trackers.protocols import TrackerError, TrackerFault
from fleet.trackers.remotes import remote_of


async def with_present_base(work: Assignment, config: Config) -> Assignment:
    """Return the assignment with its own base branch or, if that is gone, with the one that a new run would take."""
    if not work.repo.has_forge:
        return work
    heads = await remote_of(config, work.repo).heads(work.repo.checkout)
    for branch in (work.base_branch, config.repos.get(work.repo.name, work.repo).branch or heads.default):
        if branch in heads.tips:
            return replace(work, base_branch=branch)
    message = f'its base branch "{work.base_branch}" is gone. If it was renamed, set `branch` to the new name.'
    raise TrackerError(TrackerFault.NOT_FOUND, message)
