"""Adding a task. It is apart from the other operations, which take three times as long to import."""

from collections.abc import Callable, Sequence

from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.settings import WorkerKind
from fleet.model.tasks import Task
from fleet.observe.integrity import lost_history
from fleet.reporting.view import View, open_view
from fleet.routing.directives import label_warnings
from fleet.routing.doubt import with_question_gate
from fleet.supervisor.intake.routers import RouterCache
from fleet.trackers.local import LocalList


def add(sources: Sources, repo: str, title: str, body: str, labels: Sequence[str], warn: Callable[[str], None]) -> Task:
    """Add a task that needs no issue. `warn` is called even if that fails, as a broken config may be the cause."""
    with open_view(sources, write=True) as view, view.store.transaction():
        for problem in (*view.loaded.problems, *label_warnings(labels)):
            warn(f"warning: {problem}")
        found = view.config.find_repo(repo)
        refuse_if_history_is_lost(view)
        task = LocalList(view.store).add(found, title, body, labels, view.store.now())
        task = RouterCache(view.store, view.store.now).route_local(task, view.config.routing)
    task = with_question_gate(task, view.config.routing)
    if found.worker is WorkerKind.AUTOSPEC_RUN:
        warn("warning: /autospec-run reads GitHub issues and is not given this task. Set `worker: builtin`.")
    elif task.gate:
        warn(f"{task.name}: {task.gate_reason}")
    return task


def refuse_if_history_is_lost(view: View) -> None:
    if lost := lost_history(view.store, view.state, view.config):
        raise UsageError(
            f"{lost} No task was added, since it could get the name of a lost one. See `autospec-fleet status` first."
        )
