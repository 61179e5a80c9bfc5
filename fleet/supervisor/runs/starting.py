"""From the decision to start to a running worker: sync the checkout, read the task once more, and launch."""

import logging
import os
from dataclasses import replace

from fleet.harness.discovery import missing_requirement
from fleet.model.config import Config
from fleet.model.fit import misfit
from fleet.model.holds import NO_PROGRESS, UNREADABLE, Hold, Scope
from fleet.model.routing import OnDoubt, TaskText
from fleet.model.runs import Run, RunKind
from fleet.model.settings import Repo
from fleet.model.subtasks import depth_of
from fleet.model.sync import Synced
from fleet.model.tasks import Task, TaskState
from fleet.observe.snapshot import observe, repo_fingerprint
from fleet.policy import sharing, transitions
from fleet.policy.decisions import Start
from fleet.policy.holds import describe_hold
from fleet.process.locks import Lock
from fleet.routing.doubt import open_question
from fleet.store.store import Store
from fleet.supervisor import suite_lines
from fleet.supervisor.control_state import ControlState
from fleet.supervisor.intake import former_source
from fleet.supervisor.intake.after_sync import apply_sync, hold_repo
from fleet.supervisor.intake.issues import Intake
from fleet.supervisor.intake.other_work import OtherWork
from fleet.supervisor.intake.probing import Prober
from fleet.supervisor.isolation import remote_retry_wait
from fleet.supervisor.runs.assignments import make_assignment
from fleet.supervisor.runs.attachments import fetch_attachments
from fleet.supervisor.runs.branch_head import head_to_build_on, still_due, with_pulls_base
from fleet.supervisor.runs.launch import Launcher
from fleet.supervisor.runs.preflight import Preflight
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import TRANSIENT_FAULTS, PullState, TrackerError, TrackerFault
from fleet.trackers.remotes import remote_of
from fleet.trackers.rewriting import text_digest
from fleet.workspace.sync import synced

log = logging.getLogger(__name__)


class Starter:
    def __init__(self, store: Store, control: ControlState, connections: Connections, prober: Prober) -> None:
        self._store = store
        self._control = control
        self._state = control.sources.state
        self._connections = connections
        self._prober = prober
        self._preflight = Preflight(store, self._state, connections)
        self.launcher = Launcher(store, self._state)

    async def start(self, config: Config, action: Start) -> None:
        repo, is_suite = config.repos[action.repo], action.kind is RunKind.SUITE
        if is_suite and not await self._suite_has_work(config, repo):
            return
        published = self._store.tasks.published_without_pull(repo.name)
        async with synced(repo, remote_of(config, repo), lock_timeout=config.git_timeout) as (result, lock):
            if result.base and lock:
                await apply_sync(self._store, repo, result, published)
                if action.task is None:
                    self._launch(config, action, None, result, None, lock)
                    return
                task, text = await self._reread(config, repo, action.task)
                if text and _is_as_planned(task, action, config) and await self._preflight.passes(config, task, result):
                    head = await head_to_build_on(self._store, config, task, action.kind, result)
                    is_a_round = action.kind is RunKind.FOLLOW_UP
                    if due := still_due(self._store, repo, task, head) if head and is_a_round else task:
                        result = await with_pulls_base(config, due, result) if is_a_round else result
                        text = await fetch_attachments(self._connections, config, action, text)
                        self._launch(config, replace(action, task=due), text, result, head, lock)
                return
        if is_suite:
            suite_lines.not_synced(repo, result)
        self._store.runs.move_to_back(repo.name)  # Or dead remotes would always be first in line.
        hold = hold_repo(self._store, config, repo, result, self._store.now())
        log.warning("%s", describe_hold(hold, self._store.now()), extra={"event": "held", "repo": repo.name})

    async def _suite_has_work(self, config: Config, repo: Repo) -> bool:
        """Read the queue again. The suite's own program has the last word, and the chance to requeue stale claims."""
        if repo.polled_at or config.probe_for(repo):
            await self._prober.read(config, [repo], refresh=True)
        now = self._store.now()
        ours = observe(self._store, self._state, config, now).queues[repo.name]
        if not ours.batch or not (program := config.confirming_probe_for(repo)):
            return bool(ours.batch)
        theirs = await self._prober.ask(program, config, repo)
        if not theirs.batch:
            detail = (
                theirs.error or f"{program} finds no issue that may start, though the fleet counts {ours.ready} ready."
            )
            settings = repo_fingerprint(config, repo.name)
            hold = Hold(Scope.REPO, repo.name, NO_PROGRESS, detail, now, settings=settings, queue=ours.signature)
            self._store.holds.record_failure(hold, remote_retry_wait(config))
        return bool(theirs.batch)

    async def _reread(self, config: Config, repo: Repo, task: Task) -> tuple[Task, TaskText | None]:
        """The task, its route and its text as they stand this moment. It gets no text if it should not run."""
        try:
            async with self._connections.visit(config, repo, task) as (issues, host):
                stored = self._store.tasks.get(task.id) or task
                others, routers = OtherWork(self._store, issues, host, repo), self._prober.watcher.routers
                forge = await self._connections.forge_issues(config, repo)
                task, text = await Intake(issues, repo, routers, config.routing, others, forge=forge).one(stored)
                if task != stored:
                    self._store.tasks.save_issue(task, self._store.now())
                if task.gate or task.state not in (TaskState.READY, TaskState.PUBLISHED):
                    return task, None
                pull = await host.find_pull(repo.name, task.branch_in(repo), issue=task.key)
        except TrackerError as error:
            if task.is_from_former_source(repo) and error.fault not in TRANSIENT_FAULTS:
                self._store.tasks.save_issue(former_source.unreadable(task, error), self._store.now())
                return task, None
            self._prober.watcher.fail(repo, error)
            if error.fault not in (TrackerFault.RATE_LIMITED, TrackerFault.NO_LOGIN):
                # A hold that is over already. It only sends the task to the back, in case the fault is its own.
                now = self._store.now()
                self._store.holds.place(Hold(Scope.TASK, task.name, UNREADABLE, str(error), now, until=now))
            return task, None
        if self._store.holds.get(Scope.TASK, task.name, UNREADABLE):
            self._store.holds.lift(Scope.TASK, task.name, UNREADABLE)
        # An issue's number is never used twice, but `local-1` and a campaign's name can be.
        if pull and not (task.has_issue or task.run_id or task.change):
            disowned = transitions.with_earlier_pull(task, pull)
            can_start = self._store.tasks.advance(task, disowned) and disowned.state is TaskState.READY
            return disowned, text if can_start else None
        # A pull request that the store does not know of, because it was lost or is another node's, counts too.
        is_unknown = pull and pull.state is PullState.OPEN and pull.number != task.pull
        if pull and (is_unknown or transitions.has_ended_since_retry(task, pull)):
            self._store.tasks.advance(task, transitions.with_pull(task, pull))
            return task, None
        return task, text

    def _launch(
        self, config: Config, action: Start, text: TaskText | None, result: Synced, head: str | None, lock: Lock
    ) -> None:
        repo, is_suite = config.repos[action.repo], action.kind is RunKind.SUITE
        # The sync took time, in which a stop, a new config or a hold may have arrived.
        self._control.refresh()
        now = self._store.now()
        snapshot = observe(self._store, self._state, self._control.config, now)
        is_halted = self._control.halt or (snapshot.suite_halted and is_suite)
        if snapshot.config is not config or is_halted or snapshot.hold_on(action.profile, now, needs_skill=is_suite):
            return
        if snapshot.low_disk or (config.active_hours and not config.active_hours.include(now)):
            return
        if action.task and repo.is_parallel and sharing.is_overtaken(repo, action.task, snapshot, now):
            return
        assignment = make_assignment(self._store, self._state, snapshot, action, result, head, now)
        if text and action.kind is RunKind.TASK:
            assignment = replace(assignment, text_digest=text_digest(text.title, text.body), depth=depth_of(text.body))
        run = self.launcher.launch(config, assignment, action.task, text, lock, now)
        if run and is_suite:
            if run.pid is None or missing_requirement(action.profile, os.environ, needs_skill=True):
                suite_lines.spawn_failed(repo)
            else:
                suite_lines.launched(config, repo, action.profile, result)
        if result.detail:
            log.info("%s: %s", repo.name, result.detail, extra={"event": result.state, "repo": repo.name})
        if run:
            _announce(run)


def _is_as_planned(task: Task, action: Start, config: Config) -> bool:
    """Whether the task's new route leaves it to the same profile. If not, the planner decides again."""
    assert action.task
    if (task.state, task.hints.handed_in) != (action.task.state, action.task.hints.handed_in):
        return False
    if action.kind is RunKind.FOLLOW_UP or task.hints.handed_in:
        return True
    if config.routing.on_doubt is not OnDoubt.PROCEED and open_question(task) != open_question(action.task):
        return False
    has_its_profile = config.profile_for(task) == config.profile_for(action.task)
    return action.kind is not RunKind.TASK or (has_its_profile and not misfit(action.profile, task.labels))


def _announce(run: Run) -> None:
    fallback = f", since {run.fallback_from} is held" if run.fallback_from else ""
    is_task = run.kind is RunKind.TASK
    how = f" ({run.route.workflow}, {run.route.role}, {run.route.tier})" if run.route and is_task else ""
    what = f"{f'{run.kind} ' if run.task and not is_task else ''}run {run.id}{how}"
    fields = {"event": "started", "repo": run.repo, "task": run.task, "run": run.id}
    log.info("%s: started %s with the profile %s%s", run.subject, what, run.profile, fallback, extra=fields)
