"""From a repo's issues to its tasks: labels first, then trust, then dependencies. Each gets a route on the way."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fleet.model.address import parse_address
from fleet.model.routing import Routing, TaskText
from fleet.model.settings import Repo, WorkerKind
from fleet.model.subtasks import origin_of
from fleet.model.tasks import Gate, Priority, Task, TaskState, is_issue_key
from fleet.model.text import one_line
from fleet.routing.doubt import open_question, with_question_gate
from fleet.supervisor.intake.other_work import OtherWork
from fleet.supervisor.intake.routers import RouterCache
from fleet.supervisor.isolation import describe_item_error
from fleet.trackers import rules, trust
from fleet.trackers.issue_keys import issue_name
from fleet.trackers.labels import CLAIM_LABEL, MARKER, labels_posted
from fleet.trackers.protocols import (
    SERVER_FAULTS,
    Issue,
    IssueSource,
    IssueTracker,
    OutsiderAccess,
    TrackerError,
    is_server_failing,
)

if TYPE_CHECKING:
    from fleet.routing.policy import Router

_TOO_NEW = "it is new, and its tracker does not record who changes an issue in its first three minutes."


def with_gate(task: Task, issue: Issue | None, repo: Repo) -> Task:
    """The task with the gate that its issue's state and labels give it.

    Read `task` before `issue`, or a claim that we took off in between looks like another worker's.
    """
    if issue and issue.was_queued_by_hand:
        return task
    gate = rules.gate_by_labels(issue, repo.label, claim_is_ours=CLAIM_LABEL in labels_posted(task))
    if issue and (not gate or gate[0] is Gate.CLAIMED):  # The claim may be that of the other repo's task.
        gate = rules.gate_by_repos(issue, repo.name) or gate
    if issue and issue.id and repo.issues:
        task = replace(task, issue_id=issue.id, issue_api_url=repo.issues.server.api_url)
    # Once a run has started, the title stays the approved one: it goes into the pull request.
    if issue and task.state is TaskState.READY:
        task = replace(task, title=one_line(issue.title), labels=issue.labels, version=issue.version)
    return replace(task, gate=gate[0] if gate else None, gate_reason=gate[1] if gate else None)


class Intake:
    """Reads one repo's issues into tasks, once. What it learns from the source is cached for that reading only."""

    def __init__(
        self,
        source: IssueSource,
        repo: Repo,
        routers: RouterCache,
        routing: Routing,
        others: OtherWork,
        listed: Iterable[Issue] = (),
        *,
        forge: IssueSource | None = None,
    ) -> None:
        """`forge` has the issues that a number such as `#12` names, where `source` is an issue tracker."""
        self._forge = forge
        self._tracker = source if isinstance(source, IssueTracker) else None
        self._others = others
        self._routers = routers
        self._routing = routing
        self._source = source
        self._repo = repo
        self._is_suite = repo.worker is WorkerKind.AUTOSPEC_RUN
        self._listed = tuple(listed)
        self._issues: dict[str, Issue | None] = {
            issue.key if self._tracker else f"{repo.name}#{issue.key}": issue for issue in self._listed
        }
        self._waits_for: dict[str, list[str]] = {}
        self._may_triage: dict[str, bool] = {}
        self.failures: list[Exception] = []
        """What went wrong with single issues. Each of those was set aside, and the others were read."""

    async def all(self, known: Mapping[str, Task], *, refresh: bool) -> list[Task]:
        """A task for each listed issue. One that has not changed keeps its verdict, which a launch checks again."""
        tasks = []
        self._waits_for.clear()
        for issue in self._listed:
            task = known.get(issue.key) or Task(
                self._repo.name, issue.key, one_line(issue.title), source=self._repo.source, tracker=self._repo.tracker
            )
            try:
                tasks.append(await self._unless_covered(task, await self._updated(task, issue, refresh=refresh), issue))
            except Exception as error:
                tasks.append(self.set_aside(task, error))
        return [self._with_cycle_named(task) for task in tasks]

    def set_aside(self, task: Task, error: Exception) -> Task:
        """Gate a task whose issue could not be read. The error is raised again if it would hit every issue alike."""
        self.failures.append(error)
        faults = [failure.fault for failure in self.failures if isinstance(failure, TrackerError)]
        if is_server_failing(faults):
            raise error
        reason = f"its issue could not be read: {describe_item_error(error)}"
        return (
            replace(task, gate=Gate.UNREADABLE, gate_reason=reason, version=None)
            if task.state is TaskState.READY
            else task
        )

    async def one(self, task: Task) -> tuple[Task, TaskText | None]:
        """The task as its issue stands this moment and, unless it is gated, what an agent may be given."""
        issue = await self._source.issue(task.repo, task.key)
        task = with_gate(task, issue, self._repo)
        if task.gate or issue is None:
            return task, None
        task, text = await self._examine(task, issue, thoroughly=True)
        task = await self._others.with_gate(task, issue)
        return task, None if task.gate is Gate.COVERED else text

    def waits_for_merged_work(self) -> bool:
        """Whether a task was found to wait for an issue whose work is by now known to be merged."""
        return any(self._others.was_delivered(name) for unmet in self._waits_for.values() for name in unmet)

    def waiting_on_the_unlisted(self) -> int:
        """How many tasks wait for an issue or a pull request whose change would not show in the queue's version."""
        # On an issue tracker, taking a blocker away need not change either issue.
        listed = {f"{self._repo.name}#{issue.key}" for issue in self._listed if not self._tracker}
        return sum(not listed.issuperset(unmet) for unmet in self._waits_for.values()) + len(self._others.behind_pulls)

    async def _unless_covered(self, before: Task, task: Task, listed: Issue) -> Task:
        # Where the listing left the assignees out, a launch finds them. Only then is it worth asking at each read.
        must_ask = listed.assignees is None and before.gate is Gate.COVERED
        return await self._others.with_gate(task, await self._source.issue(task.repo, task.key) if must_ask else listed)

    async def _updated(self, before: Task, listed: Issue, *, refresh: bool) -> Task:
        issue: Issue | None = listed
        if before.posted_status and with_gate(before, listed, self._repo).gate is Gate.CLAIMED:
            issue = await self._source.issue(before.repo, before.key)  # The listing is older than `before`.
        task = with_gate(before, issue, self._repo)
        if task.gate or issue is None or task.state is not TaskState.READY:
            return replace(task, version=None)
        is_unchanged = before.version == issue.version and before.gate in (None, Gate.UNTRUSTED)
        if issue.version and is_unchanged and not (refresh and (before.gate or open_question(before))):
            return before
        return (await self._examine(task, issue, thoroughly=False))[0]

    async def _examine(self, task: Task, issue: Issue, *, thoroughly: bool) -> tuple[Task, TaskText | None]:
        """Check the issue's trust and then its dependencies, and route it.

        In the other order, a stranger could spend our requests on a long list of dependencies.
        """
        task, text = await self._check_trust(task, issue, thoroughly=thoroughly)
        if not task.gate and (unmet := await self._unmet_dependencies(issue)):
            self._waits_for[task.name] = unmet
            return replace(task, gate=Gate.WAITING, gate_reason=f"it waits for {', '.join(unmet)}."), None
        return task, text

    async def _check_trust(self, task: Task, issue: Issue, *, thoroughly: bool) -> tuple[Task, TaskText | None]:
        # The suite has a safety review of its own. And an insider's issue needs its history only for the prompt,
        # or for the answer to a question.
        is_open_to_outsiders = issue.outsider_access is OutsiderAccess.FULL
        if self._is_suite or (not thoroughly and not is_open_to_outsiders and await self._trusted([issue.author])):
            task = self._routed(task, TaskText(issue.title, issue.body, issue.labels, task.repo, not self._is_suite))
            if self._is_suite or not self._awaits_answer(task):
                return task, None
        history = await self._source.history(task.repo, task.key)
        trusted = await self._trusted(trust.participants(issue, history))
        verdict = trust.check_approval(issue, history, trusted, self._repo.label, task.approved_digest)
        may_be_ours = any(each.text.startswith(MARKER) and each.actor not in trusted for each in history.comments)
        text = trust.task_text(task.repo, issue, history, trusted, await self._source.login() if may_be_ours else None)
        priority = trust.trusted_priority(issue, history, trusted)
        if verdict.objection and is_open_to_outsiders:  # An approved list vouches for a subtask's text alone.
            labels = trust.trusted_labels(replace(issue, author=None), history, trusted)
            text, priority = replace(text, labels=labels), Priority.NONE
        task = replace(task, labels=text.labels, priority=priority, approved_digest=verdict.approved_digest)
        if verdict.objection and not self._others.is_approved_subtask(issue):
            gate, reason = (Gate.NEW, _TOO_NEW) if history.is_new else (Gate.UNTRUSTED, verdict.objection)
            return replace(task, gate=gate, gate_reason=reason), None
        return self._routed(task, text), text

    def _routed(self, task: Task, text: TaskText) -> Task:
        return replace(task, route=self._router.route(text, task))

    def _awaits_answer(self, task: Task) -> bool:
        return with_question_gate(task, self._routing).gate is Gate.ASKED

    @cached_property
    def _router(self) -> "Router":
        return self._routers.router(self._routing)

    async def _unmet_dependencies(self, issue: Issue) -> list[str]:
        repo, written = self._repo.name, await self._written_dependencies(issue)
        if len(written) > rules.MOST_DEPENDENCIES:
            return [f"more than {rules.MOST_DEPENDENCIES} issues, which is too many to check"]
        is_subtask = origin_of(issue.body) is not None
        unmet = []
        for name in written:
            if not rules.is_met(other := await self._dependency(name), issue.key, is_subtask=is_subtask):
                unmet.append(issue_name(other.key, other.repos, repo) if other and other.repos else name)
        if issue.may_have_blockers and not self._is_suite:
            unmet += await self._source.blockers(repo, issue.key)
        return [name for name in dict.fromkeys(unmet) if not self._others.was_delivered(name)]

    async def _written_dependencies(self, issue: Issue) -> list[str]:
        if issue.was_queued_by_hand:
            return []
        repo, path = self._repo.name, parse_address(self._repo.url, Path()).path
        if not self._tracker:
            return rules.dependencies(repo, issue.body, as_the_suite_reads=self._is_suite, path=path)
        found = rules.keyed_dependencies(repo, issue.body, path=path)
        if len(found) > rules.MOST_DEPENDENCIES:
            return list(found)
        return [name for name, is_sure in found.items() if is_sure or await self._tracker.has_team(name.split("-")[0])]

    async def _dependency(self, name: str) -> Issue | None:
        if name not in self._issues:
            repo, _, key = name.rpartition("#")
            source = self._forge if self._tracker and not is_issue_key(key) else self._source
            try:
                self._issues[name] = await source.issue(repo or self._repo.name, key) if source else None
            except TrackerError as error:
                if error.fault in SERVER_FAULTS:
                    raise
                self._issues[name] = None
        return self._issues[name]

    async def _trusted(self, people: Iterable[str | None]) -> set[str]:
        names = set(filter(None, people))
        for name in sorted(names - self._may_triage.keys()):
            self._may_triage[name] = await self._source.may_triage(self._repo.name, name)
        return {name for name in names if self._may_triage[name]}

    def _with_cycle_named(self, task: Task) -> Task:
        cycle = rules.find_cycle(task.name, self._waits_for)
        return replace(task, gate_reason=f"its dependencies form a cycle: {' -> '.join(cycle)}.") if cycle else task
