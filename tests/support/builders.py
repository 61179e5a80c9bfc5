from pathlib import Path

from fleet.model.config import Config
from fleet.model.runs import Run, RunKind
from fleet.model.settings import HarnessKind, Profile, Repo, TrackerKind, WorkerKind


def a_repo(name="org/api", **changes):
    fields = {
        "url": f"/srv/{name}.git",
        "checkout": Path("/workspace") / name,
        "enabled": True,
        "profile": "p",
        "worker": WorkerKind.BUILTIN,
        "tracker": TrackerKind.LOCAL,
        "branch": None,
        "setup": None,
        "verify": None,
        "run_timeout": 60.0,
        "stall_timeout": 60.0,
        "stop_grace": 1.0,
        "max_attempts": 3,
        "retry_backoff": 60.0,
        "max_log_size": 10**6,
    }
    return Repo(name=name, **fields | changes)


def a_profile(name="p", **changes):
    return Profile(name, **{"harness": HarnessKind.COMMAND, "command": ("true",), "account": name} | changes)


def a_config(repos, profiles=None, slots=2, **changes):
    return Config(
        node_id="node",
        repos={repo.name: repo for repo in repos},
        profiles={profile.name: profile for profile in profiles or [a_profile()]},
        slots=slots,
        slots_set_by="parallel_repos",
        poll_interval=60.0,
        git_timeout=30.0,
        **changes,
    )


def a_run(name, task, *, node="node", profile="p", at=0.0, **changes):
    """A run on a Task, or a suite run in the repo of that name."""
    if isinstance(task, str):
        return Run(name, task, RunKind.SUITE, node, profile, at, **changes)
    return Run(name, task.repo, RunKind.TASK, node, profile, at, task_id=task.id, task_key=task.key, **changes)
