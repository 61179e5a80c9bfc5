"""What a task's page tells: its issue, and each attempt and round."""

from collections import Counter
from collections.abc import Sequence

from fleet.model.follow_up import Signal
from fleet.model.frozen import frozen
from fleet.model.runs import Run, RunKind
from fleet.model.tasks import Task
from fleet.reporting.view import View
from fleet.routing.prompt import task_body_in
from fleet.trackers.adapter import adapter_for
from fleet.worker.run_files import read_assignment

_NAMES = {
    RunKind.TASK: "Attempt",
    RunKind.FOLLOW_UP: "Round",
    RunKind.ROUTER: "Routing",
    RunKind.REVIEW: "Review",
    RunKind.SUITE: "Run",
}


@frozen
class NamedRun:
    name: str
    """Such as "Attempt 2"."""
    run: Run
    signals: tuple[Signal, ...]
    """What a round was started for, while its folder is still there."""


def named_runs(view: View, history: Sequence[Run]) -> list[NamedRun]:
    seen: Counter[str] = Counter()
    named = []
    for run in history:
        name = _NAMES[run.kind] if run.has_agent else "Check with no agent"
        seen[name] += 1
        work = read_assignment(view.state.run(run.id)) if run.kind is RunKind.FOLLOW_UP else None
        named.append(NamedRun(f"{name} {seen[name]}", run, work.round.signals if work and work.round else ()))
    return named


def issue_page(view: View, task: Task) -> str | None:
    repo = view.config.repos.get(task.repo)
    server = task.server_in(repo) if repo and task.has_issue else None
    return adapter_for(server.kind).issue_page(server.api_url, repo, task.key) if repo and server else None


def issue_text(view: View, task: Task, history: Sequence[Run]) -> str | None:
    """The task's text. The store has none for an issue, so that is taken from the last prompt that is on this node."""
    if not task.has_issue:
        return view.store.tasks.body(task)
    prompts = (view.state.run(run.id).prompt for run in reversed(history))
    return next((task_body_in(path.read_text(errors="replace")) for path in prompts if path.exists()), None)
