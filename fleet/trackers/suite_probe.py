"""Asks the autospec suite's own program, or a stand-in for it, what a repo's queue holds.

This is not read-only: the program also requeues stale claims on GitHub.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fleet.model.errors import explain
from fleet.model.holds import fingerprint
from fleet.model.queues import Queue
from fleet.model.routes import Route
from fleet.model.routing import TaskText, label_names
from fleet.model.secrets import redact
from fleet.model.settings import Repo
from fleet.model.text import one_line
from fleet.model.units import show_duration
from fleet.process.capture import capture
from fleet.process.clock import Clock
from fleet.routing.effort import most_thinking

_LISTS = ("ready", "blocked", "claimed", "conflicts", "batch")


async def probe(program: str, repo: Repo, timeout: float, clock: Clock, route: Callable[[TaskText], Route]) -> Queue:
    """Return the queue that `program` reports. It never raises: a failure gives an unknown queue, with the reason."""
    asked_at = clock()
    argv = [program, "queue", "ready", "--repo", repo.name, "--batch-size", "1"]
    try:
        done = await capture(argv, silence=timeout, cwd=repo.checkout if repo.checkout.is_dir() else None)
        if done.returncode == 0:
            answer = json.loads(done.stdout)
            queue = _queue(repo.name, answer, asked_at)
            return replace(queue, thinking=most_thinking(map(route, _task_texts(repo.name, answer))))
        problem = f"exited {done.returncode}: {redact(one_line(done.stderr.decode(errors='replace')))[-300:]}"
    except TimeoutError:
        problem = f"gave no answer in {show_duration(timeout)}"
    except OSError as error:
        problem = f"could not start: {explain(error)}"
    except (ValueError, RecursionError):
        problem = "did not print a queue in JSON"
    return Queue(repo.name, asked_at, error=f"{program} {problem.rstrip(' .:')}.")


def _queue(repo: str, answer: Any, now: float) -> Queue:
    if not isinstance(answer, dict) or not isinstance(answer.get("batch"), list):
        raise ValueError
    numbers = {name: _numbers(answer.get(name) or []) for name in _LISTS}
    ready, blocked, claimed, conflicts, batch = map(len, numbers.values())
    to_do = sorted({number for name, listed in numbers.items() if name != "blocked" for number in listed})
    # A stand-in may print the batch alone.
    return Queue(repo, now, max(ready, batch), blocked, claimed, conflicts, batch, fingerprint(to_do))


def _task_texts(repo: str, answer: Any) -> Iterator[TaskText]:
    """Yield the text of each ready issue. One for which the program gives only a number is skipped."""
    for issue in (*(answer.get("ready") or ()), *answer["batch"]):
        if isinstance(issue, dict) and (issue.get("title") or issue.get("labels")):
            title, body = (str(issue.get(name) or "") for name in ("title", "body"))
            yield TaskText(title, body, label_names(issue.get("labels")), repo, author_is_trusted=False)


def _numbers(issues: Any) -> list[str]:
    if not isinstance(issues, list):
        raise ValueError
    return [str(issue.get("number") if isinstance(issue, dict) else issue) for issue in issues]
