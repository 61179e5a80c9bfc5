"""Reads how GitLab's merge requests stand."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fleet.model.follow_up import CiState
from fleet.trackers.gitlab import queries, responses
from fleet.trackers.gitlab.notes import notes_in
from fleet.trackers.gitlab.pipelines import Pipeline, Pipelines, pipeline_in, pipeline_of_commit
from fleet.trackers.gitlab.reviews import NoteRemark, reviews_in
from fleet.trackers.gitlab.session import Project, Session
from fleet.trackers.parsing import digest, parses_responses, string
from fleet.trackers.protocols import PullState, TrackerError, TrackerFault
from fleet.trackers.pull_reader import CiCheck, PullKey, PullSummary, Remark, Review

_BY_NUMBER_AT_ONCE = 20
"""The size of the page that `SUMMARIES` asks for."""
_SIGNS_OF_TALK = ("diffHeadSha", "updatedAt", "userNotesCount", "notes", "resolvedDiscussionsCount", "reviewers")
"""`updatedAt` alone would miss what happens within a minute of it."""

_Found = dict[PullKey, tuple[Project, Any] | TrackerError]


class GitLabPullReader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._pipelines = Pipelines(session)

    @parses_responses
    async def summaries(self, pulls: Sequence[PullKey]) -> dict[PullKey, PullSummary | TrackerError]:
        repos, login = list(dict.fromkeys(repo for repo, _ in pulls)), await self.session.login()
        projects = await self.session.projects(queries.OWN_SUMMARIES, repos, login=login, ref="HEAD")
        found = await self._merge_requests(pulls, projects)
        bases = await self._bases(found, projects)
        summaries: dict[PullKey, PullSummary | TrackerError] = {}
        pipelines: dict[tuple[str, str], Pipeline | None] = {}
        for key, answer in found.items():
            if isinstance(answer, TrackerError):
                summaries[key] = answer
                continue
            project, node = answer
            base = bases.get((project.repo, node["targetBranch"]))
            if isinstance(base, TrackerError):
                summaries[key] = base
            elif node["diffHeadSha"] or node["state"] != "opened":  # A new one has no head until it is prepared.
                # GitLab gives only a pipeline for the present head, which may have run on a trial merge of it.
                pipeline = pipeline_in(project, node["headPipeline"]) if node["headPipeline"] else None
                tip = _tip(base) if base else ""
                summaries[key] = summary = _summary(node, tip, pipeline)
                pipelines.setdefault((project.repo, tip), pipeline_of_commit(base) if base else None)
                pipelines[project.repo, summary.head] = pipeline
        self._pipelines.expect(pipelines)
        return summaries

    @parses_responses
    async def reviews(self, repo: str, number: int) -> list[Review]:
        project, nodes = await self.session.whole(queries.PULL_NOTES, repo, "thread", "notes", iid=str(number))
        return reviews_in(notes_in(nodes, await self.session.login()), project.node["thread"])

    async def editors(self, remark: Remark) -> set[str | None]:
        return set(remark.editors) if isinstance(remark, NoteRemark) else {None}

    async def checks(self, repo: str, commit: str) -> list[CiCheck]:
        return await self._pipelines.checks(repo, commit)

    async def log(self, repo: str, check: CiCheck) -> str:
        return await self._pipelines.log(repo, check)

    async def rerun_once(self, repo: str, check: CiCheck, *, dry_run: bool) -> bool:
        return await self._pipelines.rerun_once(repo, check, dry_run=dry_run)

    async def _merge_requests(self, pulls: Sequence[PullKey], projects: dict[str, Project | TrackerError]) -> _Found:
        """Pick each from its project's list of our open ones. Ask for the rest, such as those that have ended."""
        found: _Found = {}
        unlisted = defaultdict(list)
        for repo, number in pulls:
            if isinstance(project := projects[repo], TrackerError):
                found[repo, number] = project
            elif node := _numbered(project, number):
                found[repo, number] = project, node
            else:
                unlisted[repo].append(number)
        for repo, numbers in unlisted.items():
            for start in range(0, len(numbers), _BY_NUMBER_AT_ONCE):
                found |= await self._by_number(repo, numbers[start : start + _BY_NUMBER_AT_ONCE])
        return found

    async def _by_number(self, repo: str, numbers: Sequence[int]) -> _Found:
        try:
            project = await self.session.project(queries.SUMMARIES, repo, iids=list(map(str, numbers)))
        except TrackerError as error:
            return {(repo, number): error for number in numbers}
        gone = TrackerError(TrackerFault.NOT_FOUND, "it was deleted, or the token's account cannot see it.")
        return {(repo, n): (project, node) if (node := _numbered(project, n)) else gone for n in numbers}

    async def _bases(
        self, found: _Found, projects: dict[str, Project | TrackerError]
    ) -> dict[tuple[str, str], Project | TrackerError]:
        """Return an answer with the tip of each open one's base, by repo and branch. The default's is read already."""
        bases: dict[tuple[str, str], Project | TrackerError] = {
            (repo, project.node["repository"]["rootRef"]): project
            for repo, project in projects.items()
            if isinstance(project, Project) and project.node["repository"]
        }
        others = defaultdict(set)
        for (repo, _), answer in found.items():
            node = answer[1] if isinstance(answer, tuple) else None
            if node and node["state"] == "opened" and (repo, node["targetBranch"]) not in bases:
                others[node["targetBranch"]].add(repo)
        for branch, repos in others.items():
            answers = await self.session.projects(queries.COMMITS, sorted(repos), ref=f"refs/heads/{branch}")
            bases |= {(repo, branch): answer for repo, answer in answers.items()}
        return bases


def _numbered(project: Project, number: int) -> Any:
    nodes = (project.node["mergeRequests"] or {}).get("nodes", ())
    return next((node for node in nodes if int(node["iid"]) == number), None)


def _tip(project: Project) -> str:
    commit = (project.node["repository"] or {}).get("commit")
    return string(commit["sha"]) if commit else ""


def _summary(node: Any, base: str, pipeline: Pipeline | None) -> PullSummary:
    pull, is_clean = responses.pull(node), node["mergeStatusEnum"] == "CAN_BE_MERGED"
    return PullSummary(
        pull,
        string(node["diffHeadSha"] or ""),
        base,
        string(node["targetBranch"]),
        version=digest(node["approvedBy"], [node[field] for field in _SIGNS_OF_TALK]),
        # After either branch moves, GitLab may not look for conflicts until a person opens the page.
        conflicts=False if is_clean else None,
        may_conflict=not is_clean and bool(base) and pull.state is PullState.OPEN,
        may_have_reviews=bool(node["userNotesCount"] or node["notes"]["nodes"] or node["approvedBy"]["nodes"]),
        ci=pipeline.ci if pipeline else CiState.NONE,
        checks_version=pipeline.version if pipeline else "",
    )
