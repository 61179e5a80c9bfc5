"""Gathering what the planner needs from the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.holds import PROTECTED, Hold, Scope, fingerprint
from fleet.model.nodes import RETIRED_AFTER, Node
from fleet.model.queues import Queue, queue_signature
from fleet.model.runs import Outcome, Run, RunKind, Usage
from fleet.model.settings import Repo, SandboxSettings, WorkerKind
from fleet.model.tasks import Task, TaskState
from fleet.model.units import show_size
from fleet.policy.snapshot import Halt, Snapshot
from fleet.process.files import free_space, read_record
from fleet.process.stopfile import Stop
from fleet.process.suiteflag import flag_in_force
from fleet.routing.doubt import with_question_gate
from fleet.routing.effort import most_thinking
from fleet.store.store import Store


def observe(
    store: Store,
    state: StateFolder,
    config: Config,
    now: float,
    *,
    starting: Mapping[str, str] | None = None,
    halt: Halt | None = None,
    is_stopping: bool = False,
) -> Snapshot:
    live, orphans = store.runs.live(), store.runs.orphans()
    tasks = [with_question_gate(task, config.routing) for task in store.tasks.open()]
    names = {task.name for task in tasks}
    running = map(config.repos.get, {run.repo for run in (*live, *orphans)})
    parallel = [repo for repo in running if repo and repo.is_parallel]
    admitted = {run.repo for run in live} - {repo.name for repo in parallel}
    queues = _queues(store, config, tasks, now)
    accounts = config.accounts
    reserved = (name for name, account in accounts.items() if account.reserve)
    weeks = [*(store.runs.latest_with_weekly_quota(name, now) for name in reserved), *_at_reserve(live, state)]
    return Snapshot(
        config=config,
        tasks=tasks,
        live=live,
        starting={repo: profile for repo, profile in (starting or {}).items() if repo not in admitted},
        holds=[hold.redated(now) for hold in store.holds.all() if _still_applies(hold, config, queues, names)],
        turns=store.runs.turns(),
        halt=halt,
        is_stopping=is_stopping,
        queues=queues,
        suite_halted=flag_in_force(state, now) if queues else None,
        low_disk=low_disk(config, state),
        orphans=orphans,
        peers=peers(store, now),
        job_claims=store.job_claims.of_others(),
        publishers=_publishers(store, config, tasks),
        red_bases={repo.name for repo in parallel if _has_red_base(store, state, repo)},
        spent=store.runs.spent(now) if any(account.has_budget for account in accounts.values()) else (),
        weeks={run.account: run for run in weeks if run},
    ).with_limits(now)


def stop_halt(stop: Stop | None) -> Halt | None:
    return Halt(f"the fleet is {stop}", needs_resume=True) if stop else None


def peers(store: Store, now: float) -> list[Node]:
    nodes = store.nodes.all() if store.node else []
    return [node for node in nodes if node.name != store.node and now - node.last_tick_at < RETIRED_AFTER]


def _at_reserve(live: Iterable[Run], state: StateFolder) -> Iterator[Run]:
    """This node's live suite runs that have crossed their account's reserve, each with what it knows of the week."""
    for run in live:
        with suppress(OSError):  # A folder that cannot be read is for collection to report.
            if run.kind is RunKind.SUITE and (usage := read_record(state.run(run.id).known_usage, Usage)):
                yield replace(run, usage=usage)


def _publishers(store: Store, config: Config, tasks: list[Task]) -> dict[str, str]:
    """For each task whose commit is on another node, that node. No other can publish it."""
    runs = (store.runs.get(task.run_id) for task in tasks if store.node and task.state is TaskState.PUBLISHING)
    return {run.task_id: run.node for run in runs if run and run.task_id and not config.owns(run)}


def _has_red_base(store: Store, state: StateFolder, repo: Repo) -> bool:
    """Whether the base of the repo's latest run is red, by that run's outcome or by this node's check."""
    from fleet.evidence import base_checks  # Only parallel repos need it, and `status` should start quickly.

    last = store.runs.last_in(repo.name)
    if last is None or last.base_commit is None:
        return False
    return last.outcome is Outcome.BASE_RED or base_checks.is_known_to_block(state, repo, last.base_commit)


def low_disk(config: Config, state: StateFolder) -> str | None:
    workspace = next((repo.checkout.parent for repo in config.repos.values()), state.path)
    for place in (state.path, workspace, config.work_dir):
        if free_space(place) < config.min_free_disk:
            floor = show_size(config.min_free_disk)
            remedy = "Nothing starts until it has more. `autospec-fleet gc` shows what takes the space."
            return f"the disk that holds {place} has less free space than min_free_disk ({floor}). {remedy}"
    return None


def repo_fingerprint(config: Config, name: str) -> str:
    repo = config.repos.get(name)
    return fingerprint((repo, repo and config.profiles.get(repo.profile or "")))


def checks_fingerprint(repo: Repo) -> str:
    """A fingerprint of the settings that decide whether a base is red. It is the same on every node."""
    environment = (repo.env, repo.pass_env) if repo.env or repo.pass_env else ()  # As in holds that 0.1.0 stored.
    return fingerprint((repo.branch, repo.setup, repo.verify, *environment, *_portable(repo.sandbox)))


def _portable(sandbox: SandboxSettings | None) -> tuple[object, ...]:
    """The sandbox's settings with only the last part of each path, since the rest differs from node to node."""
    if sandbox is None:
        return ()
    paths = (sandbox.read, sandbox.write, map(Path, sandbox.command))
    return (sandbox.allow_hosts, *([path.name for path in group] for group in paths))


def _queues(store: Store, config: Config, tasks: list[Task], now: float) -> dict[str, Queue]:
    """The queues as they were last seen. A suite repo with no forge or probe has its local tasks as its queue."""
    seen = {
        name: queue
        for name, queue in store.queues.all().items()
        if (repo := config.repos.get(name)) and (repo.polled_at or config.probe_for(repo))
    }
    ready = defaultdict(list)
    for task in tasks:
        if task.state is TaskState.READY:
            ready[task.repo].append(task)
    local = (repo for repo in config.repos.values() if not (repo.has_server or config.probe_for(repo)))
    waiting = {repo.name: ready[repo.name] for repo in local if repo.worker is WorkerKind.AUTOSPEC_RUN}
    return seen | {
        name: Queue(
            name,
            now,
            ready=len(queued),
            batch=min(len(queued), 1),
            signature=queue_signature(task.key for task in queued),
            empty_since=None if queued else 0.0,
            thinking=most_thinking(task.route for task in queued),
        )
        for name, queued in waiting.items()
    }


def _still_applies(hold: Hold, config: Config, queues: Mapping[str, Queue], open_tasks: Set[str]) -> bool:
    """Whether a hold's cause may still be there. It is gone once the task, queue or config that failed is."""
    if hold.scope in (Scope.TASK, Scope.ISSUE) and hold.name not in open_tasks:
        return False
    if hold.queue and hold.name in queues and hold.queue != queues[hold.name].signature:
        return False
    if hold.settings is None:
        return True
    if hold.scope is Scope.PROFILE:
        return hold.settings == fingerprint(config.profiles.get(hold.name))
    if hold.scope is Scope.TASK:
        repo = config.repos.get(hold.repo)
        if hold.cause == PROTECTED:
            return repo is None or hold.settings == fingerprint(repo.protected_paths)
        return repo is not None and hold.settings == checks_fingerprint(repo)
    return hold.settings == repo_fingerprint(config, hold.repo)
