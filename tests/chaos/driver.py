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
from tests.chaos.faults.people import request_changes
from tests.chaos.faults.targets import NoTargetError
from tests.chaos.nodes import exit_code
from tests.chaos.testbed import MAX_ATTEMPTS
from tests.chaos.upkeep import Upkeep

_FAULTS_AT_ONCE = 7
_HEAD_START = 6
"""How many steps of the workload come before their share of the faults."""
_MOST_EXTRA_ISSUES = 40
_IDLE = 8
"""The seconds without news from an agent after which faults no longer wait for the work to catch up."""
_STUCK = 180
"""The seconds without any progress after which the run is given up, and judged as it is."""


class Driver:
    def __init__(self, bed, workload, rng, faults, say):
        self._bed, self._workload, self._rng, self._say = bed, workload, rng, say
        self._upkeep = Upkeep(bed)
        self._weights = weights(bed)
        self._all_steps = len(workload.steps)
        self._extra_issues = 0
        self._injecting = {}
        """The fault of each future that has not been collected."""
        self.wanted = max(faults, len(self._weights))
        self.log = FaultLog()

    def inject(self):
        """Go on until the work is handed over, and enough faults have landed with each kind among them.

        Work and faults wait for each other, so a task meets as many faults on a slow machine as on a fast one.
        """
        progress, progress_at = None, time.monotonic()
        with ThreadPoolExecutor(_FAULTS_AT_ONCE) as pool:
            while self._workload.steps or self._injecting or self._kinds_to_draw():
                if self._upkeep.step(is_calm=False):
                    self._say(f"{len(self._starts())} agents started, {self.log.landed.total()} faults")
                    self._give_the_last_faults_a_target()
                self._collect_faults()
                self._hand_over_work()
                if fault := self._draw_fault():
                    self._injecting[pool.submit(fault, self._bed, self.log, random.Random(self._rng.random()))] = fault

                if (now := (len(self._workload.steps), self.log.landed.total(), self._extra_issues)) != progress:
                    progress, progress_at = now, time.monotonic()
                if time.monotonic() - progress_at > _STUCK or self._is_running_away():
                    break
                time.sleep(0.2)

    def finish(self):
        """Wait until no task can move, stop the fleet and clean up. Returns what can then be observed."""
        if claims := self._claims_at_rest():
            with suppress(NoTargetError):  # Most pull requests that had an earlier review are merged by now.
                request_changes(self._bed, self.log, self._rng)
                claims = self._claims_at_rest()
        claims = claims or Claims(self._bed.nodes[0])
        self._say(f"`why` was asked about {len(claims.answers)} unfinished tasks")
        for node in self._bed.nodes:
            self.log.stops.append((f"the last stop on {node.name}", exit_code(node.start("stop")) == 0))
            node.supervisor.terminate()
            exit_code(node.supervisor)
            # Work counts as kept only if it outlasts a clean-up.
            self.log.stops.append((f"gc on {node.name}", node.attempt("gc") is not None))
        return Observation(self._bed, self._workload, self.log, claims)

    def missing_kinds(self):
        return [fault for fault in self._weights if fault.__name__ not in self.log.landed]

    def _collect_faults(self):
        for future in [future for future in self._injecting if future.done()]:
            fault = self._injecting.pop(future)
            with suppress(NoTargetError):
                future.result()
                self.log.landed[fault.__name__] += 1

    def _hand_over_work(self):
        steps = self._workload.steps
        due = _HEAD_START + self._all_steps * self.log.landed.total() / self.wanted
        if steps and self._all_steps - len(steps) < due and steps[0]():
            steps.pop(0)

    def _draw_fault(self):
        """The next fault, if one is due. Some tasks never start, so the last is due before all of them have."""
        begun = {entry.run if entry.detail == "suite" else entry.task for entry in self._starts()}
        due = self.wanted * (len(begun) + 1) / (0.85 * self._all_steps)
        is_due = self.log.landed.total() < due or self._upkeep.silence > _IDLE
        kinds = self._kinds_to_draw()
        if is_due and kinds and len(self._injecting) < _FAULTS_AT_ONCE:
            return self._rng.choices(kinds, [self._weights[kind] for kind in kinds])[0]
        return None

    def _kinds_to_draw(self):
        """Any kind, until there is only room for those that have not landed yet."""
        room = self.wanted - self.log.landed.total() - len(self._injecting)
        missing = [fault for fault in self.missing_kinds() if fault not in self._injecting.values()]
        return missing if room <= len(missing) else list(self._weights)

    def _give_the_last_faults_a_target(self):
        """Open one more issue if the fleet has run out of them. Any kind of fault can hit its task."""
        issues = {task for task in self._workload.tasks if self._bed.remote_of(task).kind.is_on_forge}
        waiting = issues - {entry.task for entry in self._starts()}
        if self._upkeep.silence > _IDLE and len(waiting) < 2 and self._extra_issues < _MOST_EXTRA_ISSUES:
            self._extra_issues += 1
            self._workload.add(self._rng.choice(self._bed.forge_remotes))

    def _claims_at_rest(self):
        """What the fleet says once no more is to be expected of it, or None if it is stuck or running away."""
        bed, began = self._bed, time.monotonic()
        while min(self._upkeep.silence, time.monotonic() - began) < _STUCK and not self._is_running_away():
            is_quiet = self._upkeep.step(is_calm=True) and not any(node.workers() for node in bed.nodes)
            if is_quiet and is_at_rest(seen := Observation(bed, self._workload, self.log, Claims(bed.nodes[0]))):
                return seen.claims
            time.sleep(0.2)
        return None

    def _starts(self):
        return self._bed.journal.entries("started")

    def _is_running_away(self):
        """Whether agents start so often that the run need not go on to fail."""
        starts = Counter(entry.task for entry in self._starts())
        return any(count > 6 * MAX_ATTEMPTS + self._workload.suite_issues for count in starts.values())
