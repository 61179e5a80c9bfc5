"""Give a fleet work while faults are injected, and check its six promises from outside. See docs/design/chaos.md."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos.checks.coverage import coverage
from tests.chaos.checks.doubles import no_doubles_and_no_strays
from tests.chaos.checks.false_success import no_false_success
from tests.chaos.checks.leaks import no_leaks
from tests.chaos.checks.lost_work import no_lost_work
from tests.chaos.checks.silence import no_silence
from tests.chaos.checks.spending import no_runaway_spending
from tests.chaos.driver import Driver
from tests.chaos.repo_kinds import KINDS
from tests.chaos.sabotage import FLAWS, install_broken_fleet
from tests.chaos.testbed import Testbed
from tests.chaos.workload import Workload
from tests.support.warm import warm_server

PROMISES = (no_lost_work, no_doubles_and_no_strays, no_false_success, no_runaway_spending, no_silence, no_leaks)
_MOST_SHOWN = 10


def run_chaos(root, seed, database, tasks, repos, faults, flaw=None):
    """Print the account of one run, and return what was wrong. With a flaw, only a failure to catch it is."""
    rng, began = random.Random(seed), time.monotonic()
    with Testbed(root) as bed:
        bed.build(database, KINDS[:repos], seed)
        workload = Workload(bed, rng, tasks)
        bed.sync()
        if flaw:
            install_broken_fleet(bed, FLAWS[flaw])
        driver = Driver(bed, workload, rng, faults, _progress)
        try:
            driver.inject()
            seen = driver.finish()
            print(f"Seed {seed} on {database}, in {time.monotonic() - began:.0f} s")
            _summarise(seen)
            breaches = {promise.__name__: _check(promise, seen) for promise in PROMISES}
        finally:
            bed.keep_folders()
        if flaw:
            promise = FLAWS[flaw].promise
            return [] if breaches[promise] else [f"The check {promise} missed the flaw {flaw}"]
        wrong = [breach for found in breaches.values() for breach in found]
        wrong += [f"This kind of fault never landed: {fault.__name__}" for fault in driver.missing_kinds()]
        if seen.log.landed.total() < driver.wanted:
            wrong.append(f"Only {seen.log.landed.total()} faults landed")
        if not any(push.is_ours for push in seen.pushes):
            wrong.append("Nothing was published, so there was nothing to judge")
        return wrong


def _summarise(seen):
    outcomes = Counter(run["outcome"] for run in seen.runs.values())
    print(f"{seen.log.landed.total()} faults: {_listed(seen.log.landed)}")
    print(f"{len(seen.claims.tasks)} tasks: {_listed(Counter(task['state'] for task in seen.claims.tasks.values()))}")
    print(f"{outcomes.total()} runs, by the fleet's account: {_listed(outcomes)}")
    print(f"{len(seen.journal.entries('started'))} agents started: {_listed(Counter(coverage(seen)))}")


def _check(promise, seen):
    """Print what the check found, and return the first breaches."""
    title, findings = promise.__name__.replace("_", " ").capitalize(), list(promise(seen))
    breaches = [f"{title}: not among the {what}: {which}" for what, which, is_so in findings if not is_so]
    print(f"{title}: {'BROKEN' if breaches else 'kept'}")
    good = Counter(finding.what for finding in findings if finding.is_as_promised)
    for what, total in Counter(finding.what for finding in findings).items():
        print(f"  {good[what]} of {total} {what}")
    return breaches[:_MOST_SHOWN]


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def _progress(line):
    print(line, end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--seed", type=int, required=True, help="chooses the tasks and the faults")
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite", help="postgres has 3 nodes")
    for flag, default in (("--tasks", 70), ("--repos", len(KINDS)), ("--faults", 250)):
        parser.add_argument(flag, type=int, default=default, metavar="N", help="default: %(default)s")
    parser.add_argument("--break", dest="flaw", choices=FLAWS, help="check that a fleet with this flaw is caught")
    options = parser.parse_args()
    if not 1 <= options.repos <= min(len(KINDS), options.tasks) or options.faults < 1:
        parser.error(f"it takes 1 to {len(KINDS)} repos, a task for each, and a fault")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it still unmounts, and ends its processes.
    root = Path(tempfile.mkdtemp(prefix="fleet-chaos-"))
    with warm_server():
        wrong = run_chaos(root, **vars(options))
    if wrong:
        sys.exit("\n".join([*wrong, f"The journal, logs and state are in {root}."]))
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
