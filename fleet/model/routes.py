"""Routes: how a task is to be worked on. Each enum is a closed allow-list, so no name from outside is ever a path."""

from dataclasses import field
from enum import StrEnum

from fleet.model.agent_report import SecondOpinion
from fleet.model.frozen import frozen
from fleet.model.hand_in import HandedIn
from fleet.model.subtasks import Split


class Kind(StrEnum):
    BUG = "bug"
    FEATURE = "feature"
    QUESTION = "question"
    DOCUMENTATION = "documentation"


class Workflow(StrEnum):
    EMBRACE = "embrace"
    MULTI = "multi"
    PARALLEL = "parallel"
    SPEC = "spec"
    SECURITY = "security"
    TDD = "tdd"
    DEBUG = "debug"
    DESIGN_UI_UX = "design-ui-ux"
    PRD = "prd"
    BRAINSTORM = "brainstorm"
    DECK = "deck"
    DOCS = "docs"
    DISCOVER = "discover"
    REVIEW = "review"
    DEBATE = "debate"
    DEVELOP = "develop"
    PLAN = "plan"
    QUICK = "quick"


YIELDS_NO_CODE = frozenset(
    {
        *(Workflow.SPEC, Workflow.PRD, Workflow.BRAINSTORM, Workflow.DECK),
        *(Workflow.DISCOVER, Workflow.REVIEW, Workflow.DEBATE, Workflow.PLAN),
    }
)
"""The workflows that deliver a Markdown document, which fixes nothing and which no test can check."""


class Role(StrEnum):
    BACKEND = "backend-dev"
    FRONTEND = "frontend-dev"
    TESTER = "qa-tester"
    RESEARCHER = "researcher"
    REVIEWER = "code-reviewer"
    DEVOPS = "devops-engineer"


class Tier(StrEnum):
    QUICK = "quick"
    STANDARD = "standard"
    HEAVY = "heavy"
    VAULT = "vault"
    LEARN = "learn"
    NONE = "none"


NON_CODE_TIERS = frozenset({Tier.VAULT, Tier.LEARN})
"""The tiers for knowledge to record and for a complaint about a route. Neither yields code."""


class Thinking(StrEnum):
    """Thinking levels, from the least to the most."""

    OFF = "off"
    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Confidence(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Source(StrEnum):
    """What decided a field, the strongest first."""

    ESCALATION = "escalation"
    DIRECTIVE = "directive"
    LABEL = "label"
    ANSWER = "answer"
    RULE = "rule"
    CORRECTION = "correction"
    ROUTER = "router"
    HEURISTIC = "heuristic"
    DEFAULT = "default"

    @property
    def outranks_a_correction(self) -> bool:
        return list(Source).index(self) < list(Source).index(Source.CORRECTION)

    @property
    def is_manual(self) -> bool:
        return self not in (Source.ESCALATION, Source.ROUTER, Source.HEURISTIC, Source.DEFAULT)


class ParkCause(StrEnum):
    """Why a task was parked. Unlike its reason, this quotes nothing, so an issue's comment may be worded from it."""

    ATTEMPTS = "attempts"
    MAX_USD = "max_usd"
    AGENT_ASKED = "agent_asked"
    """Its agent has a question, or proposes subtasks."""
    PROMPT_TOO_LONG = "prompt_too_long"
    SECRET = "secret"
    HAND_IN_FAILED = "hand_in_failed"
    PULL_CLOSED = "pull_closed"
    PULL_IN_THE_WAY = "pull_in_the_way"
    WORK_LOST = "work_lost"


@frozen
class Question:
    """The one multiple-choice question that would settle a doubtful route."""

    about: str
    """The field that the answer sets."""
    text: str
    choices: tuple[str, ...]


@frozen
class Route:
    kind: Kind
    workflow: Workflow
    role: Role
    tier: Tier
    thinking: Thinking
    confidence: Confidence
    reasons: dict[str, str] = field(default_factory=dict)
    """The reason for each of the fields above."""
    sources: dict[str, Source] = field(default_factory=dict)
    candidates: tuple[Workflow, ...] = ()
    """The workflows to choose from: the top two at medium confidence, and the whole menu at low."""
    role_score: int = 0
    steps: tuple[Role, ...] = ()
    """The roles in order, if the task needs several."""
    question: Question | None = None
    """The question to ask, if the route is doubtful."""
    signals: tuple[str, ...] = ()
    """The cues behind its tier, by which a correction finds cases like it."""

    @property
    def yields_code(self) -> bool:
        return self.workflow not in YIELDS_NO_CODE and self.tier not in NON_CODE_TIERS


@frozen
class TaskHints:
    """What the fleet has learned about a task from its runs and from people, beyond what its text says."""

    answer: str | None = None
    """The choice that was given with `task answer`."""
    replies: tuple[str, ...] = ()
    """What the operator has answered to its agents' questions, oldest first."""
    advice: dict[str, str] | None = None
    """Its router run's advice, by field. It is empty if that run failed, and None if there has been none."""
    least_tier: Tier | None = None
    """The lowest tier that it may get, which a failed run raises."""
    failed_with: tuple[str, ...] = ()
    """The profiles whose runs fell short, in order."""
    met_red_base: bool = False
    """Whether its last run found the base failing. If so, the repo's next run checks it before an agent is paid."""
    last_outcome: str | None = None
    """How its last run ended. It is None while a run is under way, and after one that could not be recorded."""
    was_retried: bool = False
    """Whether a person asked for its next run, which then does not wait for a failing base to be fixed."""
    second_opinion: SecondOpinion | None = None
    """Where its finished change stands with a reviewing model, if its repo has one."""
    handed_in: HandedIn | None = None
    """The work that its next run only checks, with no agent."""
    split: Split | None = None
    """The subtasks that its last run proposed, and how far they have been filed."""
    split_problem: str | None = None
    """Why its last run, which asked for a split, gave no list that can be filed."""
    after: tuple[str, ...] = ()
    """For a local subtask, the keys of the tasks that must end before it starts."""
    earlier_pull: int = 0
    """The last pull request on its branch to ignore: an earlier task's, or its own from before a retry."""
    closes_from: str | None = None
    """On an issue tracker, the stage of its issue when a change that closes it was published, until that is done."""
    linked_pull: int = 0
    """The pull request that was last linked on an issue tracker."""
    park_cause: ParkCause | None = None
    """Why it was last parked. 0.1.0 did not record this."""

    @property
    def pending_opinion(self) -> SecondOpinion | None:
        """The `second_opinion`, if the change still waits for its review or for the revision that answers it."""
        return self.second_opinion if self.second_opinion and not self.second_opinion.is_settled else None
