"""What other work means for a task: a person who is already on its issue, and a dependency that we have delivered."""

from collections.abc import Sequence
from dataclasses import replace

from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import Gate, Task, TaskState, as_reference
from fleet.model.units import DAY
from fleet.store.store import Store
from fleet.supervisor.intake.subtasks import is_as_approved
from fleet.trackers.protocols import CodeHost, Issue, IssueSource, People, Pull

OUTSIDER_PULL_LIMIT = 7 * DAY
"""How long outsiders' pull requests can hold a task back.

It counts from when the task was first seen, since a limit for each pull request could be renewed by opening another.
"""


class OtherWork:
    """Caches its answers, so use it for one reading of one repo. Pass the open `pulls` if they were just read."""

    def __init__(
        self, store: Store, source: IssueSource, host: CodeHost, repo: Repo, pulls: Sequence[Pull] | None = None
    ) -> None:
        self._store = store
        self._source = source
        self._host = host
        self._repo = repo
        self._pulls = pulls
        self._may_triage: dict[str, bool] = {}
        self.behind_pulls: set[str] = set()
        """The tasks that wait for a pull request. An edit of its text may not show in the queue's version."""

    def was_delivered(self, name: str) -> bool:
        """Return whether our pull request for the issue `owner/name#7` was merged, or its subtasks have all ended.

        Neither need have closed it.
        """
        repo, _, key = name.partition("#")
        if not ((task := self._store.tasks.find(repo, key)) and task.has_issue):
            return False
        return task.is_done_by_subtasks or task.is_merged

    def is_approved_subtask(self, issue: Issue) -> bool:
        """Return whether the approval of another task's list covers the issue, whatever access our own login has."""
        return is_as_approved(self._store, self._repo.name, issue)

    async def with_gate(self, task: Task, issue: Issue | None) -> Task:
        """Return the task, gated if a person covers its issue and we have no pull request for it."""
        is_unpublished = task.state in (TaskState.READY, TaskState.PUBLISHING)
        if task.gate or not (issue and is_unpublished and task.has_issue) or task.round or task.has_current_pull:
            return task
        # The suite chooses its own issues. And work that is handed in may come from the very person who has the issue.
        if self._repo.worker is WorkerKind.AUTOSPEC_RUN or self._is_handed_in(task):
            return task
        if self._pulls is None:
            self._pulls = await self._host.open_pulls(self._repo.name) or ()
        if any(pull.branch == task.branch_in(self._repo) for pull in self._pulls):
            return task
        reason = await self._assignment(issue) or await self._pull_request(task, self._pulls)
        return replace(task, gate=Gate.COVERED, gate_reason=reason) if reason else task

    def _is_handed_in(self, task: Task) -> bool:
        run = self._store.runs.get(task.run_id) if task.state is TaskState.PUBLISHING else None
        return task.hints.handed_in is not None or (run is not None and not run.has_agent)

    async def _assignment(self, issue: Issue) -> str | None:
        people = [login for login in issue.assignees or () if await _is_another(self._source, login)]
        return f"it is assigned to {', '.join(people)}." if people else None

    async def _pull_request(self, task: Task, pulls: Sequence[Pull]) -> str | None:
        if not (people := self._host.threads):
            return None
        names, reason = {as_reference(task.key), task.name.casefold()}, None
        for pull in pulls:
            is_ours = (pull.branch or "").startswith(self._repo.task_branch(""))
            if is_ours or names.isdisjoint(pull.closes) or not (pull.author and await _is_another(people, pull.author)):
                continue
            says = f"{pull.url}, by {pull.author}, is open and says that it fixes the issue."
            if pull.author not in self._may_triage:
                self._may_triage[pull.author] = await people.may_triage(self._repo.name, pull.author)
            if self._may_triage[pull.author]:
                reason = says
                break
            added_at = self._store.tasks.added_at(task)
            if added_at is None or self._store.now() < added_at + OUTSIDER_PULL_LIMIT:
                reason = (
                    f"{says} Its author has no triage access, so the fleet waits for it only in the task's first week."
                )
        if reason:
            self.behind_pulls.add(task.name)
        return reason


async def _is_another(people: People, login: str) -> bool:
    return login.casefold() != (await people.login()).casefold()
