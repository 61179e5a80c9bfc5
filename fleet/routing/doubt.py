"""What a doubtful route leads to: a question for a person, or a router run."""

import json
import re
from dataclasses import replace

from fleet.model.routes import Question
from fleet.model.routing import FIELDS, OnDoubt, Routing, allowed
from fleet.model.tasks import Gate, Task, TaskState


def open_question(task: Task) -> Question | None:
    """The question about the task's route, if it has one. Once work has begun it is too late to ask."""
    is_untouched = task.state is TaskState.READY and task.gate in (None, Gate.ASKED) and task.run_id is None
    return task.route.question if task.route and is_untouched else None


def with_question_gate(task: Task, routing: Routing) -> Task:
    """The task with the gate that `on_doubt: ask` puts on it, if any."""
    if routing.on_doubt is not OnDoubt.ASK or not (question := open_question(task)):
        return task
    how = "a comment on the issue" if task.has_issue else f"`autospec-fleet task answer {task.name} CHOICE`"
    reason = f"it waits for an answer: {question.text} Choose {numbered(question)}, with {how}."
    return replace(task, gate=Gate.ASKED, gate_reason=reason)


def numbered(question: Question) -> str:
    return ", ".join(f"({number}) {choice}" for number, choice in enumerate(question.choices, start=1))


def advice_in(words: str) -> dict[str, str]:
    """The route in a router run's final message: the last flat JSON object that has one. Unknown names are dropped."""
    for text in reversed(re.findall(r"\{[^{}]*\}", words)):
        try:
            said = json.loads(text)
        except (ValueError, RecursionError):
            continue
        if advice := {name: value.value for name in FIELDS if (value := allowed(name, said.get(name)))}:
            return advice
    return {}
