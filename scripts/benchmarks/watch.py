"""What watching 1,000 repos and 200 of our pull requests costs in an hour, and how soon a new issue is seen.

It exits 1 if a target is missed.
The watcher, the clients and the store are the real ones. Each service is the tests' fake, and the clock is simulated.
Nothing is run or published, so the cost is that of watching alone.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import anyio

from benchmarks.watch_people import ACTIVE, CHANGES, PULL_CHANGES, PULLS, REPOS, People
from benchmarks.watch_services import SERVICES, Service
from fleet.config.load import load
from fleet.model.config import Config, Sources
from fleet.model.settings import Server, TrackerKind
from fleet.model.tasks import Change, Task, TaskState
from fleet.model.units import HOUR
from fleet.store.store import Store
from fleet.supervisor.intake.watch import QueueWatcher
from fleet.trackers.connections import Connection, Connections
from fleet.trackers.github.pulls import GitHubPulls
from fleet.trackers.github.transport import Transport

POLL_SECONDS = 60
SHARE_TARGET = 0.25
POLLS_TARGETS = {"an active": 1, "an idle": 5}

Row = tuple[str, int, int]
"""A measure, its value, and the most that it may be."""


class SimulatedConnections(Connections):
    """GitHub's client waits between requests. Here those waits pass on the simulated clock."""

    def __init__(self, store: Store, clock: Any) -> None:
        super().__init__(store, clock)
        self._sleep = clock.sleep

    async def _connect(self, config: Config, server: Server) -> Connection:
        connection = await super()._connect(config, server)
        if server.kind is not TrackerKind.GITHUB:
            return connection
        pulls = GitHubPulls(Transport(connection.api, self._sleep))
        return Connection(connection.api, pulls.threads, pulls)


def configure(root: Path, service: Service, people: People) -> Config:
    settings = {
        "version": 1,
        "worker": "builtin",
        "poll_interval": POLL_SECONDS,
        "model_profiles": {"unused": {"harness": "command", "command": "true"}},
        "repos": [{"url": str(root / f"{repo.name}.git"), **service.settings(repo)} for repo in people.repos],
    }
    file = root / "autospec-fleet.yml"
    file.write_text(json.dumps(settings, indent=1))
    return load(Sources(file, root / "no-node.yml", root / "no-profiles.yml"))


def publish(store: Store, config: Config, people: People, now: float) -> None:
    for pull in people.pulls:
        repo = config.repos[pull.repo.name]
        task = Task(repo.name, pull.branch.removeprefix("fleet/task-"), "A change", tracker=repo.tracker)
        store.tasks.save_issue(task, now)
        change = Change(pull.branch, pull.repo.tip(pull.branch), pull.number)
        store.tasks.advance(task, replace(task, state=TaskState.PUBLISHED, change=change))


def count_misread(store: Store, people: People) -> int:
    """The pull requests whose stored status lacks a review or a failure that the forge has."""
    misread = 0
    for pull in people.pulls:
        task = store.tasks.find(pull.repo.name, pull.branch.removeprefix("fleet/task-"))
        status = task.change.status if task and task.change else None
        misread += status is None or len(status.signals) != pull.is_red + 2 * pull.reviews_asking_for_changes
    return misread


async def watch(store: Store, config: Config, service: Service, people: People) -> Mapping[str, tuple[int, int]]:
    """Return what the hour's polls used of each limit. Later polls only find the hour's last issues."""

    def serve(_: Any, proceed: Callable[[], Any]) -> Any:
        people.catch_up()
        return proceed()

    service.server.intercept, clock, usage = serve, service.hub.clock, service.usage()
    due = clock()
    end = due + HOUR
    async with SimulatedConnections(store, clock) as connections:
        watcher = QueueWatcher(store, connections, clock)
        while due < end + 2 * max(POLLS_TARGETS.values()) * POLL_SECONDS:
            clock.now = due
            people.catch_up()
            await watcher.poll(config, list(config.repos.values()))
            for queue in store.queues.all().values():
                if queue.error:
                    raise SystemExit(f"{queue.repo} was not read: {queue.error}")
            for issue in (issue for issue in people.new_issues if not issue.is_seen):
                issue.polls += issue.at <= due
                issue.is_seen = store.tasks.find(issue.repo.name, str(issue.key)) is not None
            usage = service.usage() if due < end else usage
            due = max(due + POLL_SECONDS, clock())
    return usage


def measure(folder: Path, service: Service, people: People) -> Iterator[Row]:
    config = configure(folder, service, people)
    # Neither your tokens nor your proxy are in reach.
    with Store.open(folder / "fleet.db") as store, patch.dict(os.environ, service.hub.env, clear=True):
        publish(store, config, people, service.hub.clock())
        for name, (used, limit) in anyio.run(watch, store, config, service, people).items():
            yield f"{name}, of {limit:,}", used, int(limit * SHARE_TARGET)
        yield "requests that were rate-limited", service.server.times_limited, 0
        yield "pull requests that were misread", count_misread(store, people), 0
    for is_idle, (kind, target) in enumerate(POLLS_TARGETS.items()):
        polls = max(issue.polls for issue in people.new_issues if issue.is_in_idle_repo == is_idle)
        yield f"polls until a new issue in {kind} repo is seen", polls, target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SERVICES, help="measure one service")
    parser.add_argument("--seed", type=int, default=1, help="for the times and places of the changes")
    parser.add_argument("--waiting", type=int, default=0, help="active repos where an issue waits for another")
    options = parser.parse_args()
    changes, missed = sum((CHANGES | PULL_CHANGES).values()), False
    print(f"{REPOS} repos, {ACTIVE} active, {PULLS} pull requests, {changes} changes, an hour, first read included.\n")
    print("| Service | Measure | Ours | Target, at most | |\n|---|---|---|---|---|")
    for name in [options.only] if options.only else SERVICES:
        with tempfile.TemporaryDirectory() as folder, SERVICES[name](Path(folder)) as service:
            for what, value, most in measure(Path(folder), service, People(service, options.seed, options.waiting)):
                verdict = "met" if value <= most else "**missed**"
                print(f"| {name} | {what} | {value:,} | {most:,} | {verdict} |", flush=True)
                missed |= value > most
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
