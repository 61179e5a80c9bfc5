"""Tries each forge and issue tracker with the user's own token, making each kind of read. It never writes."""

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.config import Config
from fleet.model.settings import IssueSettings, Repo, WorkerKind
from fleet.model.text import count
from fleet.store.store import Store
from fleet.trackers.admin import ForgeAdmin, Labels
from fleet.trackers.connections import Connection, Connections, by_server
from fleet.trackers.protocols import (
    SERVER_FAULTS,
    Issue,
    NoIssuesError,
    Pull,
    QueueVersion,
    TrackerError,
    TrackerFault,
)
from fleet.trackers.pull_reader import RemoteCodeHost

_CHECK = "tracker"
_REMEDIES = {
    TrackerFault.NO_LOGIN: "Log in or set a valid token, where the fleet runs.",
    TrackerFault.RATE_LIMITED: "Run doctor again when the limit has ended.",
    TrackerFault.UNREACHABLE: "Check the network, and the repo's `api_url`.",
}


class _Trial:
    """Tries the repos of one server.

    Only one issue and one pull request are read in full, because the requests count against the fleet's rate limit.
    """

    def __init__(self, connection: Connection) -> None:
        self._issues = connection.issues
        self._host = connection.host
        self._labels = connection.labels
        self._has_read_an_issue = self._has_read_a_pull = self._has_listed_issues = False

    async def run(self, repos: list[Repo], found: dict[str, list[Finding]]) -> None:
        """Add each repo's findings to `found`."""
        versions = await self._issues.queue_versions({repo.name: [repo.label] for repo in repos})
        login = await self._issues.login()
        for repo in repos:
            version = versions[repo.name]
            if isinstance(version, NoIssuesError) and repo.issues:
                version = version.version
            try:
                if isinstance(version, TrackerError):
                    raise version
                found[repo.name] = await self._try_repo(repo, version, login)
            except TrackerError as error:
                if error.fault in SERVER_FAULTS:
                    raise
                found[repo.name] = [_finding_for(repo, error)]
                if self._host and error.fault is TrackerFault.FORBIDDEN and error is not version:
                    with suppress(TrackerError):  # The refusal itself does not say which right is lacking.
                        found[repo.name] += await _check_rights(self._host.admin, repo)

    async def _try_repo(self, repo: Repo, version: QueueVersion, login: str) -> list[Finding]:
        host, has_its_issues = self._host, not (self._host and repo.issues)
        is_listed = has_its_issues and version.may_have_issues
        queued = await self._issues.queued_issues(repo.name, [repo.label]) if is_listed else []
        pulls = await host.open_pulls(repo.name) if host and version.may_have_pulls else []
        if has_its_issues:
            await self._read_an_issue(repo, queued)
        if host and pulls and not self._has_read_a_pull:
            await _read_pull(host, repo, pulls[0])
            self._has_read_a_pull = True
        # An app has permissions in place of a role, and those are checked next.
        if not login.endswith("[bot]") and not await self._issues.may_triage(repo.name, login):
            if not host:
                return [
                    fail(
                        _CHECK, f"{login} is not a full member of the workspace.", "Use a member's key.", repo=repo.name
                    )
                ]
            return [fail(_CHECK, f"{login} can only read it.", "Give that account write access.", repo=repo.name)]
        if pulls is None:
            return [
                fail(
                    _CHECK, "its pull requests are turned off.", "Turn them on in the repo's settings.", repo=repo.name
                )
            ]
        seen = f"{count(len(queued), 'issue')} labelled {repo.label}" if has_its_issues else "its pull requests"
        where = f" in {_team(repo.issues)}" if repo.issues and not host else ""
        findings = [replace(ok(_CHECK, f"read as {login}: {seen}{where}.", repo=repo.name), has_work=bool(queued))]
        findings += await _check_rights(host.admin, repo) if host else []
        if has_its_issues and not queued:
            findings += await _check_label(self._labels, repo)
        return findings

    async def _read_an_issue(self, repo: Repo, queued: list[Issue]) -> None:
        """Read the first queued issue of the server. While there is none, an earlier issue stands in, once."""
        issues, past = self._issues, []
        if not self._has_listed_issues:
            past = await issues.past_issues(repo.name, 1)
            await issues.own_issues(repo.name, time.time())
            self._has_listed_issues = True
        if self._has_read_an_issue or not (queued or past):
            return
        key = (queued or past)[0].key
        if await issues.issue(repo.name, key):
            await issues.history(repo.name, key)
            await issues.blockers(repo.name, key)
            await issues.comments(repo.name, key)
        if self._host:
            await self._host.find_pull(repo.name, repo.task_branch(key), issue=key)
        self._has_read_an_issue = True


async def check_trackers(config: Config, store: Store) -> list[Finding]:
    repos = [repo for repo in config.watched() if not config.probe_for(repo)]
    groups = [(group[0].servers[0], group) for group in by_server(repo for repo in repos if repo.has_forge).values()]
    by_tracker = defaultdict(list)
    for repo in repos:
        if repo.issues:
            by_tracker[repo.issues.server].append(repo)
    findings: dict[str, list[Finding]] = {repo.name: [] for repo in repos}
    async with Connections(store, store.now) as connections:
        for server, group in (*groups, *by_tracker.items()):
            found: dict[str, list[Finding]] = {}
            try:
                async with connections.server(config, server, group[0]) as connection:
                    await _Trial(connection).run(group, found)
            except TrackerError as error:
                found |= {repo.name: [_finding_for(repo, error)] for repo in group if repo.name not in found}
            for name, each in found.items():
                findings[name] += each
    return [finding for each in findings.values() for finding in each]


async def _read_pull(host: RemoteCodeHost, repo: Repo, pull: Pull) -> None:
    """Make the reads by which a pull request of ours would be followed."""
    await host.find_pull(repo.name, pull.branch or repo.task_branch("1"))
    summary = (await host.reader.summaries([(repo.name, pull.number)])).get((repo.name, pull.number))
    if isinstance(summary, TrackerError):
        raise summary
    await host.reader.reviews(repo.name, pull.number)
    await host.threads.comments(repo.name, str(pull.number))
    if summary:
        await host.reader.checks(repo.name, summary.head)


async def _check_rights(admin: ForgeAdmin, repo: Repo) -> list[Finding]:
    return [
        (fail if right.is_needed else warn)("token", right.problem, right.remedy, repo=repo.name)
        for right in await admin.missing_rights(repo.name, may_probe=False)
    ]


async def _check_label(labels: Labels, repo: Repo) -> list[Finding]:
    if await labels.has_label(repo.name, repo.label):
        return []
    remedy = "Create it there, or run `autospec-fleet init URL` in a terminal, which offers to create it."
    owner = _team(repo.issues) if repo.issues else "it"
    return [warn("label", f"{owner} has no label {repo.label}, so no issue can be queued.", remedy, repo=repo.name)]


def _team(issues: IssueSettings) -> str:
    return f"the team {issues.team} on {issues.server.kind.title()}"


def _finding_for(repo: Repo, error: TrackerError) -> Finding:
    otherwise = _REMEDIES.get(error.fault, "Check the repo's URL, its settings and the token's permissions.")
    if isinstance(error, NoIssuesError) and repo.worker is WorkerKind.BUILTIN:
        problem = "its issues are turned off, so it takes only campaigns and `task add`."
        return warn(_CHECK, problem, "To queue issues too, turn them on in its settings.", repo=repo.name)
    level = warn if error.fault is TrackerFault.RATE_LIMITED else fail
    return level(_CHECK, *split_remedy(str(error), otherwise), repo=repo.name)
