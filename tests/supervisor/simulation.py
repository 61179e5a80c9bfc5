"""The real planner, admission and store through seeded ticks of random outcomes, holds and restarts.

Only the workers and the clock are made up. The checks use the simulation's own ledger, never the store's.
"""

import argparse
import logging
import random
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from fleet.model.folders import StateFolder
from fleet.model.holds import Scope
from fleet.model.hours import Hours
from fleet.model.runs import CHARGED, Assignment, MissingResource, Outcome, Result, Run, Usage
from fleet.model.settings import HarnessKind
from fleet.model.spending import Account
from fleet.model.tasks import TaskState
from fleet.model.units import DAY, HOUR
from fleet.observe.snapshot import observe
from fleet.policy.decisions import Code, Park, Start
from fleet.policy.plan import plan
from fleet.process.files import write_record
from fleet.store.store import Store
from fleet.supervisor import requests
from fleet.supervisor.runs.admission import admit
from fleet.supervisor.runs.collect import record
from tests.support.builders import a_config, a_profile, a_repo

ACCOUNTS = {
    "metered": Account(daily_usd=30, max_parallel=2),
    "tokens": Account(daily_tokens=9_000_000),
    "plan": Account(daily_usd=60, daily_tokens=30_000_000, reserve=0.3),
}
CLAUDE = {"harness": HarnessKind.CLAUDE, "command": ()}
PROFILES = (
    a_profile("cheap", account="metered", escalate_to="strong", fallback_to="other", **CLAUDE),
    a_profile("strong", account="plan", fallback_to="cheap", **CLAUDE),
    a_profile("other", account="tokens", escalate_to="strong", max_parallel=2, **CLAUDE),
)
REPOS = [
    a_repo(f"org/r{n}", profile=PROFILES[n % 3].name, max_attempts=1 + n % 4, max_usd=(None, 4.0)[n % 2])
    for n in range(8)
]
REPOS[:3] = [replace(repo, parallel_tasks=3) for repo in REPOS[:3]]
CONFIG = a_config(REPOS, PROFILES, slots=5, accounts=ACCOUNTS, active_hours=Hours(6 * 60, 4 * 60))
OUTCOMES = [*Outcome, *[Outcome.VERIFIED] * 4]
OUTCOMES = [outcome for outcome in OUTCOMES if outcome not in (Outcome.FINISHED, Outcome.ROUTED)]
ROUNDING = 1e-6


@dataclass
class Spending:
    run: Run
    usd: float
    tokens: int
    ended_at: float | None = None


class Simulation:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.state = StateFolder(folder)
        self.store = Store.open(self.state.database)
        self.now = 1_800_000_000.0
        self.starting = {}
        self.ledger = []
        self.attempts, self.task_usd = Counter(), defaultdict(float)
        self.reserved_until = 0.0
        self.seen = Counter()

    def run(self, ticks):
        for _ in range(ticks):
            self.now += self.random.choice((5, 60, 300, 900))
            self.disturb()
            for entry in self.live():
                if self.random.random() < 0.3:
                    self.end(entry)
            for repo in list(self.starting):
                if self.random.random() < 0.7:  # A sync takes time, in which the plan goes stale.
                    self.launch(*self.starting.pop(repo))
            self.tick()
        self.store.__exit__()
        return self.seen

    def live(self):
        return [entry for entry in self.ledger if entry.ended_at is None]

    def observe(self):
        starting = {repo: decision.profile.name for repo, (decision, _) in self.starting.items()}
        return observe(self.store, self.state, CONFIG, self.now, starting=starting)

    def tick(self):
        snapshot = self.observe()
        decided = plan(snapshot, self.now)
        for action in decided.actions:
            self.seen[action.code] += 1
            if isinstance(action, Start):
                self.starting[action.repo] = action, snapshot.ledger(self.now).grant(action.profile, action.task)
            else:
                state = TaskState.PARKED if isinstance(action, Park) else TaskState.DONE
                self.store.tasks.advance(action.task, replace(action.task, state=state))
        for repo, decision in decided.repos.items():
            self.seen[str(decision.code)] += not isinstance(decision, Start)
            if decision.code is Code.IDLE and self.random.random() < 0.3:
                for _ in range(2 * CONFIG.repos[repo].parallel_tasks - 1):
                    self.store.tasks.add(repo, "A task", "", (), self.now)

    def disturb(self):
        roll, profile = self.random.random(), self.random.choice(PROFILES)
        if roll < 0.01:
            self.seen["restart"] += 1
            self.store.__exit__()
            self.store, self.starting = Store.open(self.state.database), {}
        elif roll < 0.012:
            requests.pause(self.store, profile, None)
        elif roll < 0.07:
            requests.resume_profile(self.store, profile)
        elif roll < 0.17:
            self.attend_to_a_stuck_task()

    def attend_to_a_stuck_task(self):
        held = {hold.name for hold in self.store.holds.all() if hold.scope is Scope.TASK and hold.until is None}
        stuck = [task for task in self.store.tasks.open() if task.state is TaskState.PARKED or task.name in held]
        if task := self.random.choice(stuck) if stuck else None:
            if self.random.random() < 0.5:
                requests.cancel(self.store, self.state, task)
            else:
                requests.retry(self.store, self.state, task)
                self.attempts[task.name], self.task_usd[task.name] = 0, 0.0
                self.seen["retry"] += 1

    def launch(self, decision, stale_grant):
        profile, task, snapshot = decision.profile, decision.task, self.observe()
        if snapshot.hold_on(profile, self.now, needs_skill=False) or not CONFIG.active_hours.include(self.now):
            return
        # The stale one stands for another node's, which was worked out before ours were admitted.
        grant = self.random.choice((stale_grant, snapshot.ledger(self.now).grant(profile, task)))
        work = Assignment(f"run-{self.seen['run']}", CONFIG.repos[task.repo], profile, task, "base", grant=grant)
        work = replace(work, shares_repo=bool(snapshot.runs_in(task.repo)))
        if not (run := admit(self.store, CONFIG, work, task, self.now)):
            self.seen["refused"] += 1
            return
        self.seen["run"] += 1
        folder = self.state.run(run.id)
        folder.path.mkdir(parents=True)
        write_record(folder.assignment, work, durable=False)
        self.ledger.append(Spending(run, grant.usd or 0, grant.tokens or 0))
        self.check(work)

    def check(self, work):
        task, name, repo = work.task.name, work.profile.account, work.repo
        self.ledger = [entry for entry in self.ledger if not entry.ended_at or entry.ended_at > self.now - DAY]
        account, live = ACCOUNTS[name], [entry.run for entry in self.live()]
        ledger = [entry for entry in self.ledger if entry.run.account == name]
        assert self.attempts[task] < repo.max_attempts, f"{task} passed max_attempts"
        if repo.max_usd:
            assert 0 < work.grant.usd <= repo.max_usd - self.task_usd[task] + ROUNDING, f"{task} passed max_usd"
        if account.daily_usd:
            assert work.grant.usd > 0, f"{name} got no grant"
            assert sum(entry.usd for entry in ledger) <= account.daily_usd + ROUNDING, f"{name} passed daily_usd"
        if account.daily_tokens:
            assert work.grant.tokens > 0, f"{name} got no grant"
            assert sum(entry.tokens for entry in ledger) <= account.daily_tokens, f"{name} passed daily_tokens"
        assert not account.reserve or self.now >= self.reserved_until, f"{name} used its reserve"
        assert sum(run.account == name for run in live) <= (account.max_parallel or 99), f"{name} passed max_parallel"
        assert len({run.task for run in live}) == len(live) <= CONFIG.slots, "too many runs"
        assert sum(run.repo == repo.name for run in live) <= repo.parallel_tasks, f"{repo.name} passed parallel_tasks"
        self.seen["shared_repo"] += work.shares_repo

    def end(self, entry):
        run, outcome = entry.run, self.random.choice(OUTCOMES)
        usage = Usage(round(self.random.expovariate(0.7), 4), self.random.randrange(1, 1_500_000), 1000)
        entry.usd, entry.tokens, entry.ended_at = usage.cost_usd, usage.input_tokens + 1000, self.now
        if outcome in CHARGED and self.random.random() < 0.2:
            usage, entry.usd, entry.tokens = Usage(), 1.0, 500_000  # As the docs say of a silent harness.
        elif run.account == "plan":
            used, ends_at = self.random.uniform(0, 0.73), self.now + self.random.uniform(1, 30) * HOUR
            usage = replace(usage, quota={"seven_day": used}, week_ends_at=ends_at)
            self.now += 1  # So that it is plain which run reported last.
            entry.ended_at, self.reserved_until = self.now, ends_at if used >= 0.7 else 0.0
        lacking = self.random.choice((None, MissingResource.BUDGET)) if outcome is Outcome.USAGE_LIMIT else None
        result = Result(outcome, "by chance.", self.now, usage=usage, lacking=lacking)
        self.attempts[run.task] += outcome in CHARGED
        self.task_usd[run.task] += entry.usd
        for _ in range(self.random.choice((1, 1, 2))):  # A restart may collect a run again.
            record(self.store, run, self.state.run(run.id), result, self.now)


def main():
    parser = argparse.ArgumentParser(prog="scripts/simulate", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--ticks", type=int, default=100_000)
    options = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        seen = Simulation(Path(folder), options.seed).run(options.ticks)
    sys.stdout.write(f"{options.ticks:,} ticks, and no limit was passed.\n")
    sys.stdout.writelines(f"{number:9,} {what}\n" for what, number in seen.most_common())


if __name__ == "__main__":
    main()
