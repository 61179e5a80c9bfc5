"""The fleet's own past issues, to learn from."""

import time
from collections.abc import Callable

from fleet.model.config import Config
from fleet.model.routes import Kind
from fleet.model.routing import TaskText
from fleet.routing.kind import kind_of_labels
from fleet.store.store import Store
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import TrackerError


async def past_issues(
    store: Store, config: Config, most: int, warn: Callable[[str], None]
) -> list[tuple[TaskText, Kind | None]]:
    """Each with the kind that its labels name. It only reads, and a repo that cannot be read is left out."""
    briefs: list[TaskText] = []
    async with Connections(store, time.time) as forges:
        for repo in (repo for repo in config.repos.values() if repo.enabled):
            if not repo.api_url:
                tasks = store.tasks.of(repo.name)[-most:]
                briefs += [TaskText(task.title, store.tasks.body(task), task.labels, repo.name) for task in tasks]
                continue
            try:
                async with forges.server(config, repo) as (forge, _):
                    issues = await forge.past_issues(repo.name, most)
                briefs += [TaskText(issue.title, issue.body, issue.labels, repo.name) for issue in issues]
            except TrackerError as error:
                warn(f"warning: {repo.name} is left out: {error}")
    return [(brief, found[0] if (found := kind_of_labels(brief.labels)) else None) for brief in briefs]
