"""No doubles and no strays: one agent, pull request and comment for each purpose, and no process left or harmed."""

from collections import Counter

import psutil

from tests.chaos.checks.observation import Finding
from tests.chaos.faults.log import Effect


def no_doubles_and_no_strays(seen):
    yield from _agents(seen)
    yield from _on_the_forge(seen)
    for node in seen.bed.nodes:
        left = [process.argv for process in node.processes()]
        yield Finding("nodes with no process left", f"{node.name} {left}", not left)
    for process in seen.bed.bystanders:
        is_well = process.poll() is None and psutil.Process(process.pid).status() != psutil.STATUS_STOPPED
        yield Finding("bystanders unharmed", process.pid, is_well)
    for what, has_worked in seen.log.stops:
        yield Finding("stops, cron passes and clean-ups that ended as they should", what, has_worked)


def _agents(seen):
    doubled = seen.journal.runs("doubled")
    for entry in seen.journal.entries("overlapped"):
        # Another node may take over from a run that was kept from minding its lease.
        holders = [seen.runs[run] for run in entry.detail.split(",") if run in seen.runs]
        others = [run for run in holders if run["node"] != entry.node]
        if not any(run["id"] in seen.log.killed or seen.met(run, Effect.KILLS) for run in others):
            doubled.add(entry.run)
    for run, starts in Counter(entry.run for entry in seen.journal.entries("started")).items():
        is_alone = starts == 1 and run not in doubled
        yield Finding("agents alone in their task, and within `parallel_tasks`", run, is_alone)


def _on_the_forge(seen):
    for task, pulls in seen.pulls.items():
        yield Finding("tasks with one pull request", task, len(pulls) == 1)
    for name, comments in seen.comments.items():
        # A comment starts with a marker that says what it is: the status, or the answer to one round or one command.
        for marker, count in Counter(comment.partition("-->")[0] for comment in comments).items():
            yield Finding("comments posted once", f"{name} {marker}", count == 1)
