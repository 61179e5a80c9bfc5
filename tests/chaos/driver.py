"""Handing the fleet its work while faults are injected, and then letting it finish."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.chaos.checks.observation import Claims, Observation
from tests.chaos.checks.silence import is_at_rest
from tests.chaos.faults.catalog import weights
from tests.chaos.faults.log import FaultLog
from tests.chaos.faults.targets import NoTargetError
from tests.chaos.nodes import exit_code
from tests.chaos.testbed import MAX_ATTEMPTS, MAX_OPEN_PULLS

_FAULTS_AT_ONCE = 6
_HEAD_START = 5
"""How many steps of the workload come before their share of the faults."""
_TEND_EVERY = 4
_IDLE = 8
"""The seconds without news from an agent after which faults no longer wait for the work to catch up."""
_STUCK = 120
"""The seconds without any progress after which the run is given up, and judged as it is."""


class Driver:
    def __init__(self, bed, workload, rng, say):
        self._bed, self._workload, self._rng, self._say = bed, workload, rng, say
        self._weights = weights(bed)
        self._injecting = {}
        self._entries, self._news_at = 0, time.monotonic()
        self._tended_at = time.monotonic()
        self.log = FaultLog()

    def inject(self, wanted):
        """Go on until the work is handed over, `wanted` faults have landed, and each kind is among them.

        Work and faults wait for each other, so a slow machine meets as many faults in each run as a fast one.
        """
        steps, landed, wanted = self._workload.steps, self.log.landed, max(wanted, len(self._weights))
        total, progress, progress_at = len(steps), None, 0
        with ThreadPoolExecutor(_FAULTS_AT_ONCE) as pool:
            while steps or self._injecting or self._next_kinds(wanted):
                self._tend()
                for future in [future for future in self._injecting if future.done()]:
                    fault = self._injecting.pop(future)
                    with suppress(NoTargetError):
                        future.result()
                        landed[fault.__name__] += 1

                if steps and total - len(steps) < _HEAD_START + total * landed.total() / wanted and steps[0]():
                    steps.pop(0)
                is_idle = time.monotonic() - self._news_at > _IDLE
                is_due = landed.total() < wanted * (len(self._bed.journal.entries("started")) + 1) / total
                if (
                    (is_due or is_idle)
                    and len(self._injecting) < _FAULTS_AT_ONCE
                    and (kinds := self._next_kinds(wanted))
                ):
                    (fault,) = self._rng.choices(kinds, [self._weights[kind] for kind in kinds])
                    self._injecting[pool.submit(fault, self._bed, self.log, random.Random(self._rng.random()))] = fault

                if progress != (progress := (len(steps), landed.total())):
                    progress_at = time.monotonic()
                if time.monotonic() - progress_at > 2 * _STUCK or self._is_running_away():
                    break
                time.sleep(0.2)

    def finish(self):
        """Wait until no task can move, stop the fleet and clean up. Returns what could be observed of it."""
        bed, news, news_at = self._bed, None, 0
        while True:
            is_quiet = self._tend(is_calm=True) and not any(node.workers() for node in bed.nodes)
            if is_quiet and is_at_rest(self._observe(claims := Claims(bed.nodes[0]))):
                break
            if news != (news := self._entries):
                news_at = time.monotonic()
            if time.monotonic() - news_at > _STUCK or self._is_running_away():
                claims = Claims(bed.nodes[0])
                break
            time.sleep(0.2)
        self._say(f"`why` was asked about {len(claims.answers)} unfinished tasks")
        for node in bed.nodes:
            exit_code(node.start("stop"))  # Whatever it leaves, the checks find.
            node.supervisor.terminate()
            exit_code(node.supervisor)
            node.attempt("gc")  # Work counts as kept only if it outlasts a clean-up.
        return self._observe(claims)

    def missing_kinds(self):
        return [fault for fault in self._weights if fault.__name__ not in self.log.landed]

    def _observe(self, claims):
        return Observation(self._bed, self._workload, self.log, claims)

    def _next_kinds(self, wanted):
        """The kinds to draw from. As the end nears, those that have not landed yet go first."""
        room = wanted - self.log.landed.total() - len(self._injecting)
        missing = [fault for fault in self.missing_kinds() if fault not in self._injecting.values()]
        return missing if room <= len(missing) else list(self._weights)

    def _tend(self, *, is_calm=False):
        """Do what a service manager, the passing of time and the repos' maintainers would. True every few seconds."""
        bed, now = self._bed, time.monotonic()
        for node in bed.nodes:
            node.keep_supervised()
        if self._entries != (entries := len(bed.journal.entries())):
            self._entries, self._news_at = entries, now
        if now - self._tended_at < _TEND_EVERY:
            return False
        self._say(f"{len(bed.journal.entries('started'))} agents started, {self.log.landed.total()} faults")
        bed.nodes[0].end_back_offs(even_on_issues=is_calm)
        for node in bed.nodes:
            if node.locks["stop"].acquire(blocking=False):
                if (node.state / "stop").exists():  # A fault made the `resume` after a stop fail.
                    node.attempt("resume")
                node.locks["stop"].release()
        for remote in bed.forge_remotes:
            if len(pulls := remote.open_pulls()) >= MAX_OPEN_PULLS:
                remote.end_pull(min(pulls, key=lambda pull: pull["number"]))
        if not is_calm and now - self._news_at > _IDLE and not self._workload.steps and self._has_started_all_issues():
            self._workload.add(self._rng.choice(bed.forge_remotes))  # The last faults need something to hit.
        self._tended_at = time.monotonic()
        return True

    def _has_started_all_issues(self):
        started = {entry.task for entry in self._bed.journal.entries("started")}
        return all(task in started for task in self._workload.tasks if self._bed.remote_of(task).kind.is_on_forge)

    def _is_running_away(self):
        """Whether agents start so often that the run need not go on to fail."""
        starts = Counter(entry.task for entry in self._bed.journal.entries("started"))
        return any(count > 6 * MAX_ATTEMPTS + self._workload.suite_issues for count in starts.values())
