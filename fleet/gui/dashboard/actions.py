"""What the buttons do. Each takes its form's fields, and calls the same operation as its command."""

from starlette.datastructures import QueryParams as Form

from fleet.gui.dashboard.address import task_link
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.operations import campaigns, new_tasks, nodes, retries, tasks
from fleet.process.stopfile import StopMode


@frozen
class Done:
    lines: list[str]
    go_to: str | None = None
    """The page to open next."""


def perform(sources: Sources, action: str, form: Form) -> Done:
    name, text = form.get("name", ""), form.get("text", "")
    if action in ("retry", "answer", "approve", "publish"):
        tasks.refuse_if_changed(sources, name, form.get("seen", ""))
    match action:
        case "add":
            return _add(sources, form)
        case "retry" | "retry-repo":
            lines = retries.retry(sources, [name])
        case "retry-ticked":
            if not (names := form.getlist("name")):
                raise UsageError("tick the tasks to retry first.")
            lines = retries.retry(sources, names, only_stuck=True)
        case "retry-all":
            lines = retries.retry(sources, None)
        case "answer":
            lines = tasks.answer(sources, name, text)
        case "follow-up":
            lines = tasks.follow_up(sources, name, text)
        case "approve":
            lines = tasks.approve(sources, name)
        case "publish":
            lines = tasks.publish(sources, name)
        case "cancel":
            lines = [*tasks.cancel(sources, name)]
        case "resume-campaign":
            _, lines = campaigns.resume(sources, name)
        case "cancel-campaign":
            _, lines = campaigns.cancel(sources, name)
        case "lift":
            lines = [*nodes.resume_profile(sources, name)]
        case "stop":
            lines = _stop(sources, form)
        case "resume" if "node" in form:
            lines = nodes.order_peer(sources, form["node"], None)
        case "resume":
            lines = [*nodes.resume(sources, all_nodes="all" in form)]
        case _:
            raise UsageError("there is no such action. Reload the page.")
    return Done(lines)


def _add(sources: Sources, form: Form) -> Done:
    labels = [label.strip() for label in form.get("labels", "").split(",") if label.strip()]
    repo, title, body = (form.get(name, "") for name in ("repo", "title", "body"))
    warnings: list[str] = []
    task = new_tasks.add(sources, repo, title, body, labels, warnings.append)
    return Done([f"Added {task.name}.", *warnings], task_link(task))


def _stop(sources: Sources, form: Form) -> list[str]:
    if form.get("mode") not in list(StopMode):
        raise UsageError('mode must be "graceful" or "immediate".')
    mode = StopMode(form["mode"])
    if "node" in form:
        return nodes.order_peer(sources, form["node"], mode)
    others = ["Every other node will stop when it next reads the database."] * ("all" in form)
    lines = nodes.stop(sources, mode, all_nodes="all" in form)
    return [*lines, "Nothing more will start on this node until you resume.", *others]
