"""Reads the jobs of a commit's pipeline and their logs, and runs a failed job again."""

import re
from typing import Any

from fleet.model.follow_up import CiState
from fleet.model.frozen import frozen
from fleet.model.units import HOUR
from fleet.trackers.api import TAIL_BYTES
from fleet.trackers.gitlab import queries, responses
from fleet.trackers.gitlab.session import Project, Session
from fleet.trackers.parsing import digest, parses_responses, string, timestamp
from fleet.trackers.protocols import TrackerError, TrackerFault
from fleet.trackers.pull_reader import CheckState, CiCheck

_ENDED = {"SUCCESS": CheckState.PASSED, "FAILED": CheckState.FAILED, "CANCELED": CheckState.INCONCLUSIVE}
# One that waits for a person or a timer may have failed jobs, which only its list of jobs shows.
_VERDICTS = {
    "SUCCESS": CiState.PASSING,
    "SKIPPED": CiState.NONE,
    "FAILED": CiState.FAILING,
    "CANCELED": CiState.FAILING,
    **dict.fromkeys(("MANUAL", "SCHEDULED")),
}
_DEEPEST_CHILD = 2
# A runner may start each line with its time and stream. A plus there joins the line to the one before.
_LINE_START = re.compile(r"(?m)\n\d{4}-\d\d-\d\dT[\d:.]+Z \w\w[OE]\+|^\d{4}-\d\d-\d\dT[\d:.]+Z \w\w[OE][ +]")
_SECTION = re.compile(r"section_(?:start|end):\d+:[^\r\n]*\r|\x1b\[0?K")


@frozen
class Pipeline:
    repo: str
    iid: str
    ci: CiState | None
    version: str
    """A value that changes when the results of its jobs do, once they have all ended."""


@frozen
class JobCheck(CiCheck):
    is_first_try: bool = False


def pipeline_in(project: Project, node: Any) -> Pipeline:
    # Times are in whole seconds, so one in the second of the read may not be the last.
    is_settled = timestamp(node["updatedAt"]) + 1 < project.read_after
    version = digest(node, is_settled or project.read_after)
    return Pipeline(project.repo, string(node["iid"]), _VERDICTS.get(node["status"], CiState.PENDING), version)


def pipeline_of_commit(project: Project) -> Pipeline | None:
    """Return the latest pipeline of the commit that an answer has."""
    commit = (project.node["repository"] or {}).get("commit") or {}
    nodes = (commit.get("pipelines") or {}).get("nodes")
    return pipeline_in(project, nodes[0]) if nodes else None


class Pipelines:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._latest: dict[tuple[str, str], Pipeline | None] = {}
        self._ended: dict[Pipeline, tuple[float, list[CiCheck]]] = {}

    def expect(self, latest: dict[tuple[str, str], Pipeline | None]) -> None:
        """Take each commit's pipeline, by repo and commit, as a poll found it. An unchanged one is not read again."""
        now, current = self.session.api.clock(), set(latest.values())
        self._latest = latest
        self._ended = {key: read for key, read in self._ended.items() if key in current and 0 <= now - read[0] < HOUR}

    @parses_responses
    async def checks(self, repo: str, commit: str) -> list[CiCheck]:
        if (repo, commit) in self._latest:
            pipeline = self._latest[repo, commit]
        else:
            pipeline = pipeline_of_commit(await self.session.project(queries.COMMITS, repo, ref=commit))
        if pipeline is None:
            return []
        if pipeline in self._ended:
            return self._ended[pipeline][1]
        checks = await self._jobs(pipeline.repo, pipeline.iid)
        if pipeline.ci is not CiState.PENDING:
            self._ended[pipeline] = self.session.api.clock(), checks
        return checks

    async def log(self, repo: str, check: CiCheck) -> str:
        if not check.job:
            return ""
        response = await self.session.send("GET", self.session.address(repo, f"/jobs/{check.job}/trace"))
        if response.status_code in (403, 404):
            return ""
        if not response.is_success:
            raise self.session.api.failure(response)
        tail = response.content[-TAIL_BYTES:]
        if len(response.content) > TAIL_BYTES:  # A cut line may start with part of a secret, which would go unseen.
            tail = tail.partition(b"\n")[2]
        return _SECTION.sub("", _LINE_START.sub("", tail.decode(errors="replace")))

    async def rerun_once(self, repo: str, check: CiCheck, *, dry_run: bool) -> bool:
        # GitLab lists the earlier tries and retries a job only once, so no restart or other node can cause a third.
        if not (isinstance(check, JobCheck) and check.job and check.is_first_try):
            return False
        if not dry_run:
            self._ended = {key: read for key, read in self._ended.items() if check not in read[1]}
            try:
                await self.session.write("POST", repo, f"/jobs/{check.job}/retry")
            except TrackerError as error:
                if error.fault not in (TrackerFault.FORBIDDEN, TrackerFault.NOT_FOUND, TrackerFault.REFUSED):
                    raise
                return False
        return True

    async def _jobs(self, repo: str, iid: str, above: tuple[str, ...] = ()) -> list[CiCheck]:
        """Return a check for each job that counts. `above` names the jobs that started this pipeline."""
        project, jobs = await self.session.whole(queries.JOBS, repo, "pipeline", "jobs", iid=iid)
        pipeline, repeated = project.node["pipeline"], {job["name"] for job in jobs if job["retried"]}
        checks: list[CiCheck] = []
        for job in jobs:
            is_due = pipeline["status"] not in _VERDICTS and job["status"] not in ("SKIPPED", "MANUAL")
            if job["retried"] or job["allowFailure"] or not (is_due or job["status"] in _ENDED):
                continue
            names, child = (*above, string(job["name"])), job["downstreamPipeline"]
            # Not into another project, whose logs may be for fewer eyes than this merge request.
            is_child = child and child["project"]["fullPath"] == project.node["fullPath"]
            if job["status"] == "FAILED" and is_child and len(above) < _DEEPEST_CHILD:
                checks += await self._jobs(repo, child["iid"], names)
            else:
                may_repeat = job["retryable"] and job["name"] not in repeated
                checks.append(_check(" / ".join(names), job, is_first_try=may_repeat))
        return checks + _of_the_pipeline(" / ".join((*above, "pipeline")), pipeline, checks)


def _check(name: str, job: Any, *, is_first_try: bool) -> CiCheck:
    # Other CI posts its results as jobs too. It has a description and a link, and no log.
    is_build, status = "/Ci::Build/" in job["id"], job["detailedStatus"] or {}
    summary = "\n".join(filter(None, (status.get("label"), status.get("detailsPath"))))
    number = str(responses.number_of(job["id"])) if is_build else None
    state = _ENDED.get(job["status"], CheckState.PENDING)
    return JobCheck(name, state, _end_of(job), summary, number, is_first_try)


def _of_the_pipeline(name: str, pipeline: Any, jobs: list[CiCheck]) -> list[CiCheck]:
    """Return a check for what the jobs do not show: that more will run, or that none could."""
    status = pipeline["status"]
    has_verdict = any(job.state is not CheckState.PASSED for job in jobs)
    if status in ("SUCCESS", "SKIPPED") or (status in _VERDICTS and has_verdict):
        return []
    return [CiCheck(name, _ENDED.get(status, CheckState.PENDING), _end_of(pipeline), pipeline["failureReason"] or "")]


def _end_of(node: Any) -> float:
    return timestamp(node["finishedAt"]) if node["finishedAt"] else 0.0
