"""Reading new comments on tasks' issues and pull requests, so that each is obeyed once and acknowledged once."""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.settings import Repo
from fleet.model.tasks import Task
from fleet.store.conversations import PULL_PREFIX, Acknowledgement
from fleet.store.store import Store
from fleet.supervisor.conversation.approval import approvals_of, find_proposal, obey_approval
from fleet.supervisor.conversation.obey import obey
from fleet.supervisor.conversation.questions import replies_to_question
from fleet.supervisor.isolation import describe_item_error
from fleet.trackers.commands import Command, command_in
from fleet.trackers.connections import Connections
from fleet.trackers.labels import acknowledgement_marker
from fleet.trackers.protocols import SERVER_FAULTS, IssueComment, Threads, TrackerError, TrackerFault, is_server_failing

log = logging.getLogger(__name__)

_EDITED = "did nothing, because it cannot tell that only trusted people edited that comment. Write it in a new one."


class Listener:
    """Obeys and acknowledges comments. Only a supervisor has one, since `status` must never write to a forge."""

    def __init__(self, store: Store, state: StateFolder, connections: Connections) -> None:
        self._store = store
        self._state = state
        self._connections = connections
        self._faults: list[TrackerFault] = []

    async def poll(self, config: Config, repos: Sequence[Repo]) -> None:
        """Handle the changed threads of repos on one server. What fails is tried again at the next poll."""
        ours = {repo.name: repo for repo in repos if repo.has_server}
        if not ours:
            return
        conversations = self._store.conversations
        since = conversations.listening_since()
        self._faults = []
        for task_id, thread, version in conversations.unread():
            if not await self._attempt(config, ours, task_id, thread, partial(self._read, thread, version, since)):
                return
        for each in conversations.unposted():
            if not await self._attempt(config, ours, each.task_id, each.thread, partial(self._acknowledge, each)):
                return

    async def _attempt(
        self,
        config: Config,
        repos: dict[str, Repo],
        task_id: str,
        thread: str,
        work: Callable[[Threads, Repo, Task], Awaitable[None]],
    ) -> bool:
        """Do the work if the task is in one of the repos. Returns False if the server should be left alone for now."""
        task = self._store.tasks.get(task_id)
        if not task or not (repo := repos.get(task.repo)) or not task.is_on_tracker(repo.tracker):
            return True
        if thread == task.key and task.gate and task.is_from_former_source(repo):  # Its server may be out of reach.
            return True
        try:
            async with self._connections.turn(repo), self._server_of(thread, config, repo, task) as source:
                await work(source, repo, task)
        except Exception as error:  # Anyone can write a comment, and none may stop the other tasks.
            why = describe_item_error(error)
            log.warning("%s: its comments could not be handled: %s", task.name, why, extra={"event": "error"})
            if isinstance(error, TrackerError):
                self._faults.append(error.fault)
                return not is_server_failing(self._faults)
        return True

    @asynccontextmanager
    async def _server_of(self, thread: str, config: Config, repo: Repo, task: Task) -> AsyncIterator[Threads]:
        if thread == task.key:
            async with self._connections.issues(config, repo, task) as issues:
                yield issues
        else:
            async with self._connections.forge(config, repo) as (_, host):
                yield host.threads

    async def _read(self, thread: str, version: str, since: float, source: Threads, repo: Repo, task: Task) -> None:
        try:
            comments = await source.comments(repo.name, thread.removeprefix(PULL_PREFIX))
        except TrackerError as error:
            if error.fault is not TrackerFault.NOT_FOUND:
                raise
            comments = []
        handled = self._store.conversations.handled(task)
        replies = replies_to_question(task, comments) if thread == task.key else []
        proposal = await find_proposal(source, task, comments) if thread == task.key else None
        approvals = approvals_of(proposal, comments)
        answers = [*replies, *approvals]
        new = [each for each in comments if each.id not in handled and (each in answers or command_in(each.text))]
        first_run = next(iter(self._store.runs.of_task(task)), None) if new else None
        earliest = math.floor(max(since, first_run.started_at if first_run else 0))  # Forges count in seconds.
        for comment in new:
            is_stale = comment.at < earliest or await _is_acknowledged(source, comment, comments)
            if is_stale or not await _is_trusted(source, repo, comment.author):
                self._store.conversations.mark_handled(task, thread, comment.id, None)
            elif not all([await _is_trusted(source, repo, editor) for editor in set(comment.editors)]):
                self._store.conversations.mark_handled(task, thread, comment.id, _EDITED)
            else:
                self._obey_once(repo, task, thread, comment, comments, proposal if comment in approvals else None)
        self._store.conversations.mark_read(task, thread, version)

    def _obey_once(
        self,
        repo: Repo,
        read: Task,
        thread: str,
        comment: IssueComment,
        comments: Sequence[IssueComment],
        proposal: IssueComment | None,
    ) -> None:
        """`proposal` is the comment with the list of subtasks that `comment` approves, if it does."""
        with self._store.transaction():
            task = self._store.tasks.get(read.id)
            if not task or comment.id in self._store.conversations.handled(task):  # Another node was first.
                return
            command, said = command_in(comment.text), None
            if proposal:
                said = obey_approval(self._store, repo, task, proposal, comment)
            elif command:
                said = obey(self._store, self._state, task, command, comment, is_on_issue=thread == task.key)
            elif comment in replies_to_question(task, comments):  # The status comment shows that it was heard.
                obey(self._store, self._state, task, Command(None, comment.text), comment, is_on_issue=True)
            self._store.conversations.mark_handled(task, thread, comment.id, said)
        fields = {"event": "comment", "task": task.name}
        log.info("%s: %s commented, and the fleet %s", task.name, comment.author, said or "read it.", extra=fields)

    async def _acknowledge(self, due: Acknowledgement, source: Threads, repo: Repo, task: Task) -> None:
        marker = acknowledgement_marker(due.comment_id)
        try:
            await source.put_comment(
                repo.name, due.thread.removeprefix(PULL_PREFIX), marker, f"{marker}\nautospec-fleet {due.text}"
            )
        except TrackerError as error:
            if error.fault in SERVER_FAULTS:
                raise
            # A thread that is locked or deleted would refuse it at every poll.
            log.warning("%s: a command could not be acknowledged: %s", task.name, error, extra={"event": "error"})
        self._store.conversations.mark_posted(due)


async def _is_acknowledged(source: Threads, comment: IssueComment, comments: Sequence[IssueComment]) -> bool:
    """Whether the forge has our acknowledgement, which a database restored from an older backup would not know."""
    marker = acknowledgement_marker(comment.id)
    authors = {other.author for other in comments if other.text.startswith(marker)}
    return bool(authors) and await source.login() in authors


async def _is_trusted(source: Threads, repo: Repo, login: str | None) -> bool:
    """Whether a person with triage access has this login. No app or listed bot gives commands, not even ours."""
    if login is None or login.endswith("[bot]") or login.casefold() in map(str.casefold, repo.trusted_bots):
        return False
    return await source.may_triage(repo.name, login)
