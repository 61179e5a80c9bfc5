"""What routing is given: the user's settings, a task's words, and past corrections."""

from dataclasses import field
from enum import StrEnum

from fleet.model.attachments import Attachment
from fleet.model.frozen import frozen
from fleet.model.routes import Kind, Role, Thinking, Tier, Workflow

FIELDS: dict[str, type[StrEnum]] = {
    "kind": Kind,
    "workflow": Workflow,
    "role": Role,
    "tier": Tier,
    "thinking": Thinking,
}

_ALIASES = {
    "role": {"backend": "backend-dev", "frontend": "frontend-dev", "devops": "devops-engineer"}
    | {"qa": "qa-tester", "tester": "qa-tester", "reviewer": "code-reviewer"},
    "tier": {"std": "standard"},
}


def allowed(name: str, text: object) -> StrEnum | None:
    """The value of the field `name` that `text` spells. Every name from outside comes through here."""
    word = text.strip().lower().replace("_", "-") if isinstance(text, str) else ""
    word = _ALIASES.get(name, {}).get(word, word)
    return next((value for value in FIELDS[name] if value == word), None)


def label_names(labels: object) -> tuple[str, ...]:
    """From JSON that lists them as names, or as objects that have one."""
    names = (
        item.get("name") if isinstance(item, dict) else item for item in (labels if isinstance(labels, list) else ())
    )
    return tuple(name for name in names if isinstance(name, str))


class OnDoubt(StrEnum):
    PROCEED = "proceed"
    ASK = "ask"
    ROUTER = "router"


@frozen
class Rule:
    match: str
    """A regular expression, or a plain string if it is none."""
    sets: dict[str, str]
    """Values by field, such as `thinking`."""


@frozen
class AutoThink:
    enabled: bool = True
    floor: Thinking = Thinking.OFF
    ceiling: Thinking = Thinking.HIGH


@frozen
class Routing:
    on_doubt: OnDoubt = OnDoubt.PROCEED
    router_profile: str | None = None
    tiers: dict[str, str] = field(default_factory=dict)
    """Profiles by tier."""
    thinking_default: Thinking | None = None
    auto_think: AutoThink = field(default_factory=AutoThink)
    rules: tuple[Rule, ...] = ()
    """The rules in order, those of `auto_think` included. For each field the first match wins."""
    prompts: dict[str, str] = field(default_factory=dict)
    """Replacements for our prompt parts, under names such as `workflow:debug`."""
    commands: dict[str, str] = field(default_factory=dict)
    """Slash commands by workflow."""


@frozen
class TaskText:
    """A task's words, and whose they are."""

    title: str
    body: str = ""
    labels: tuple[str, ...] = ()
    """The labels that a trusted person added."""
    repo: str = ""
    author_is_trusted: bool = True
    """Whether its author is trusted. If not, the text was only approved, and no directive in it counts."""
    comments: tuple[tuple[str, str], ...] = ()
    """Comments by trusted people, oldest first, each as its author and its text."""
    replies: tuple[str, ...] = ()
    """What trusted people have said since the task's question was put."""
    attachments: tuple[Attachment, ...] = ()


@frozen
class Correction:
    field: str
    value: str
    words: frozenset[str]
    """The task's distinctive words, by which others like it are found."""
    at: float
    was: str = ""
    task: str | None = None
    by_hand: bool = True
