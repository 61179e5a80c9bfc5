"""What an issue should show of its task: one label and one comment. Pure.

Nothing is written when a state changes. The planner compares this with what was last shown, so a write that
failed, or a claim whose run died, is put right by whichever supervisor comes next.
"""

from fleet.model.frozen import frozen
from fleet.model.holds import fingerprint
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Gate, Task, TaskState
from fleet.model.text import count

MARKER = "<!-- autospec-fleet:status -->"
CLAIM_LABEL = "in-progress-by-bot"
STATE_LABELS = (CLAIM_LABEL, "fleet:published", "fleet:parked", "fleet:question")
WRITING = "open"
"""Recorded before a write. It stands for any of our labels, since the write may or may not have happened."""


@frozen
class StatusComment:
    label: str | None
    text: str
    is_final: bool = False

    @property
    def key(self) -> str:
        """The store keeps a task among the open ones for as long as this starts with `open`."""
        return f"{'final' if self.is_final else 'open'} {self.label} {fingerprint(self.text)}"


def status_comment_for(task: Task) -> StatusComment | None:
    """None for an issue that we have never touched. No agent's words or local paths go into a comment."""
    if task.tracker is TrackerKind.LOCAL or not (task.run_id or task.shown or task.gate is Gate.ASKED):
        return None
    claim, published, parked, asked = STATE_LABELS
    failed = f" {count(task.attempts, 'attempt')} failed." if task.attempts else ""
    label: str | None
    match task.visible_state:
        case TaskState.RUNNING | TaskState.PUBLISHING:
            label, words = claim, f"is working on this.{failed}"
        case TaskState.PUBLISHED:
            label, words = published, f"opened {task.pull_url}."
        case TaskState.PARKED:
            label, words = parked, f"has given up on this until its operator runs `retry`.{failed}"
        case TaskState.HELD if task.gate is Gate.ASKED and task.route and (question := task.route.question):
            choices = "".join(f"\n{number}. `{choice}`" for number, choice in enumerate(question.choices, start=1))
            how = "Someone with triage access can reply with a number or a name."
            label, words = asked, f"has one question before it starts. {question.text}\n{choices}\n\n{how}"
        case TaskState.DONE:
            label, words = None, f"is done: {task.pull_url} was merged."
        case TaskState.CANCELLED:
            label, words = None, "stopped working on this."
        case _:
            label, words = None, f"is not working on this now, and will come back to it.{failed}"
    is_final = task.visible_state in (TaskState.DONE, TaskState.CANCELLED)
    return StatusComment(label, f"{MARKER}\nautospec-fleet {words}", is_final)


def labels_shown(task: Task) -> list[str]:
    """Those of our labels that the issue may have from us."""
    return [label for label in STATE_LABELS if task.shown == WRITING or label in (task.shown or "").split()]
