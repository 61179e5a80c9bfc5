"""Which buttons a page offers. The button for a problem runs the command that `why` gives for it."""

from collections.abc import Sequence
from dataclasses import field, replace

from fleet.model.frozen import frozen
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.text import count
from fleet.operations.retries import is_stuck
from fleet.operations.tasks import version_of
from fleet.policy.parking import awaits_reply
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
    """The button for a command that is not about one task, or None if it has none, as with `doctor`."""
    match (command or "").split()[1:]:
        case ["retry", name] if "#" not in name:
            return Button("Retry", "retry-repo", {"name": name})
        case ["resume"]:
            return Button("Resume", "resume")
        case ["resume", "--profile", *words]:
            return Button("Lift the hold", "lift", {"name": " ".join(words)})
        case ["campaign", "resume", name]:
            return _resume_campaign(name)
    return None


def remedies(row: TaskReport) -> list[Button]:
    """The buttons that deal with the task's reason, the likeliest first."""
    task = row.task
    buttons = [
        _answer(row),
        _for_reason(row),
        _another_round(task.name) if task.state is TaskState.PUBLISHED else None,
    ]
    return list({button.action: button for button in buttons if button}.values())


def all_for(row: TaskReport) -> list[Button]:
    """Every button for the task's own page."""
    task, buttons = row.task, remedies(row)
    if task.state is TaskState.PUBLISHED:
        buttons.append(_retry(row))
    if task.visible_state not in (TaskState.DONE, TaskState.CANCELLED):
        buttons.append(_cancel(task.name))
    return buttons


def for_campaign(report: CampaignReport) -> list[Button]:
    name = report.campaign.name
    warning = f"Cancel every task of {name} that has not ended? Live runs are ended, and pull requests stay open."
    cancel = Button("Cancel the campaign", "cancel-campaign", {"name": name}, warning)
    return {"canary": [_resume_campaign(name), cancel], "open": [cancel], "ended": []}[report.state]


def for_fleet(nodes: Sequence[NodeStatus]) -> list[Button]:
    """Stop and resume for all nodes. Stop works even if none could be read."""
    return _stop_and_resume({"all": "yes"} if nodes[1:] else {}, nodes)


def for_node(node: NodeStatus, *, is_here: bool) -> list[Button]:
    return _stop_and_resume({} if is_here else {"node": node.node_id}, [node])


def can_tick(row: TaskReport) -> bool:
    """Whether it may be ticked in a list, to be retried with others."""
    return is_stuck(row.task, row.why)


def _for_reason(row: TaskReport) -> Button | None:
    task = row.task
    match (row.why.command or "").split()[1:]:
        case ["retry", task.name]:
            return _retry(row)
        case ["publish", task.name]:
            # The page may be showing the diff of an earlier run.
            change = f"commit {row.run.commit_id[:10]}" if row.run and row.run.commit_id else "the change"
            warning = f"Push {change} of {task.name}, though it touches protected paths?"
            return Button("Publish", "publish", _as_seen(task), warning)
        case ["task", "approve", task.name]:
            warning = f"Create the subtasks of {task.name}? Each becomes a task, with its own runs and costs."
            return Button("Approve", "approve", _as_seen(task), warning)
        case ["task", "follow-up", task.name, _]:
            return _another_round(task.name)
        case ["task", "cancel", other]:
            return replace(_cancel(other), label=f"Cancel {other}")
    return for_command(row.why.command)


def _as_seen(task: Task) -> dict[str, str]:
    """The fields of a button that must not act on a later run, push or merge than the one that was shown."""
    return {"name": task.name, "seen": version_of(task)}


def _retry(row: TaskReport) -> Button:
    """The button that retries a task. It asks first if that would replace the task's branch."""
    task = row.task
    if not task.branch or (task.state is TaskState.PUBLISHING and row.why.hold):
        return Button("Retry", "retry", _as_seen(task))
    warning = f"Do {task.name} again from the start? That replaces {task.branch}, unless a person has added to it."
    return Button("Start over", "retry", _as_seen(task), warning)


def _answer(row: TaskReport) -> Button | None:
    """The button for an open question, which is the agent's or is about the task's route."""
    task, fields = row.task, _as_seen(row.task)
    if awaits_reply(task):
        asked = row.run.report.summary if row.run and row.run.report else None
        return Button("Answer", "answer", fields, asked, f"Your answer for {task.name}")
    if task.gate is Gate.ASKED and (question := open_question(task)):
        choices = f"{task.name}: {question.text} {numbered(question)}"
        return Button("Answer", "answer", fields, choices, "The number or the name of your choice")
    return None


def _cancel(name: str) -> Button:
    warning = f"Cancel {name}? A live run is ended with its work saved, and a pull request stays open."
    return Button("Cancel the task", "cancel", {"name": name}, warning)


def _another_round(name: str) -> Button:
    note = f"The agent adds commits to the branch of {name}."
    return Button("Another round", "follow-up", {"name": name}, note, "What should it change?")


def _resume_campaign(name: str) -> Button:
    return Button("Resume the campaign", "resume-campaign", {"name": name}, f"Start all the other repos of {name}?")


def _stop_and_resume(fields: dict[str, str], nodes: Sequence[NodeStatus]) -> list[Button]:
    """Stop stays for as long as any node is not stopped, since one with no supervisor may be driven by cron."""
    which, live, buttons = " all" if "all" in fields else "", sum(node.in_use for node in nodes), []
    if any(node.stop for node in nodes):
        buttons.append(Button(f"Resume{which}", "resume", fields, look="primary"))
    if not (nodes and all(node.stop for node in nodes)):
        buttons.append(Button(f"Stop{which}", "stop", fields | {"mode": StopMode.GRACEFUL}))
    if live:
        warning = f"End {count(live, 'live run')} now? The agents are interrupted, and their work is saved."
        buttons.append(
            Button(f"Stop{which} now", "stop", fields | {"mode": StopMode.IMMEDIATE}, warning, look="danger")
        )
    return buttons
