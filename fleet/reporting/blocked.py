"""The hosts that the sandbox refused in the latest run of a task or a repo."""

from dataclasses import replace

from fleet.model.sandbox import describe_blocked
from fleet.model.tasks import Task
from fleet.observe.runs import with_latest_result
from fleet.policy.decisions import Waiting
from fleet.reporting.view import View


def with_blocked_hosts(view: View, why: Waiting, repo: str, task: Task | None) -> tuple[Waiting, tuple[str, ...]]:
    """The reason with a sentence on the hosts that are still blocked, and those hosts."""
    hosts = _still_blocked(view, repo, task)
    is_unsaid = hosts and describe_blocked(hosts) not in why.reason
    return replace(why, reason=f"{why.reason} {describe_blocked(hosts)}") if is_unsaid else why, hosts


def _still_blocked(view: View, repo: str, task: Task | None) -> tuple[str, ...]:
    """The hosts that were refused, or none once the config lists them all or has no sandbox."""
    settings = view.config.repos.get(repo)
    if settings is None or settings.sandbox is None:
        return ()
    run = view.store.runs.get(task.run_id) if task else view.store.runs.last_in(repo)
    hosts = with_latest_result(run, view.state).blocked_hosts if run else ()
    return () if set(hosts) <= set(settings.sandbox.allow_hosts) else hosts
