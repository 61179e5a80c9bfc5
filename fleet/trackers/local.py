"""The tracker that needs no server: tasks are added to a list in the store, and work is pushed to plain git."""

from collections.abc import Collection, Iterable

from fleet.model.errors import UsageError
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import Task
from fleet.model.text import one_line
from fleet.store.store import Store
from fleet.trackers.protocols import Issue, IssueHistory, Proposal, Pull

MAX_TITLE = 256
MAX_BODY_BYTES = 1_000_000
_OPERATOR = "operator"


def checked_title(title: str) -> str:
    """The title as one line. Raises UsageError if it is empty or too long."""
    title = one_line(title)
    if not 0 < len(title) <= MAX_TITLE:
        raise UsageError(f"a title has 1 to {MAX_TITLE} characters, not {len(title)}. Put detail in --body-file.")
    return title


class LocalList:
    """The issue source for `task add` and campaigns, on any repo. Only the operator adds these tasks."""

    def __init__(self, store: Store) -> None:
        self._tasks = store.tasks
        self._repo_urls = store.repo_urls

    def add(
        self, repo: Repo, title: str, body: str, labels: Iterable[str], now: float, profile: str | None = None
    ) -> Task:
        if repo.has_forge and repo.worker is WorkerKind.AUTOSPEC_RUN:
            raise UsageError(
                f"/autospec-run takes the tasks of {repo.name} from {repo.tracker}, so file an issue there. "
                "To add tasks here instead, set `worker: builtin` on the repo."
            )
        title = checked_title(title)
        self.prepare([repo])
        labels = dict.fromkeys(filter(None, map(one_line, labels)))
        return self._tasks.add(repo.name, title, body, labels, now, repo.tracker, profile)

    def prepare(self, repos: Collection[Repo]) -> None:
        """Record whose names these are, and archive the tasks of earlier trackers.

        Call this before adding to the repos, or a new task would be archived along with the old ones.
        """
        self._repo_urls.record(repos)
        present = {repo.name: repo.tracker for repo in repos}
        for name, tracker in self._tasks.trackers():
            if present.get(name, tracker) != tracker and not self._tasks.archive_previous_tracker(name, present[name]):
                raise UsageError(f"{name} still has a live run from its earlier tracker. Wait for it, or cancel it.")

    async def issue(self, repo: str, key: str) -> Issue | None:
        task = self._tasks.find(repo, key)
        return self._as_issue(task) if task else None

    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        return [self._as_issue(task) for task in self._tasks.of(repo)[-most:]]

    async def history(self, repo: str, key: str) -> IssueHistory:
        return IssueHistory()

    async def blockers(self, repo: str, key: str) -> list[str]:
        return []

    async def may_triage(self, repo: str, login: str) -> bool:
        return login == _OPERATOR

    async def login(self) -> str:
        return _OPERATOR

    def _as_issue(self, task: Task) -> Issue:
        return Issue(task.key, task.title, self._tasks.body(task), task.labels, _OPERATOR, was_queued_by_hand=True)


class PlainGit:
    """The code host for a remote that has no pull requests. The pushed branch is all that it shows of a change."""

    threads = None

    async def open_pulls(self, repo: str) -> None:
        return None

    async def find_pull(self, repo: str, branch: str, *, issue: str | None = None) -> Pull | None:
        return None

    async def open_pull(self, repo: str, proposal: Proposal) -> Pull | None:
        return None

    async def update_pull(self, repo: str, number: int, proposal: Proposal, *, keeps_body: bool = False) -> None:
        return None

    async def label_pull(self, repo: str, number: int, label: str) -> None:
        return None

    async def ask_review(self, repo: str, number: int, reviewer: str) -> None:
        return None
