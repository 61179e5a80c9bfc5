"""Drain a queue under faults, and check the six promises from outside. See docs/design/chaos.md."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos.faults import Faults
from tests.chaos.promises import PROMISES, published
from tests.chaos.sabotage import FLAWS, install_flawed
from tests.chaos.stage import ODD_PARTS, Stage
from tests.chaos.storm import drain
from tests.chaos.tampering import TAMPERINGS

_MOST_SHOWN = 10


def chaos(root, seed, database, tasks, repos, faults, flaw=None):
    """Print the account of one run, and return what was wrong."""
    dice, began = random.Random(seed), time.monotonic()
    with Stage(root) as stage:
        stage.build(dice, database, repos, tasks)
        if flaw:
            install_flawed(stage, FLAWS[flaw])
        injector = Faults(stage)
        drain(stage, injector, dice, faults, _progress)
        agents = len(stage.events("start"))
        outcomes = Counter(run["outcome"] for run in stage.nodes[0].report("runs")["runs"])
        print(f"Seed {seed} on {database}: {tasks} tasks, {repos} repos, {time.monotonic() - began:.0f} s")
        print(f"{agents} agents started, {len(published(stage))} branches pushed")
        print(f"{outcomes.total()} runs, by the fleet's account: {_listed(outcomes)}")
        print(f"{len(injector.landed)} faults: {_listed(Counter(injector.landed))}")

        wrong = [breach for promise in PROMISES for breach in _check(promise, stage, injector)]
        if len(injector.landed) < faults:
            wrong.append(f"only {len(injector.landed)} faults landed")
        if wrong:
            for node in stage.nodes:  # Its disk is about to be unmounted.
                shutil.copytree(node.folder, node.root / "kept", ignore=shutil.ignore_patterns("doorbell"))
        return wrong or _tamper(stage, injector)


def _check(promise, stage, faults):
    findings = list(promise(stage, faults))
    breaches = [f"{_title(promise)}: not among the {what}: {which}" for what, which, is_so in findings if not is_so]
    print(f"{_title(promise)}: {'BROKEN' if breaches else 'kept'}")
    good = Counter(what for what, _, is_so in findings if is_so)
    for what, total in Counter(what for what, _, _ in findings).items():
        print(f"  {good[what]} of {total} {what}")
    return breaches[:_MOST_SHOWN]


def _tamper(stage, faults):
    missed = []
    for promise, tamper in TAMPERINGS.items():
        tamper(stage)
        is_caught = not all(is_so for _, _, is_so in promise(stage, faults))
        print(f"On purpose, {_title(tamper).lower()}: {'caught' if is_caught else 'MISSED'} by {_title(promise)}")
        if not is_caught:
            missed.append(f"{_title(promise)}: its check cannot fail")
    return missed


def _title(function):
    return function.__name__.replace("_", " ").capitalize()


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def _progress(line):
    print(line, end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--seed", type=int, required=True, help="chooses the agents' parts and the faults")
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite", help="postgres has 3 nodes")
    for name, default in (("tasks", 500), ("repos", 40), ("faults", 200)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--break", dest="flaw", choices=FLAWS, help="run a copy of the fleet with this flaw, and so fail"
    )
    options = parser.parse_args()
    if options.tasks <= len(ODD_PARTS) or options.repos < 1:
        parser.error(f"it takes at least {len(ODD_PARTS) + 1} tasks, one for each part, and a repo")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it still unmounts, and ends its processes.
    root = Path(tempfile.mkdtemp(prefix="fleet-chaos-"))
    if wrong := chaos(root, **vars(options)):
        sys.exit("\n".join([*wrong, f"The journal, logs and state are in {root}."]))
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
