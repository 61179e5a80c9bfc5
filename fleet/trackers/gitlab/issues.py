"""Reads and updates GitLab's issues."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from fleet.model.units import show_time
from fleet.trackers.api import issue_number, number_in
from fleet.trackers.gitlab import queries, responses
from fleet.trackers.gitlab.notes import Note, notes_in, person
from fleet.trackers.gitlab.queues import QueueReader, check_has_issues
from fleet.trackers.gitlab.quick_actions import as_written
from fleet.trackers.gitlab.session import PaidFieldError
from fleet.trackers.gitlab.threads import GitLabThreads
from fleet.trackers.parsing import parses_responses, string, timestamp
from fleet.trackers.protocols import Issue, IssueEvent, IssueHistory, QueueVersion, TrackerError

_EDITS = ("title", "description", "task", "")
"""The records that may stand for an edit. One that also ticks a box is recorded only as `task`."""
_HIDDEN_BLOCKER = "an issue that the token cannot see"


class GitLabIssues(GitLabThreads):
    def __init__(self, queues: QueueReader) -> None:
        super().__init__(queues.session, "issues")
        self._queues = queues

    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        try:
            return await self._queues.versions(repos)
        except TrackerError as error:
            return dict.fromkeys(repos, error)

    async def queued_issues(self, repo: str, labels: Sequence[str]) -> list[Issue]:
        return await self._queues.issues(repo, labels)

    @parses_responses
    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        project, found = await self.session.project(queries.PAST_ISSUES, repo), []
        newest_first: Any = self.session.pages(queries.PAST_ISSUES, project, "issues")
        async with aclosing(newest_first):
            async for node in newest_first:
                found.append(responses.issue(self.session, project, node))
                if len(found) >= most:
                    break
        return [issue for issue in found[:most] if not issue.obstacle]

    @parses_responses
    async def issue(self, repo: str, key: str) -> Issue | None:
        number = number_in(key)
        if number is None or number >= 2**31:  # People type anything after "Depends on #".
            return None
        project = await self.session.project(queries.ISSUE, repo, iid=str(number))
        check_has_issues(project)
        if not (node := project.node["issue"]) or node["moved"]:  # A move closes it here, though it is not done.
            return None
        meant = self.session.paths.repo_meant_by(repo)
        return replace(responses.issue(self.session, project, node), repos=(meant,) if meant else None)

    @parses_responses
    async def history(self, repo: str, key: str) -> IssueHistory:
        number = issue_number(repo, key)
        # The labels come first, so that an edit between the two reads is seen, and an approval is not.
        events = await self.session.get_all(self.session.address(repo, f"/issues/{number}/resource_label_events"))
        project, nodes = await self.session.whole(queries.HISTORY, repo, "thread", "notes", iid=str(number))
        notes = notes_in(nodes, login := await self.login())
        labellings = [
            IssueEvent(responses.username(event["user"]), int(timestamp(event["created_at"])), string(label["name"]))
            for event in sorted(events, key=lambda event: event["id"])
            if event["action"] == "add" and (label := event["label"])  # A deleted label leaves none.
        ]
        edits = [IssueEvent(note.author, note.at) for note in notes if note.action in _EDITS]
        return IssueHistory(
            labellings=tuple(labellings),
            edits=tuple(sorted(edits + _unrecorded_edits(project.node, login), key=lambda event: event.at)),
            comments=tuple(self._comment(repo, note) for note in notes if note.action is None),
        )

    @parses_responses
    async def blockers(self, repo: str, key: str) -> list[str]:
        iid = str(issue_number(repo, key))
        try:
            project, nodes = await self.session.whole(queries.BLOCKERS, repo, "thread", "blockedByIssues", iid=iid)
        except PaidFieldError:  # Community Edition has no such links.
            return []
        references = [node["reference"].partition("#") for node in nodes if node["state"] != "closed"]
        names = [f"{self.session.paths.name_of(path)}#{int(number)}" for path, _, number in references]
        return [*names, _HIDDEN_BLOCKER] if (project.node["thread"]["blockedByCount"] or 0) > len(names) else names

    @parses_responses
    async def create_issue(self, repo: str, title: str, body: str) -> str:
        return str(int((await self.session.write("POST", repo, "/issues", title=title, description=body))["iid"]))

    @parses_responses
    async def own_issues(self, repo: str, since: float) -> dict[str, str]:
        login = await self.login()
        _, nodes = await self.session.whole(queries.OWN_ISSUES, repo, "issues", login=login, since=show_time(since))
        ours = (node for node in nodes if responses.username(node["author"]) == login)
        return {str(int(node["iid"])): as_written(string(node["description"] or "")) for node in ours}

    def _comment(self, repo: str, note: Note) -> IssueEvent:
        author = None if None in note.editors else note.author
        return IssueEvent(author, note.at, note.text, responses.uploads(self.session, repo, note.text))


def _unrecorded_edits(project: Any, own_login: str) -> list[IssueEvent]:
    """Return the edits that the notes may lack: the last one, which is noted after it is saved, and an import."""
    issue, items = project["thread"], project["workItems"]["nodes"]
    widget = next((each for item in items for each in item["widgets"] or () if "edited" in each), None)
    if widget is None:
        return [IssueEvent(None, timestamp(issue["updatedAt"]))]
    # An imported issue and its labels may be filed under whoever imported them, though anyone may be behind them.
    # They keep their old times, so the import is dated by the project that it made.
    imported_at = max(timestamp(each["createdAt"]) for each in (issue, project))
    edits = [IssueEvent(None, imported_at)] if items[0]["imported"] else []
    if widget["edited"]:
        editor = person(widget["lastEditedBy"], own_login)
        edits.append(IssueEvent(editor, timestamp(widget["lastEditedAt"] or issue["updatedAt"])))
    return edits
