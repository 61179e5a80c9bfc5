"""Which buttons a page offers. The one that deals with a trouble is the command that `why` gives for it."""

from collections.abc import Sequence
from dataclasses import field

from fleet.model.frozen import frozen
from fleet.model.tasks import Gate, TaskState
from fleet.model.text import count
from fleet.observe.heartbeat import Health
from fleet.policy.parking import awaits_reply
from fleet.policy.tasks import retry_command
from fleet.process.stopfile import StopMode
from fleet.reporting.nodes import NodeStatus
from fleet.reporting.report import CampaignReport
from fleet.reporting.task_report import TaskReport
from fleet.routing.doubt import numbered, open_question


@frozen
class Button:
    label: str
    action: str
    """One that `actions.perform` knows."""
    fields: dict[str, str] = field(default_factory=dict)
    confirm: str | None = None
    """What a dialog says before it acts."""
    prompt: str | None = None
    """The label of the text that the dialog asks for."""
    look: str = ""


def for_command(command: str | None) -> Button | None:
    """The button that does what a command does. Some, such as `doctor`, can only be typed."""
    match (command or "").split()[1:]:
        case ["retry", name]:
            return Button("Retry", "retry", {"name": name})
        case ["publish", name]:
            return Button("Publish", "publish", {"name": name}, "Push this change, though it touches protected paths?")
        case ["resume"]:
            return Button("Resume", "resume")
        case ["resume", "--profile", *words]:
            return Button("Lift the hold", "lift", {"name": " ".join(words)})
        case ["task", "approve", name]:
            return Button("Approve", "approve", {"name": name}, "File these subtasks? Each gets runs of its own.")
        case ["task", "cancel", name]:
            return _cancel(name)
        case ["task", "follow-up", name, _]:
            return _another_round(name)
        case ["campaign", "resume", name]:
            return _resume_campaign(name)
    return None


def remedies(row: TaskReport) -> list[Button]:
    """The buttons that deal with the task's reason, the likeliest first."""
    task = row.task
    buttons = [
        _answer(row),
        for_command(row.why.command),
        _another_round(task.name) if task.state is TaskState.PUBLISHED else None,
    ]
    return list({button.action: button for button in buttons if button}.values())


def all_for(row: TaskReport) -> list[Button]:
    """Every button for the task's own page."""
    task, buttons = row.task, remedies(row)
    if task.state is TaskState.PUBLISHED:
        warning = f"Start over? That replaces {task.branch}, unless a person has added to it."
        buttons.append(Button("Start over", "start-over", {"name": task.name}, warning))
    if task.visible_state not in (TaskState.DONE, TaskState.CANCELLED):
        buttons.append(_cancel(task.name))
    return buttons


def for_campaign(report: CampaignReport) -> list[Button]:
    name = report.campaign.name
    warning = f"Cancel every task of {name} that has not ended? Live runs are ended, and pull requests stay open."
    cancel = Button("Cancel the campaign", "cancel-campaign", {"name": name}, warning)
    return {"canary": [_resume_campaign(name), cancel], "open": [cancel], "ended": []}[report.state]


def for_fleet(nodes: Sequence[NodeStatus]) -> list[Button]:
    """Stop or resume for all nodes, of which this one is the first. Stop works even if none could be read."""
    # A node that is not ticking cannot obey, and must not keep Resume away.
    answering = [*nodes[:1], *(node for node in nodes[1:] if node.state is Health.RUNNING)]
    is_stopped, live = bool(nodes) and all(node.stop for node in answering), sum(node.in_use for node in nodes)
    return _stop_or_resume({"all": "yes"} if nodes[1:] else {}, is_stopped, live)


def for_node(node: NodeStatus, *, is_here: bool) -> list[Button]:
    return _stop_or_resume({} if is_here else {"node": node.node_id}, bool(node.stop), node.in_use)


def can_retry(row: TaskReport) -> bool:
    """Whether it may be ticked in a list, to be retried with others."""
    return row.why.command == retry_command(row.task)


def _answer(row: TaskReport) -> Button | None:
    """The button for an open question, which is the agent's or is about the task's route."""
    task, fields = row.task, {"name": row.task.name}
    if awaits_reply(task):
        asked = row.run.report.summary if row.run and row.run.report else None
        return Button("Answer", "answer", fields, asked, "Your answer")
    if task.gate is Gate.ASKED and (question := open_question(task)):
        return Button("Answer", "answer", fields, f"{question.text} {numbered(question)}", "Its number or its name")
    return None


def _cancel(name: str) -> Button:
    warning = f"Cancel {name}? A live run is ended with its work saved, and a pull request stays open."
    return Button("Cancel the task", "cancel", {"name": name}, warning)


def _another_round(name: str) -> Button:
    note = f"The agent adds commits to the branch of {name}."
    return Button("Another round", "follow-up", {"name": name}, note, "What should it change?")


def _resume_campaign(name: str) -> Button:
    return Button("Resume the campaign", "resume-campaign", {"name": name}, f"Start all the other repos of {name}?")


def _stop_or_resume(fields: dict[str, str], is_stopped: bool, live: int) -> list[Button]:
    which = " all" if "all" in fields else ""
    stop = Button(f"Stop{which}", "stop", fields | {"mode": StopMode.GRACEFUL})
    buttons = [Button(f"Resume{which}", "resume", fields, look="primary") if is_stopped else stop]
    if live:
        warning = f"End {count(live, 'live run')} now? The agents are cut off, and their work is saved."
        buttons.append(
            Button(f"Stop{which} now", "stop", fields | {"mode": StopMode.IMMEDIATE}, warning, look="danger")
        )
    return buttons
