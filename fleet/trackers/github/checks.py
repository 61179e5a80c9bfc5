"""Reads the checks on a commit and the logs of GitHub Actions, and runs failed jobs again. It uses REST's budget."""

import re
from typing import Any

from fleet.trackers.api import MOST_PAGES
from fleet.trackers.github.conditional import ConditionalReader
from fleet.trackers.github.responses import typed
from fleet.trackers.github.transport import Transport, path_segment, repo_path
from fleet.trackers.parsing import timestamp
from fleet.trackers.pull_reader import CheckState, CiCheck

_REFUSALS = (403, 404, 410)
_PAGE_SIZE = 100
_STATES = {
    **dict.fromkeys(("success", "neutral", "skipped"), CheckState.PASSED),
    **dict.fromkeys(("failure", "error", "timed_out"), CheckState.FAILED),
    "pending": CheckState.PENDING,
}
_LINE_TIME = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")


class GitHubChecks:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._conditional = ConditionalReader(transport)

    async def checks(self, repo: str, commit: str) -> list[CiCheck]:
        path = f"{repo_path(repo)}/commits/{path_segment(commit)}"
        with self._transport.parsing():
            if (runs := await self._list(f"{path}/check-runs", "check_runs")) is None:
                checks = await self._jobs(repo, commit)
            else:
                checks = [_check(run, is_job=(run.get("app") or {}).get("slug") == "github-actions") for run in runs]
            return checks + [_status(status) for status in await self._list(f"{path}/status", "statuses") or ()]

    async def log(self, repo: str, check: CiCheck) -> str:
        if not check.job:
            return ""
        response = await self._transport.send("GET", f"{repo_path(repo)}/actions/jobs/{check.job}/logs")
        if response.status_code in _REFUSALS:
            return ""
        if response.status_code != 302:
            raise self._transport.api.failure(response)
        text = _LINE_TIME.sub("", await self._transport.api.tail_without_token(response.headers["location"]))
        # The runner's clean-up follows the last error, and can be long enough to push that out of the excerpt.
        before, mark, after = text.rpartition("##[error]")
        return before + mark + after.partition("\n")[0] if mark else text

    async def rerun_once(self, repo: str, check: CiCheck, *, dry_run: bool) -> bool:
        actions = f"{repo_path(repo)}/actions"
        with self._transport.parsing():
            if not check.job or not (job := await self._if_allowed(f"{actions}/jobs/{check.job}")):
                return False
            path = f"{actions}/runs/{typed(job['run_id'], int)}"
            run = await self._transport.call("GET", path)
            if run["status"] != "completed":
                return True
            # GitHub counts the attempts, so neither a restart nor another node can cause a third.
            if run["run_attempt"] > 1:
                return bool(job["run_attempt"] < run["run_attempt"] and run["conclusion"] == "success")
            if dry_run:
                return True
            # All at once: after one job is started again, the run refuses to do so for another.
            response = await self._transport.send("POST", f"{path}/rerun-failed-jobs")
            if response.is_server_error:
                raise self._transport.api.failure(response)
            return response.is_success

    async def _jobs(self, repo: str, commit: str) -> list[CiCheck]:
        """Return the commit's checks as Actions lists them, for a token that is refused check runs."""
        path, checks = f"{repo_path(repo)}/actions/runs", []
        runs = sorted(await self._list(path, "workflow_runs", head_sha=commit) or (), key=lambda run: run["id"])
        for run in {(run["workflow_id"], run["event"]): run for run in runs}.values():
            jobs = await self._list(f"{path}/{typed(run['id'], int)}/jobs", "jobs") or ()
            checks += [_check(job, is_job=True) for job in jobs]
            if run["status"] != "completed":  # It may have jobs that are not listed yet.
                checks.append(CiCheck(str(run["name"]), CheckState.PENDING, 0.0))
        return checks

    async def _list(self, path: str, field: str, **params: str) -> list[Any] | None:
        """Return all of a list that comes wrapped in an object, or None if the token is refused it."""
        items: list[Any] = []
        for page in range(1, MOST_PAGES + 1):
            if (answer := await self._if_allowed(path, **params, per_page=_PAGE_SIZE, page=page)) is None:
                return None
            items += answer[field]
            if not answer[field] or len(items) >= answer["total_count"]:
                return items
        raise self._transport.api.too_many_pages()

    async def _if_allowed(self, path: str, **params: object) -> Any:
        response = await self._conditional.get(path, **params)
        return None if response.status_code in _REFUSALS else self._transport.json(response)


def _check(run: Any, *, is_job: bool) -> CiCheck:
    has_ended, output = run["status"] == "completed", run.get("output") or {}
    return CiCheck(
        typed(run["name"], str),
        _STATES.get(run["conclusion"], CheckState.INCONCLUSIVE) if has_ended else CheckState.PENDING,
        timestamp(run["completed_at"]) if run["completed_at"] else 0.0,
        "\n".join(filter(None, (output.get("title"), output.get("summary"), output.get("text")))),
        str(typed(run["id"], int)) if is_job else None,
    )


def _status(status: Any) -> CiCheck:
    summary = "\n".join(filter(None, (status["description"], status["target_url"])))
    state = _STATES.get(status["state"], CheckState.INCONCLUSIVE)
    return CiCheck(typed(status["context"], str), state, timestamp(status["updated_at"]), summary)
