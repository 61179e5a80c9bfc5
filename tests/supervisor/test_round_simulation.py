"""Hostile histories of one pull request, through the real planner, admission, store, publisher and git.

Only the worker and the forge's answers are made up. The checks use the simulation's own ledger, never the store's.
"""

import random
from collections import Counter
from dataclasses import replace

import anyio
import pytest

from fleet.model.folders import StateFolder
from fleet.model.follow_up import PullStatus, Signal, Trigger
from fleet.model.runs import Assignment, Outcome, Result, RunKind
from fleet.model.sync import Synced, SyncState
from fleet.model.tasks import TaskState
from fleet.observe.snapshot import observe
from fleet.policy import follow_up
from fleet.policy.decisions import Publish, Reply, Start
from fleet.policy.plan import plan
from fleet.store.store import Store
from fleet.supervisor import requests
from fleet.supervisor.delivery.publish import Publisher
from fleet.supervisor.delivery.reply import post_reply
from fleet.supervisor.runs.admission import admit
from fleet.supervisor.runs.branch_head import head_to_build_on, still_due
from fleet.supervisor.runs.collect import record
from fleet.trackers.connections import Connections
from fleet.worker.run_files import write_assignment
from fleet.workspace.repository import Repository
from tests.support.builders import a_config, a_repo

BRANCH, MAX_ROUNDS = "fleet/task-1", 2
OUTCOMES = [*[Outcome.VERIFIED] * 5, Outcome.VERIFY_FAILED, Outcome.NO_CHANGE, Outcome.LOST, Outcome.STOPPED]


class History:
    def __init__(self, fleet, seed):
        self.random, self.remote = random.Random(seed), fleet.remote()
        self.state = StateFolder(fleet.state)
        fleet.git(fleet.root, "clone", "-q", self.remote.path, self.remote.checkout)
        self.repo = a_repo(url=str(self.remote.path), checkout=self.remote.checkout, max_rounds=MAX_ROUNDS)
        self.config, self.base = a_config([self.repo]), self.remote.git("rev-parse", "main")
        self.nodes = [Store.open(self.state.database) for _ in range(2)]
        self.plans, self.live, self.tip = [[], []], None, None
        self.comments, self.paid_for, self.open_round = {}, set(), None
        self.unrequested, self.seen = 0, Counter()
        self.nodes[0].tasks.add(self.repo.name, "A task", "", (), 0)

    async def play(self, steps):
        for step in range(steps):
            node = self.random.randrange(2)
            if self.tip:
                self.disturb(node, step, person_may_push=step > steps * 0.6)
            if self.live and self.random.random() < 0.7:
                self.end_run(self.nodes[node])
            # A node acts on the plan that it made last time, which the other node may have overtaken.
            for action in self.plans[node]:
                await self.carry_out(self.nodes[node], action)
            store, now = self.nodes[node], self.nodes[node].now()
            self.plans[node] = plan(observe(store, self.state, self.config, now), now).actions
        for store in self.nodes:
            store.__exit__()

    def disturb(self, node, step, person_may_push):
        store, roll = self.nodes[node], self.random.random()
        (task,) = store.tasks.all()
        if roll < 0.1:
            store.__exit__()
            self.nodes[node], self.plans[node] = Store.open(self.state.database), []
            self.seen["restart"] += 1
        elif roll < 0.17 and task.state is TaskState.PUBLISHED:
            requests.request_round(store, task, "Go on.")
        elif roll < 0.32 and person_may_push:
            self.tip = commit_on(self.remote.path, self.tip, f"By a person, {step}")
            self.remote.git("update-ref", f"refs/heads/{BRANCH}", self.tip)
            self.seen["push"] += 1
        elif roll < 0.8:  # A poll. The checks stay red, every comment was edited, and nothing is filtered out.
            edited = (replace(comment, text=f"Edit {step}") for comment in self.comments.values())
            signals = (Signal(f"ci:{self.tip}:test", Trigger.CI), *edited)
            store.tasks.save_status(task, PullStatus(self.tip, task.change.head, signals=signals))

    async def carry_out(self, store, action):
        connections = Connections(store, store.now)
        match action:
            case Start():
                await self.start(store, action)
            case Publish():
                await Publisher(store, self.state, connections).publish(action.task, self.config)
                before, self.tip = self.tip, self.remote.git("rev-parse", BRANCH)
                assert not before or Repository(self.remote.path, git_dir=self.remote.path).contains(self.tip, before)
            case Reply():  # A bot answers every reply.
                await post_reply(store, self.state, connections, action.task, self.config)
                self.comments[action.task.run_id] = Signal(f"comment:{action.task.run_id}", Trigger.REVIEW)

    async def start(self, store, action):
        task, synced = action.task, Synced(SyncState.CURRENT, base=self.base, branches=frozenset([BRANCH]))
        head = await head_to_build_on(store, self.config, task, action.kind, synced)
        if head and not (task := still_due(store, self.repo, task, head)):
            return
        round_ = follow_up.next_round(task, self.repo)
        run_id = f"run-{self.seen['run']}"
        work = Assignment(run_id, self.repo, action.profile, task, self.base, "main", action.kind, None, head, round_)
        if not (run := admit(store, self.config, work, task, store.now())):
            self.seen["refused"] += 1
            return
        assert self.live is None
        self.live, self.seen["run"] = (run, work), self.seen["run"] + 1
        self.state.run(run.id).path.mkdir(parents=True)
        write_assignment(self.state.run(run.id), work)
        assert not self.seen["push"] or round_.is_requested, "it acted unasked after a person's push"
        if action.kind is RunKind.FOLLOW_UP and round_ != self.open_round:
            self.check(round_)

    def check(self, round_):
        ids, is_requested = {signal.id for signal in round_.signals}, round_.is_requested
        assert ids
        assert not ids & self.paid_for, "a signal was acted on twice"
        self.paid_for |= ids
        self.unrequested = 0 if is_requested else self.unrequested + 1
        assert self.unrequested <= MAX_ROUNDS
        self.seen["at the limit"] += self.unrequested == MAX_ROUNDS
        self.seen["requested"] += is_requested

    def end_run(self, store):
        (run, work), self.live = self.live, None
        outcome = self.random.choice(OUTCOMES) if work.round else Outcome.VERIFIED
        self.open_round = work.round if outcome is Outcome.STOPPED else None
        commit = commit_on(self.remote.checkout / ".git", work.builds_on or self.base, run.id)
        self.remote.local("update-ref", f"refs/fleet/rescue/{run.id}", commit)
        result = Result(outcome, "", store.now(), commit_id=commit, base_commit=self.base)
        record(store, run, self.state.run(run.id), result, store.now())


def commit_on(git_dir, parent, message):
    return Repository(git_dir, git_dir=git_dir).commit(f"{parent}^{{tree}}", [parent], message)


@pytest.mark.parametrize("seed", range(3))
def test_no_history_passes_max_rounds_acts_twice_or_overwrites_a_commit(fleet, seed):
    history = History(fleet, seed)
    anyio.run(history.play, 250)
    assert [
        event for event in ("restart", "push", "refused", "requested", "at the limit") if not history.seen[event]
    ] == []
