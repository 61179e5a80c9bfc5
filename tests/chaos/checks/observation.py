"""What the checks look at. The remotes, the forge and the journal are facts; what the fleet says is a claim to test."""

from collections import defaultdict
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

CHARGED = ("verify_failed", "no_change", "gave_up", "agent_failed", "timed_out", "stalled", "lost")
SUCCESSFUL = ("verified", "unverified", "doubtful", "no_worse")


class Finding(NamedTuple):
    what: str
    """The things of this kind that are as promised, such as "branches that pass"."""
    which: object
    is_as_promised: object


class Push(NamedTuple):
    task: str
    remote: object
    before: str | None
    commit: str
    is_ours: bool


class Claims:
    """What a running fleet says of its tasks."""

    def __init__(self, node):
        self._node = node
        self.tasks = {task["task"]: task for task in node.must_report("task", "list")["tasks"]}
        report = node.must_report("report")
        self.reported = {row["task"]: row["why"] for row in report["tasks"]}
        """Why each task is not moving, according to `report`."""

    @cached_property
    def answers(self):
        """What `why` says of each unfinished task."""
        return {
            name: self._node.must_report("why", name) for name, task in self.tasks.items() if task["state"] != "done"
        }


class Observation:
    def __init__(self, bed, workload, log, claims):
        self.bed, self.workload, self.log, self.claims = bed, workload, log, claims
        self.journal = bed.journal

    @cached_property
    def runs(self):
        return {run["id"]: run for run in self.bed.nodes[0].must_report("runs")["runs"]}

    @cached_property
    def starts(self):
        """The journal's entry for each agent that started, by task."""
        starts = defaultdict(list)
        for entry in self.journal.entries("started"):
            starts[entry.task].append(entry)
        return starts

    @cached_property
    def pushes(self):
        """Every update of a task's branch, from the remotes' reflogs."""
        return [
            Push(task, remote, *update)
            for remote in self.bed.remotes
            for task, branch in remote.task_branches().items()
            for update in remote.updates(branch)
        ]

    @cached_property
    def pulls(self):
        """The pull requests of each task."""
        pulls = defaultdict(list)
        for remote in self.bed.forge_remotes:
            for pull in remote.forge.pulls():
                pulls[f"{remote.name}#{pull['branch'].partition('/task-')[2]}"].append(pull)
        return dict(pulls)

    @cached_property
    def comments(self):
        """The fleet's comments, by the name of their issue or pull request."""
        return {
            f"{remote.name}#{number}": texts
            for remote in self.bed.forge_remotes
            for number, texts in remote.comments_by(self.bed.hub.login).items()
        }

    def runs_of(self, task, outcomes=None):
        return [
            run for run in self.runs.values() if run["task"] == task and (not outcomes or run["outcome"] in outcomes)
        ]

    def pull_states(self, task):
        return [pull["state"] for pull in self.pulls.get(task, ())]

    def pushes_of(self, task, *, ours):
        return [push for push in self.pushes if push.task == task and push.is_ours == ours]

    def met(self, run, effect):
        """Whether a fault had that effect on the run's node while the run was live. Its times are in whole seconds."""
        start, end = (
            datetime.fromisoformat(run[key] or "9999-01-01").timestamp() for key in ("started_at", "ended_at")
        )
        return self.log.affected(run["node"], effect, start - 1, end + 1)
