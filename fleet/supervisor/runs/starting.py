"""From the decision to start to a running worker: sync the checkout, ask the tracker once more, launch."""

import logging
import os
from dataclasses import replace

from fleet.harness.discovery import what_is_missing
from fleet.model.config import Config
from fleet.model.fit import misfit
from fleet.model.holds import NO_PROGRESS, UNREADABLE, Hold, Scope
from fleet.model.queues import Queue
from fleet.model.routing import OnDoubt, TaskText
from fleet.model.runs import ESCALATING, Assignment, Run
from fleet.model.settings import Repo, TrackerKind, WorkerKind
from fleet.model.sync import Synced
from fleet.model.tasks import Task, TaskState
from fleet.model.units import MINUTE
from fleet.observe.snapshot import observe, repo_fingerprint
from fleet.policy.decisions import Decision, describe_hold
from fleet.process.clock import Clock
from fleet.process.locks import Lock
from fleet.routing.doubt import open_question
from fleet.routing.effort import own_thinking, with_profile
from fleet.store.store import Store
from fleet.supervisor import suite_lines
from fleet.supervisor.control_state import ControlState
from fleet.supervisor.intake.after_sync import apply_sync, hold_repo, remote_retry_wait
from fleet.supervisor.intake.issues import Intake
from fleet.supervisor.intake.probing import Prober
from fleet.supervisor.runs.earlier_runs import describe_failure, runs_since_reset, saved_work
from fleet.supervisor.runs.launch import Launcher, new_run_id
from fleet.trackers.connections import Connections
from fleet.trackers.protocols import PullState, TrackerError, TrackerFault
from fleet.trackers.pulls import follow, has_ended_since_retry, task_with
from fleet.workspace.sync import synced

log = logging.getLogger(__name__)

ROUTER_TIMEOUT = 10 * MINUTE


class Starter:
    def __init__(self, store: Store, control: ControlState, forges: Connections, prober: Prober, clock: Clock) -> None:
        self._store = store
        self._control = control
        self._forges = forges
        self._prober = prober
        self._clock = clock
        self.launcher = Launcher(store, control.sources.state)

    async def start(self, config: Config, decision: Decision) -> None:
        repo = config.repos[decision.repo]
        is_suite = repo.worker is WorkerKind.AUTOSPEC_RUN
        if is_suite and not await self._has_work(config, repo):
            return
        published = self._store.tasks.published(repo.name)
        async with synced(repo, config.git_timeout, patience=config.git_timeout) as (result, lock):
            if result.base and lock:
                apply_sync(self._store, repo, result, published)
                if decision.task is None:
                    self._launch(config, decision, None, result, lock)
                    return
                task, brief = await self._reread(config, repo, decision.task)
                if brief and _is_as_planned(task, decision, config):
                    self._launch(config, replace(decision, task=task), brief, result, lock)
                return
        if is_suite:
            suite_lines.not_synced(repo, result)
        self._store.runs.take_turn(repo.name)  # Or dead remotes would always be first in line.
        hold = hold_repo(self._store, config, repo, result, self._clock())
        log.warning(describe_hold(hold, self._clock()), extra={"event": "held", "repo": repo.name})

    async def _has_work(self, config: Config, repo: Repo) -> bool:
        """The suite's own program has the last word, and the chance to requeue stale claims."""
        if repo.api_url or config.probe_for(repo):
            await self._prober.read(config, [repo], refresh=True)
        now = self._clock()
        ours = observe(self._store, self._control.sources.state, config, now).queues[repo.name]
        if not ours.batch or not (program := config.second_opinion_for(repo)):
            return bool(ours.batch)
        theirs = await self._prober.ask(program, config, repo)
        if not theirs.batch:
            detail = theirs.error or f"{program} finds no issue that may start, though we count {ours.ready} ready."
            settings = repo_fingerprint(config, repo.name)
            hold = Hold(Scope.REPO, repo.name, NO_PROGRESS, detail, now, settings=settings, queue=ours.signature)
            self._store.holds.record_failure(hold, remote_retry_wait(config))
        return bool(theirs.batch)

    async def _reread(self, config: Config, repo: Repo, task: Task) -> tuple[Task, TaskText | None]:
        """The task, its route and its words as they stand this moment. No words if it should not run after all."""
        routers = self._prober.watcher.routers
        if task.tracker is TrackerKind.LOCAL:
            return routers.route_local(task, config.routing)
        try:
            async with self._forges.visit(config, repo) as (forge, host):
                task = self._store.tasks.get(task.repo, task.number) or task
                task, brief = await Intake(forge, repo, routers, config.routing).one(task)
                self._store.tasks.note(task, self._clock())
                if task.visible_state is not TaskState.READY:
                    return task, None
                pull = await host.find_pull(repo.name, task.branch, issue=str(task.number))
        except TrackerError as error:
            self._prober.watcher.fail(repo, error)
            if error.fault not in (TrackerFault.RATE_LIMITED, TrackerFault.NO_LOGIN):
                # A hold that is over already. It only sends the task to the back, in case the fault is its own.
                now = self._clock()
                self._store.holds.place(Hold(Scope.TASK, task.name, UNREADABLE, str(error), now, until=now))
            return task, None
        # A pull request that the store does not know of, because it was lost or is another node's, counts too.
        if pull and (has_ended_since_retry(task, pull) or (pull.state is PullState.OPEN and pull.number != task.pull)):
            follow(self._store, task, task_with(task, pull))
            return task, None
        return task, brief

    def _launch(self, config: Config, decision: Decision, brief: TaskText | None, result: Synced, lock: Lock) -> None:
        repo, profile, task = config.repos[decision.repo], decision.profile, decision.task
        assert profile
        assert result.base
        # The sync took time, in which a stop, a new config or a hold may have arrived.
        self._control.refresh()
        now = self._clock()
        snapshot = observe(self._store, self._control.sources.state, self._control.config, now)
        halted = self._control.halted or (snapshot.suite_halted and not task)
        if snapshot.config is not config or halted or snapshot.hold_on(profile, now, needs_skill=not task):
            return
        if snapshot.low_disk or (config.active_hours and not config.active_hours.include(now)):
            return
        queue = snapshot.queues.get(repo.name)
        assignment = Assignment(
            run_id=new_run_id(now),
            repo=repo,
            profile=profile,
            task=task,
            base=result.base,
            base_branch=result.branch,
            worker_id=None if task else config.worker_id(repo),
            queue=queue.signature if queue else None,
            settings=repo_fingerprint(config, repo.name),
            fallback_from=decision.fallback_from,
            is_router=decision.is_router,
            grant=snapshot.ledger(now).grant(profile, task),
            reserve=config.account(profile.account).reserve,
        )
        assignment = _as_routed(self._with_the_past(assignment), queue, config)
        run = self.launcher.launch(config, assignment, task, brief, lock, now)
        if run and not task:
            if run.pid is None or what_is_missing(profile, os.environ, needs_skill=True):
                suite_lines.spawn_failed(repo)
            else:
                suite_lines.launched(config, repo, profile, result)
        if result.detail:
            log.info("%s: %s", repo.name, result.detail, extra={"event": result.state, "repo": repo.name})
        if run:
            _announce(run)

    def _with_the_past(self, work: Assignment) -> Assignment:
        if not work.task:
            return work
        runs = runs_since_reset(work.task, self._store.runs.history(work.task.repo, work.task.number))
        failed = next((run for run in runs if run.outcome in ESCALATING), None)
        failure = describe_failure(failed, self._control.sources.state.run(failed.id)) if failed else None
        return replace(work, saved_work=saved_work(list(filter(self._control.config.owns, runs))), last_failure=failure)


def _is_as_planned(task: Task, decision: Decision, config: Config) -> bool:
    """If its new route changes who should take it, the planner decides again."""
    assert decision.task
    assert decision.profile
    if config.routing.on_doubt is not OnDoubt.PROCEED and open_question(task) != open_question(decision.task):
        return False
    has_its_profile = config.profile_for(task) == config.profile_for(decision.task)
    return decision.is_router or (has_its_profile and not misfit(decision.profile, task.labels))


def _as_routed(work: Assignment, queue: Queue | None, config: Config) -> Assignment:
    if work.is_router:
        timeout = min(work.repo.run_timeout or ROUTER_TIMEOUT, ROUTER_TIMEOUT)
        return replace(work, repo=replace(work.repo, run_timeout=timeout))
    if not (work.task and work.task.route):
        thinking = own_thinking(work.profile) or (queue and queue.thinking) or work.profile.thinking
        return replace(work, thinking=thinking)
    route = with_profile(work.task.route, work.profile)
    return replace(
        work,
        task=replace(work.task, route=route),
        thinking=route.thinking,
        slash_command=config.routing.commands.get(route.workflow),
    )


def _announce(run: Run) -> None:
    stand_in = f", since {run.fallback_from} is held" if run.fallback_from else ""
    how = f" ({run.route.workflow}, {run.route.role}, {run.route.tier})" if run.route and not run.is_router else ""
    what = f"{'router ' if run.is_router else ''}run {run.id}{how}"
    fields = {"event": "started", "repo": run.repo, "task": run.task, "run": run.id}
    log.info("%s: started %s with the profile %s%s", run.subject, what, run.profile, stand_in, extra=fields)
