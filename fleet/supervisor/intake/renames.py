"""Moving a renamed repo's tasks and runs to its new name, once the config has that name."""

import logging
from collections.abc import Mapping
from pathlib import Path

from fleet.model.address import parse_address
from fleet.model.config import Config
from fleet.model.queues import Queue
from fleet.model.settings import TrackerKind
from fleet.store.store import Store
from fleet.trackers.protocols import (
    TRANSIENT_FAULTS,
    QueueVersion,
    RemoteIssueSource,
    RenamedError,
    TrackerError,
)

log = logging.getLogger(__name__)


async def follow_renames(
    store: Store,
    source: RemoteIssueSource,
    config: Config,
    versions: Mapping[str, QueueVersion | TrackerError],
    last: Mapping[str, Queue],
) -> dict[str, TrackerError]:
    """Before a repo's first read, ask the forge whether a repo that has left the config is the same one.

    Returns an error for each repo that must not be read yet, because the forge could not say. Reading it would make a
    second task of each issue.
    """
    unread = {
        name.casefold(): name
        for name, version in versions.items()
        if isinstance(version, QueueVersion)
        and not (name in last and last[name].read_at)
        and not any(task.has_issue for task in store.tasks.of(name))
    }
    if not unread:
        return {}
    repo = config.repos[next(iter(unread.values()))]
    # A name with "@" is the archive of an earlier tracker.
    left = {task.repo for task in store.tasks.open() if task.is_on_tracker(repo.tracker) and "@" not in task.repo}
    left -= config.repos.keys()
    # A name on GitLab lacks the groups above its own.
    urls = store.repo_urls.all() if repo.tracker is TrackerKind.GITLAB else {}
    names = {parse_address(urls[name], Path()).path if name in urls else name: name for name in sorted(left)}
    answers = await source.queue_versions(dict.fromkeys(names, (repo.label,))) if left else {}
    for path, answer in answers.items():
        if isinstance(answer, RenamedError) and (new := unread.pop(answer.new_name.casefold(), None)):
            store.tasks.rename_repo(old := names[path], new)
            log.info("%s: took over the tasks of %s, its earlier name", new, old, extra={"repo": new})
    for answer in answers.values():
        if isinstance(answer, TrackerError) and answer.fault in TRANSIENT_FAULTS:
            return dict.fromkeys(unread.values(), answer)
    return {}
