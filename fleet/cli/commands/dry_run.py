"""`run --dry-run`"""

import os
from collections.abc import Iterator
from dataclasses import asdict

from fleet.cli.output import say, say_json, warn
from fleet.cli.view import read_queues, safe_to_read
from fleet.config import snapshot
from fleet.harness.discovery import missing_requirement
from fleet.model.config import Config, Sources
from fleet.model.frozen import frozen
from fleet.model.queues import Queue
from fleet.model.runs import RunKind
from fleet.model.settings import WorkerKind
from fleet.model.units import show_time
from fleet.observe.heartbeat import check_supervisor
from fleet.policy.decisions import Start, Waiting
from fleet.policy.explain import repo_state
from fleet.policy.holds import describe
from fleet.policy.issue_status import status_updates
from fleet.policy.plan import Plan
from fleet.reporting.status import Status
from fleet.store.store import Store
from fleet.supervisor.suite_lines import plain_command


@frozen
class _Row:
    """One decision, with the fields of the JSON."""

    repo: str
    code: str
    reason: str
    task: str | None = None
    profile: str | None = None
    command: str | None = None
    until: str | None = None


def show_decisions(sources: Sources, *, resume: bool, as_json: bool) -> None:
    state = sources.state
    loaded = snapshot.valid(sources, save=False)
    config = loaded.config
    with Store.scratch_copy(state, config) as store:
        read_queues(store, config, safe_to_read(sources, config))
        unread = _assume_work(store, config)
        plan = Status(store, state, loaded, check_supervisor(state), store.now(), heed_stop=not resume).plan
    for start in (decision for decision in plan.repos.values() if isinstance(decision, Start)):
        warn(*(f"warning: {start.repo}: {warning}" for warning in _start_warnings(start, config, unread)))
    if as_json:
        say_json(decisions=list(map(asdict, _rows(plan))))
        return
    for row in _rows(plan):
        repo = config.repos.get(row.repo)
        if row.command:
            say(f"fleet: {row.repo}: {row.command}")
        else:
            # Scripts written for the suite take any line on stdout that names one of its repos for a launch.
            show = warn if repo and repo.worker is WorkerKind.AUTOSPEC_RUN else say
            show(f"fleet: {row.repo}: {row.code}: {row.reason}")


def _rows(plan: Plan) -> Iterator[_Row]:
    """The actions on work that is under way, and then one row for each repo and for each further start."""
    config = plan.snapshot.config
    for action in (*plan.actions, *status_updates(plan)):
        if not isinstance(action, Start):
            yield _Row(action.repo, action.code, action.reason, action.task.name if action.task else None)
    for name, decision in plan.repos.items():
        if isinstance(decision, Waiting):
            yield _Row(name, repo_state(decision), describe(decision, plan.now), until=show_time(decision.until))
        else:
            command = (
                plain_command(config, config.repos[name], decision.profile) if decision.kind is RunKind.SUITE else None
            )
            yield _Row(
                name,
                decision.code,
                decision.reason,
                decision.task.name if decision.task else None,
                decision.profile.name,
                command,
            )
        for start in plan.later_starts(name):
            yield _Row(name, start.code, start.reason, start.task.name if start.task else None, start.profile.name)


def _assume_work(store: Store, config: Config) -> dict[str, str]:
    """Pretend that each autospec-run repo whose queue is unknown has work, and return why each is unknown."""
    queues, unread = store.queues.all(), {}
    for repo in config.watched():
        queue = queues.get(repo.name)
        if repo.worker is WorkerKind.AUTOSPEC_RUN and (queue is None or queue.error):
            unread[repo.name] = (
                queue.error
                if queue and queue.error
                else "To have the autospec suite read it, name its program with --queue-bin."
            )
            store.queues.save(Queue(repo.name, store.now(), batch=1))
    return unread


def _start_warnings(decision: Start, config: Config, unread: dict[str, str]) -> list[str]:
    checkout = config.repos[decision.repo].checkout
    warnings = (
        f"its queue was not read, so it is shown as if it had work. {unread[decision.repo]}"
        if decision.repo in unread
        else None,
        None if checkout.exists() else f"it would first be cloned to {checkout}.",
        missing_requirement(decision.profile, os.environ, needs_skill=decision.kind is RunKind.SUITE),
    )
    return list(filter(None, warnings))
