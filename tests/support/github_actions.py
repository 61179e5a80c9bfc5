"""The fake GitHub's checks: check runs, commit statuses, and the runs, jobs and logs of Actions."""

from dataclasses import dataclass

from fleet.model.units import show_time

STORAGE = "/storage/"
"""The path of the logs. Like GitHub's signed links, it needs no token."""


@dataclass
class Check:
    id: int
    name: str
    state: str
    """`pending`, or a conclusion."""
    at: int
    text: str
    is_job: bool
    attempt: int


@dataclass
class Commit:
    """A commit's checks by name. Its jobs all belong to one run, which has this id."""

    id: int
    checks: dict
    attempt: int = 1

    @property
    def jobs(self):
        return [check for check in self.checks.values() if check.is_job]


def rollup(commit):
    states = {check.state for check in commit.checks.values()} - {"success", "skipped", "neutral"}
    # One failure is enough, while other checks are still running.
    return "FAILURE" if states - {"pending"} else "PENDING" if states else "SUCCESS"


def stored_log(hub, path):
    jobs = (job for repo in hub.repos.values() for commit in repo.commits.values() for job in commit.jobs)
    job = next(job for job in jobs if path == f"{STORAGE}{job.id}")
    return "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in job.text.splitlines()).encode()


def show_job(commit, job):
    has_ended = job.state != "pending"
    return {
        "id": job.id,
        "run_id": commit.id,
        "run_attempt": job.attempt,
        "name": job.name,
        "status": "completed" if has_ended else "in_progress",
        "conclusion": job.state if has_ended else None,
        "completed_at": show_time(job.at) if has_ended else None,
    }


def show_check_run(commit, job):
    shown = {key: value for key, value in show_job(commit, job).items() if not key.startswith("run_")}
    return shown | {"app": {"slug": "github-actions"}, "output": {"title": None, "summary": None, "text": None}}


def show_run(commit):
    states = {job.state for job in commit.jobs}
    return {
        "id": commit.id,
        "name": "CI",
        "workflow_id": 1,
        "event": "pull_request",
        "run_attempt": commit.attempt,
        "status": "in_progress" if "pending" in states else "completed",
        "conclusion": None if "pending" in states else "success" if states == {"success"} else "failure",
    }


def show_status(check):
    return {
        "context": check.name,
        "state": check.state,
        "description": check.text,
        "target_url": None,
        "updated_at": show_time(check.at),
    }
