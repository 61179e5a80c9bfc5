"""The local tracker: tasks live in the store, and a pushed branch stands in for a pull request."""

from collections.abc import Iterable
from dataclasses import replace

from fleet.model.errors import UsageError
from fleet.model.settings import Repo, TrackerKind
from fleet.model.tasks import Task, TaskState
from fleet.model.text import one_line
from fleet.store.store import Store

MAX_TITLE = 256
MAX_BODY_BYTES = 1_000_000


def add(store: Store, repo: Repo, title: str, body: str, labels: Iterable[str], now: float) -> Task:
    if repo.tracker is not TrackerKind.LOCAL:
        raise UsageError(
            f"{repo.name} takes its tasks from {repo.tracker}, so file an issue there. "
            "To add tasks here instead, set `tracker: local` on the repo."
        )
    title = one_line(title)
    if not 0 < len(title) <= MAX_TITLE:
        raise UsageError(f"a title has 1 to {MAX_TITLE} characters, not {len(title)}. Put detail in --body-file.")
    if not store.tasks.archive_previous_tracker(repo.name, repo.tracker):
        raise UsageError(f"{repo.name} still has a live run from its earlier tracker. Wait for it, or cancel it.")
    return store.tasks.add(repo.name, title, body, dict.fromkeys(filter(None, map(one_line, labels))), now)


def cancel(store: Store, task: Task) -> None:
    if task.state is TaskState.DONE:
        raise UsageError(f"{task.name} is done, so there is nothing to cancel.")
    store.tasks.advance(task, replace(task, state=TaskState.CANCELLED, reason="cancelled by hand."))


def ending(task: Task, branches: frozenset[str], *, is_merged: bool) -> str | None:
    """How a published task ended, or None while its branch still awaits review."""
    if is_merged:
        return f"{task.branch} was merged."
    return None if task.branch in branches else f"{task.branch} was deleted."
