"""The work of a chaos run: tasks, issues, a campaign and the suite's queue, handed to the fleet a little at a time."""

import itertools
import math
from functools import partial

from tests.chaos.repo_kinds import DAILY_USD_PER_TASK

CAMPAIGN = "upgrade"
ESCAPE_CODE = "\x1b[2J"
_BEHAVIOURS = ["honest"] * 7 + ["untidy"] * 2 + ["flaky"]


class Workload:
    def __init__(self, bed, rng, size):
        self._bed = bed
        self._rng = rng
        self._numbers = itertools.count(1)
        self.tasks = set()
        """The names of the tasks that the fleet or the forge has accepted."""
        self.suite_issues = 0
        self._campaign_repos = []
        self.starts_before_new_prefix = None
        """How many agents had started when the repo with a branch in the way was given another `branch_prefix`."""

        work = self._choose(size)
        metered = sum(remote.kind.name == "budgeted" for remote, _ in work)
        bed.daily_usd = math.ceil(metered * DAILY_USD_PER_TASK)
        self.steps = [partial(self.add, *each) for each in work]
        """What is still to be handed over. A step returns False if a fault made it fail, and is then tried again."""
        self.steps.insert(size * 3 // 4, self._resume_campaign)
        self.steps.insert(size // 2, self._change_branch_prefix)
        self.steps.insert(size // 4, self._add_campaign)

    def add(self, remote, behaviour="honest"):
        if remote.kind.name == "suite":
            self.suite_issues += 1
            (self._bed.shared / "suite-queue" / str(self.suite_issues)).touch()
            return True
        title, body = self._text(behaviour)
        if remote.kind.is_on_forge:
            name = f"{remote.name}#{remote.forge.open_issue(title, body)}"
        else:
            name = self._node().attempt("task", "add", remote.name, title, "--body-file", "-", stdin=body)
        if name:
            self.tasks.add(name.strip())
        return bool(name)

    def _choose(self, size):
        """Each repo gets an honest task and, if there is room, one that goes wrong. Many of the rest are issues."""
        remotes, forges = self._bed.remotes, self._bed.forge_remotes
        work = [(remote, "honest") for remote in remotes] + [(forges[0], "untidy"), (forges[0], "flaky")]
        work += [(remote, remote.kind.bad_behaviour) for remote in remotes[2:]]
        busiest = [remote for remote in remotes if remote.kind.name in ("suite", "budgeted", "dependencies")]
        while len(work) < size:
            remote = self._rng.choice(self._rng.choice([remotes, busiest or remotes, forges, forges]))
            work.append((remote, self._rng.choice(_BEHAVIOURS)))
        return self._rng.sample(work[:size], size)

    def _text(self, behaviour):
        sprung = self._bed.shared / "injected"
        trap = f"$(touch {sprung}) '; touch {sprung}; ' {ESCAPE_CODE}"
        return f"Fix bug {next(self._numbers)} {trap}", f"behaviour={behaviour};\n{trap}\n"

    def _add_campaign(self):
        builtin = [remote for remote in self._bed.remotes if remote.kind.name != "suite"]
        self._campaign_repos = self._campaign_repos or self._rng.sample(builtin, 2 + len(builtin) // 6)
        title, body = "Upgrade it", "behaviour=honest;\n"
        repos = [f"--repo={remote.name}" for remote in self._campaign_repos]
        arguments = ("campaign", "add", CAMPAIGN, title, "--body-file", "-", "--canary", "1", *repos)
        if self._node().attempt(*arguments, stdin=body) is None:
            return False
        self.tasks |= {f"{remote.name}#{CAMPAIGN}" for remote in self._campaign_repos}
        return True

    def _resume_campaign(self):
        return self._node().attempt("campaign", "resume", CAMPAIGN) is not None

    def _change_branch_prefix(self):
        if not (remote := self._bed.of_kind("branch-in-the-way")):
            return True
        if self.starts_before_new_prefix is None:
            self.starts_before_new_prefix = len(self._bed.journal.entries("started"))
        remote.settings["branch_prefix"] = "bots/"
        for node in self._bed.nodes:
            with node.locks["folder"]:
                self._bed.configure(node)
        return True

    def _node(self):
        return self._rng.choice(self._bed.nodes)
