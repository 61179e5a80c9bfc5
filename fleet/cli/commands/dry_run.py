"""`run --dry-run`"""

import os

from fleet.cli.output import say, say_json, warn
from fleet.cli.view import read_queues, safe_to_read
from fleet.config import snapshot
from fleet.harness.discovery import what_is_missing
from fleet.model.config import Config, Sources
from fleet.model.queues import Queue
from fleet.model.settings import WorkerKind
from fleet.model.units import show_time
from fleet.observe.heartbeat import check_supervisor
from fleet.policy.decisions import Code, Decision
from fleet.reporting.status import Status
from fleet.store.store import Store
from fleet.supervisor.suite_lines import plain_command


def show_decisions(sources: Sources, *, resume: bool, as_json: bool) -> None:
    state = sources.state
    loaded = snapshot.valid(sources, save=False)
    config = loaded.config
    with Store.scratch_copy(state, config) as store:
        read_queues(store, config, safe_to_read(sources, config))
        unread = _assume_work(store, config)
        decisions = Status(store, state, loaded, check_supervisor(state), store.now(), heed_stop=not resume).decisions

    for decision in decisions:
        warn(*(f"warning: {decision.repo}: {doubt}" for doubt in _doubts(decision, config, unread)))
    if as_json:
        say_json(decisions=[_decision_json(decision, config) for decision in decisions])
        return
    for decision in decisions:
        repo = config.repos.get(decision.repo)
        if command := _command(decision, config):
            say(f"fleet: {decision.repo}: {command}")
        else:
            # Scripts written for the suite take any line on stdout that names one of its repos for a launch.
            show = warn if repo and repo.worker is WorkerKind.AUTOSPEC_RUN else say
            show(f"fleet: {decision.repo}: {decision.code}: {decision.reason}")


def _assume_work(store: Store, config: Config) -> dict[str, str]:
    """An autospec-run repo whose queue is unknown is shown as if it had work. Returns why each is unknown."""
    queues, unread = store.queues.all(), {}
    for repo in config.watched():
        queue = queues.get(repo.name)
        if repo.worker is WorkerKind.AUTOSPEC_RUN and (queue is None or queue.error):
            unread[repo.name] = queue.error if queue and queue.error else "The suite's program is not called unasked."
            store.queues.save(Queue(repo.name, store.now(), batch=1))
    return unread


def _doubts(decision: Decision, config: Config, unread: dict[str, str]) -> list[str]:
    if decision.code is not Code.START or not decision.profile:
        return []
    checkout = config.repos[decision.repo].checkout
    doubts = (
        f"its queue was not read, so it is shown as if it had work. {unread[decision.repo]}"
        if decision.repo in unread
        else None,
        None if checkout.exists() else f"it would first be cloned to {checkout}.",
        what_is_missing(decision.profile, os.environ, needs_skill=decision.task is None),
    )
    return list(filter(None, doubts))


def _command(decision: Decision, config: Config) -> str | None:
    is_suite = decision.code is Code.START and not decision.task
    return (
        plain_command(config, config.repos[decision.repo], decision.profile) if is_suite and decision.profile else None
    )


def _decision_json(decision: Decision, config: Config) -> dict[str, object]:
    return {
        "repo": decision.repo,
        "code": decision.code,
        "task": decision.task and decision.task.name,
        "profile": decision.profile and decision.profile.name,
        "command": _command(decision, config),
        "reason": decision.reason,
        "until": show_time(decision.until),
    }
