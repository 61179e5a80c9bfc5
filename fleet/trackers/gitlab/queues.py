"""Polls the queues of many projects at once: first their versions, and then the contents of those that changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from fleet.model.frozen import frozen
from fleet.trackers.gitlab import queries, responses
from fleet.trackers.gitlab.roster import FRESH_FOR
from fleet.trackers.gitlab.session import Project, Session
from fleet.trackers.labels import spellings
from fleet.trackers.parsing import digest, parses_responses
from fleet.trackers.protocols import ArchivedError, Issue, NoIssuesError, Pull, QueueVersion, TrackerError, TrackerFault

_READ_TOGETHER = 20


@frozen
class _Contents:
    project: Project
    labels: tuple[str, ...]
    read_at: float
    writes: int


class QueueReader:
    """A poll asks for the changed queues one by one. The first request reads the next ones too, to be served once."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._versions: dict[str, str] = {}
        self._changed: dict[str, tuple[str, ...]] = {}
        """The labels of each repo whose queue has changed, until that is read. A rate limit may put that off."""
        self._issues: dict[str, _Contents] = {}
        self._pulls: dict[str, _Contents] = {}

    @parses_responses
    async def versions(self, repos: Mapping[str, Sequence[str]]) -> dict[str, QueueVersion | TrackerError]:
        by_labels = defaultdict(list)
        for repo, labels in repos.items():
            by_labels[tuple(labels)].append(repo)
        found: dict[str, QueueVersion | TrackerError] = {}
        for labels, group in by_labels.items():
            answers = await self.session.projects(queries.VERSIONS, group, labels=spellings(labels))
            found |= {repo: _version(each) if isinstance(each, Project) else each for repo, each in answers.items()}
        self._issues, self._pulls = {}, {}
        for repo, version in found.items():
            if isinstance(version, QueueVersion):
                if version.is_empty:
                    self._changed.pop(repo, None)
                elif self._versions.get(repo) != version.version:
                    self._changed[repo] = tuple(repos[repo])
                self._versions[repo] = version.version
        return found

    @parses_responses
    async def issues(self, repo: str, labels: Sequence[str]) -> list[Issue]:
        contents = self._take(self._issues, repo)
        project = contents.project if contents and contents.labels == tuple(labels) else await self._read(repo, labels)
        self._issues.pop(repo, None)
        _check_usable(project)
        check_has_issues(project)
        nodes = self.session.pages(queries.QUEUED_ISSUES, project, "issues", labels=spellings(labels))
        issues, wanted = (
            [responses.issue(self.session, project, n) async for n in nodes],
            set(map(str.casefold, labels)),
        )
        return [issue for issue in issues if not wanted.isdisjoint(map(str.casefold, issue.labels))]

    @parses_responses
    async def pulls(self, repo: str) -> list[Pull] | None:
        if repo in self._changed:
            await self._read(repo, self._changed[repo])
        contents = self._take(self._pulls, repo)
        project = contents.project if contents else await self.session.project(queries.OPEN_PULLS, repo)
        _check_usable(project)
        if not project.node["mergeRequestsEnabled"]:
            return None
        nodes = self.session.pages(queries.OPEN_PULLS, project, "mergeRequests")
        return [responses.listed_pull(self.session, node) async for node in nodes]

    def _take(self, kept: dict[str, _Contents], repo: str) -> _Contents | None:
        contents = kept.pop(repo, None)
        is_fresh = contents and 0 <= self.session.api.clock() - contents.read_at < FRESH_FOR
        return contents if contents and is_fresh and contents.writes == self.session.writes[repo] else None

    async def _read(self, repo: str, labels: Sequence[str]) -> Project:
        """Read the repo's queue, and keep it with those of the changed repos that come next."""
        others = (other for other, theirs in self._changed.items() if other != repo and theirs == tuple(labels))
        writes = {name: self.session.writes[name] for name in (repo, *islice(others, _READ_TOGETHER - 1))}
        read_at = self.session.api.clock()
        found = await self.session.projects(queries.QUEUES, list(writes), labels=spellings(labels))
        for name, answer in found.items():
            if isinstance(answer, Project) or answer.fault is not TrackerFault.RATE_LIMITED:
                self._changed.pop(name, None)
            if isinstance(answer, Project):
                self._issues[name] = self._pulls[name] = _Contents(answer, tuple(labels), read_at, writes[name])
        if isinstance(answer := found[repo], TrackerError):
            raise answer
        return answer


def check_has_issues(project: Project) -> None:
    if not project.node["issuesEnabled"]:
        raise TrackerError(TrackerFault.NO_ISSUES, _no_issues(project.repo))


def _check_usable(project: Project) -> None:
    if project.node["archived"]:
        raise ArchivedError(project.repo)


def _version(project: Project) -> QueueVersion | TrackerError:
    try:
        _check_usable(project)
    except TrackerError as error:
        return error
    node = project.node
    takes_pulls, has_issues = node["mergeRequestsEnabled"], node["issuesEnabled"]
    pulls = (node["open"]["count"], _newest(node["latest"], project)) if takes_pulls else None
    issues = (node["issues"]["count"], _newest(node["issues"], project)) if has_issues else (0, None)
    version = QueueVersion(
        digest(issues, pulls), may_have_issues=issues[0] > 0, may_have_pulls=not pulls or pulls[0] > 0
    )
    return version if has_issues else NoIssuesError(_no_issues(project.repo), version)


def _newest(page: Any, project: Project) -> list[object]:
    return [(node["iid"], responses.change_mark(node, project)) for node in page["nodes"]]


def _no_issues(repo: str) -> str:
    return f"{repo} has its issues turned off, or hidden from the token's account. Turn them on in its settings."
