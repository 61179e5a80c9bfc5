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
    """The newest issues of each repo, with the kind that their labels name. An unreadable repo is left out."""
    texts: list[TaskText] = []
    async with Connections(store, time.time) as connections:
        for repo in (repo for repo in config.repos.values() if repo.enabled):
            try:
                async with connections.visit(config, repo) as (source, _):
                    issues = await source.past_issues(repo.name, most)
                texts += [TaskText(issue.title, issue.body, issue.labels, repo.name) for issue in issues]
            except TrackerError as error:
                warn(f"warning: {repo.name} is left out: {error}")
    return [(text, found[0] if (found := kind_of_labels(text.labels)) else None) for text in texts]
