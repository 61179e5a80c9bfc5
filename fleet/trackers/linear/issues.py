"""Linear as the `IssueTracker` of any number of repos."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from fleet.trackers.api import Api
from fleet.trackers.issue_keys import issue_name
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.linear import comments, queries, records
from fleet.trackers.linear.backlog import Backlog, Reading
from fleet.trackers.linear.history import history_of
from fleet.trackers.linear.mappings import Mappings
from fleet.trackers.linear.markdown import to_linear
from fleet.trackers.linear.people import LinearPeople
from fleet.trackers.linear.records import Place
from fleet.trackers.linear.teams import RECENT, Teams
from fleet.trackers.linear.transport import Transport
from fleet.trackers.parsing import parses_responses, string
from fleet.trackers.protocols import (
    Issue,
    IssueComment,
    IssueHistory,
    OutsiderAccess,
    QueueVersion,
    TrackerError,
    TrackerFault,
)


class LinearIssues:
    def __init__(self, api: Api, repos: KnownRepos) -> None:
        self.session = Transport(api)
        self._people = LinearPeople()
        self._teams = Teams(self.session)
        self._backlog = Backlog(self.session, self._teams, self._people)
        self._mappings = Mappings(self.session, repos, self._teams, self._backlog)
        self._login: str | None = None

    @parses_responses
    async def login(self) -> str:
        if self._login is None:
            data = await self.session.ask(queries.VIEWER)
            self._login = self._people.name(data["viewer"])
        return self._login

    async def may_triage(self, repo: str, login: str) -> bool:
        return self._people.is_member(login)

    @parses_responses
    async def queue_versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        return await self._mappings.versions(repos)

    @parses_responses
    async def queued_issues(self, repo: str, labels: Sequence[str]) -> list[Issue]:
        readings = await self._mappings.queue(repo, labels)
        return [await self._issue(reading) for reading in readings if reading.record.is_open]

    @parses_responses
    async def issue(self, repo: str, key: str) -> Issue | None:
        if not (reading := await self._backlog.read(key)):
            return None
        await self._teams.of(reading.record.place, max_age=RECENT)  # A launch must know of a new guest.
        issue = await self._issue(reading)
        return issue if self._mappings.is_mapped(repo) else replace(issue, repos=None)

    @parses_responses
    async def history(self, repo: str, key: str) -> IssueHistory:
        reading = await self._backlog.last(key)
        place, author = reading.record.place, reading.record.author
        repos = self._mappings.of_team(place.team)
        choosing = {label for each, mapping in repos for label in (each.label, mapping.label) if label}
        is_by_member = author is not None and self._people.is_member(author)
        return history_of(reading, await self._teams.of(place), choosing, is_by_member=is_by_member)

    @parses_responses
    async def blockers(self, repo: str, key: str) -> list[str]:
        places = (await self._backlog.last(key)).record.blockers
        return [issue_name(place.key, await self._mappings.repos_of(place), repo) for place in places]

    @parses_responses
    async def has_team(self, key: str) -> bool:
        return await self._teams.find(key) is not None

    @parses_responses
    async def past_issues(self, repo: str, most: int) -> list[Issue]:
        mapping = self._mappings.get(repo)
        team = await self._teams.mapped(mapping)
        wanted: dict[str, object] = {"team": {"key": {"eq": team.key}}}
        if mapping.project:
            wanted["project"] = {"id": {"in": team.project_ids(mapping.project)}}
        if mapping.label:
            wanted["labels"] = {"some": {"id": {"in": team.label_ids(mapping.label)}}}
        return (await self._search(wanted, most))[:most]

    @parses_responses
    async def own_issues(self, repo: str, since: float) -> dict[str, str]:
        created = datetime.fromtimestamp(since, UTC).isoformat()
        found = await self._search({"creator": {"isMe": {"eq": True}}, "createdAt": {"gte": created}})
        return {issue.key: issue.body for issue in found}

    @parses_responses
    async def comments(self, repo: str, key: str) -> list[IssueComment]:
        return await comments.read_comments(self.session, self._people, key)

    @parses_responses
    async def put_comment(self, repo: str, key: str, marker: str, text: str) -> None:
        await comments.put_comment(self.session, key, marker, text)

    @parses_responses
    async def has_label(self, repo: str, name: str) -> bool:
        return bool((await self._teams.get(self._mappings.get(repo).team)).label_ids(name))

    @parses_responses
    async def create_label(self, repo: str, name: str) -> None:
        await self._teams.label_id(self._mappings.get(repo).team, name)

    @parses_responses
    async def relabel(self, repo: str, key: str, *, add: Sequence[str], remove: Sequence[str]) -> None:
        place = await self._place(key)
        team = await self._teams.of(place)
        missing = [name for name in add if set(team.label_ids(name)).isdisjoint(place.labels)]
        added = [await self._teams.label_id(place.team, name) for name in missing]
        removed = [label for name in remove for label in team.label_ids(name) if label in place.labels]
        if not (added or removed):
            return
        try:  # Together, since an issue can have only one label of a group.
            await self.session.write(queries.RELABEL, id=place.id, add=added, remove=removed)
        except TrackerError as error:
            if error.fault in (TrackerFault.NOT_FOUND, TrackerFault.REFUSED):  # The label may have been deleted.
                self._teams.forget(place.team)
            raise

    @parses_responses
    async def create_issue(self, repo: str, title: str, body: str) -> str:
        return await self._create(repo, title, body, None)

    @parses_responses
    async def create_subtask(self, repo: str, parent: str, title: str, body: str) -> str:
        return await self._create(repo, title, body, await self._place(parent))

    @parses_responses
    async def link(self, key: str, url: str, title: str) -> None:
        data = await self.session.ask(queries.LINKS, key=key, url=url)
        issue, is_linked = data["issue"]["id"], bool(data["issue"]["attachments"]["nodes"])
        if not is_linked:  # Creating it again would overwrite the one that Linear's integration made.
            await self.session.write(queries.CREATE_LINK, issue=issue, url=url, title=title)

    @parses_responses
    async def complete(self, key: str, stage: str) -> bool:
        reading = await self._backlog.read(key)
        if not (reading and reading.record.is_open and reading.record.stage == stage):
            return False
        place = reading.record.place
        data = await self.session.ask(queries.COMPLETED_STATES, team=place.team)
        first = min(data["workflowStates"]["nodes"], key=lambda state: state["position"])["id"]
        await self.session.write(queries.MOVE, id=place.id, state=first)
        return True

    async def _issue(self, reading: Reading) -> Issue:
        record, place = reading.record, reading.record.place
        repos = await self._mappings.repos_of(place)
        return Issue(
            key=place.key,
            title=record.title,
            body=record.body,
            labels=(await self._teams.of(place)).label_names(place.labels),
            author=record.author,
            is_open=record.is_open,
            version=await self._backlog.version(record, reading.at),
            may_have_blockers=bool(record.blockers),
            assignees=record.assignees,
            id=place.id,
            repos=repos,
            priority=record.priority,
            stage=record.stage,
            outsider_access=OutsiderAccess.FULL,
        )

    async def _place(self, key: str) -> Place:
        data = await self.session.ask(queries.PLACE, key=key)
        return records.place_of(data["issue"])

    async def _search(self, wanted: Mapping[str, object], most: int | None = None) -> list[Issue]:
        """Return the issues, newest first, with only their text, their labels and whether they are open."""
        data = await self.session.read(queries.SEARCH, most=most, filter=wanted)
        return [await self._outline(node) for node in data["issues"]["nodes"]]

    async def _outline(self, node: Any) -> Issue:
        place = records.place_of(node)
        labels = (await self._teams.of(place)).label_names(place.labels)
        return Issue(place.key, string(node["title"]), records.body_of(node), labels, None, records.is_open(node))

    async def _create(self, repo: str, title: str, body: str, parent: Place | None) -> str:
        """Create an issue that matches the repo, in the parent's project if it has one."""
        mapping = self._mappings.get(repo)
        team = await self._teams.mapped(mapping, max_age=RECENT)
        if parent and parent.team == team.key and team.matches(parent, mapping):
            project = parent.project
            labels = [label for label in team.label_ids(mapping.label or "") if label in parent.labels]
        else:
            project = team.project_ids(mapping.project)[0] if mapping.project else None
            labels = team.label_ids(mapping.label or "")[:1]
        payload = await self.session.write(
            queries.CREATE_ISSUE, team=team.id, project=project, labels=labels, title=title, body=to_linear(body)
        )
        return string(payload["issue"]["identifier"])
