"""Runs: what a worker is given, what it gives back, and what history keeps."""

import os
import time
from dataclasses import field
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from fleet.model.agent_report import AgentReport
from fleet.model.campaigns import Campaign
from fleet.model.evidence import Evidence, FileStat, Results
from fleet.model.follow_up import Round
from fleet.model.frozen import frozen
from fleet.model.hand_in import NO_AGENT
from fleet.model.routes import Route, Thinking
from fleet.model.settings import Profile, Repo
from fleet.model.tasks import Task

_ID_TIME = "%Y%m%d-%H%M%S"


class RunKind(StrEnum):
    """What a run is for. Each kind has one driver, in `worker/drivers`."""

    TASK = "task"
    FOLLOW_UP = "follow_up"
    """A round that adds commits to a published branch."""
    ROUTER = "router"
    """A short look at the code, to advise on a task's route."""
    REVIEW = "review"
    """A second model's reading of a finished change."""
    SUITE = "suite"
    """The autospec suite's /autospec-run, which picks its own issues and so has no task."""

    @property
    def makes_changes(self) -> bool:
        """Whether its agent works on a task's change."""
        return self in (RunKind.TASK, RunKind.FOLLOW_UP)


class Outcome(StrEnum):
    VERIFIED = "verified"
    UNVERIFIED = "unverified"
    DOUBTFUL = "doubtful"
    NO_WORSE = "no_worse"

    VERIFY_FAILED = "verify_failed"
    NO_CHANGE = "no_change"
    GAVE_UP = "gave_up"
    AGENT_FAILED = "agent_failed"
    TIMED_OUT = "timed_out"
    STALLED = "stalled"
    LOST = "lost"

    USAGE_LIMIT = "usage_limit"
    AUTH_FAILED = "auth_failed"
    UNAVAILABLE = "unavailable"
    SETUP_FAILED = "setup_failed"
    BASE_RED = "base_red"
    STOPPED = "stopped"

    ASKED = "asked"
    SPLIT = "split"

    FINISHED = "finished"
    ROUTED = "routed"
    REVIEWED = "reviewed"


PUBLISHED = frozenset({Outcome.VERIFIED, Outcome.UNVERIFIED, Outcome.DOUBTFUL, Outcome.NO_WORSE})
"""The outcomes whose work goes to the remote."""

CHARGED = frozenset(
    {
        Outcome.VERIFY_FAILED,
        Outcome.NO_CHANGE,
        Outcome.GAVE_UP,
        Outcome.AGENT_FAILED,
        Outcome.TIMED_OUT,
        Outcome.STALLED,
        Outcome.LOST,
    }
)
"""The outcomes that cost the task one attempt."""

ESCALATING = CHARGED - {Outcome.AGENT_FAILED, Outcome.LOST}
"""The outcomes in which the agent did its best and fell short, so that the next attempt gets more."""

PROVIDER_FAULTS = frozenset({Outcome.USAGE_LIMIT, Outcome.AUTH_FAILED, Outcome.UNAVAILABLE})
"""The outcomes for which the profile or its account is held, and `fallback_to` is followed."""

AWAITS_A_PERSON = frozenset({Outcome.ASKED, Outcome.SPLIT})
"""The outcomes that cost no attempt, and after which the task waits for a person."""

FAILURES = frozenset(Outcome) - PUBLISHED - AWAITS_A_PERSON
FAILURES -= {Outcome.STOPPED, Outcome.FINISHED, Outcome.ROUTED, Outcome.REVIEWED}

DOCUMENT = "it is a document, which nothing checked."
"""What starts the detail of a run whose change was found to be a document."""


class MissingResource(StrEnum):
    """What the node lacked, in a run that ended through no fault of the provider."""

    PROGRAM = "program"
    SKILL = "skill"
    DISK = "disk"
    BUDGET = "budget"
    LEASE = "lease"


class Step(StrEnum):
    CLONE = "worktree"
    """Making the run's clone. The value is the one that 0.1.0 stored and showed."""
    SETUP = "setup"
    AGENT = "agent"
    VERIFY = "verify"
    BEFORE = "before"
    OLD_TESTS = "old_tests"
    BASE = "base"


@frozen
class Usage:
    """What the harness reported. None is unknown, never zero."""

    cost_usd: float | None = None
    input_tokens: int | None = None
    """The input tokens, cached ones included."""
    output_tokens: int | None = None
    """The output tokens, thinking included."""
    quota: dict[str, float] | None = None
    """The used share, 0 to 1, of each of a subscription's windows, such as `five_hour` and `seven_day`."""
    week_ends_at: float | None = None
    output_guess: int = field(default=0, compare=False)
    """An estimate of `output_tokens` from the length of the model's messages, for as long as that is unknown."""

    @property
    def week_used(self) -> float | None:
        return (self.quota or {}).get("seven_day")

    def crosses(self, reserve: float) -> bool:
        return self.week_used is not None and round(self.week_used + reserve, 6) >= 1


@frozen
class Amount:
    """An amount of dollars and tokens. In a run's grant, None means no limit."""

    usd: float | None = None
    tokens: int | None = None


@frozen
class Assignment:
    """`assignment.json`. It holds no environment, so no secret reaches the disk through it."""

    run_id: str
    repo: Repo
    profile: Profile
    task: Task | None
    base: str
    """The commit that the change is measured against: the tip of the base branch at the launch."""
    base_branch: str = ""
    kind: RunKind = RunKind.TASK
    start: str | None = None
    """The commit that the agent starts from, such as an earlier run's work. None means the base."""
    builds_on: str | None = None
    """The head of the task's branch on the remote, if the run must keep its commits and only add to them."""
    round: Round | None = None
    """What a follow-up run answers."""
    missing_attachments: tuple[tuple[str, str], ...] = ()
    """The issue's attachments that the agent does not get, each as its name and the reason."""
    secret_files: tuple[Path, ...] = ()
    """The files that a sandbox must hide, even in a folder that it shows."""
    checks_base_first: bool = False
    """Whether the base was failing, in which case no agent is started unless `verify` now passes on it."""
    shares_repo: bool = False
    """Whether the repo had other live runs at the launch. If so, a new change gets no agent on an unproven base."""
    worker_id: str | None = None
    """What a suite run calls itself in its claims."""
    queue: str | None = None
    """The queue's signature at the launch of an autospec-run worker."""
    settings: str | None = None
    """A fingerprint of the repo's config at the launch."""
    fallback_from: str | None = None
    thinking: Thinking | None = None
    """The thinking level to use in place of the profile's own."""
    grant: Amount = field(default_factory=Amount)
    """The most that the run may use."""
    reserve: float | None = None
    """The account's `reserve` setting."""
    max_setup_cache: int = 0
    """The most bytes that saved results of `setup` may take. With 0, none is saved or restored."""
    last_failure: str | None = None
    """What went wrong in the attempt before, with the end of its log."""
    questions: tuple[str, ...] = ()
    """What the agents of earlier runs asked, oldest first. The answers are among the task's comments."""
    extends_document: bool = False
    """Whether the round adds to a document, which stays one for as long as it holds only Markdown."""
    depth: int = 0
    """How many splits lie between its task and one that a person wrote."""
    earlier_split: AgentReport | None = None
    """The report of the last run that proposed subtasks, which were not filed."""
    text_digest: str | None = None
    """For a task run, a hash of the title and body that it is given."""
    objections: tuple[str, ...] = ()
    """What a reviewing model holds against the work that the run starts from."""
    earlier_report: AgentReport | None = None
    """What was said of the finished work that the run adds to."""
    earlier_results: Results | None = None
    """For a round, the test results of the last push. An earlier declaration covers only the old tests named there."""
    under_review: str = ""
    """For a review run, what the agent said of the change and what the checks found."""
    slash_command: str | None = None
    """The name of the installed command that the prompt is handed to."""
    campaign: Campaign | None = None
    """Its task's campaign as it stood at the launch, from which a lost database is restored."""
    schema: int = 2

    @property
    def has_agent(self) -> bool:
        """False for a run that only checks: the work that a person handed in as `start`, or with no task the base."""
        return self.profile.name != NO_AGENT

    @property
    def pass_env(self) -> tuple[str, ...]:
        """The variables that the config passes on by name."""
        return (*self.repo.pass_env, *self.profile.pass_env)


@frozen
class Result:
    """`result.json`."""

    outcome: Outcome
    detail: str
    ended_at: float = 0.0
    exit_code: int | None = None
    """The agent's exit code, which is negative for a signal."""
    commit_id: str | None = None
    rescue_ref: str | None = None
    base_commit: str | None = None
    """The commit that the work is measured against, which is newer than the assignment's if the agent pulled."""
    left_out: tuple[str, ...] = ()
    """The files that `setup` made or changed, and in which the agent's edits are not in the commit."""
    separated: tuple[str, ...] = ()
    """The files that `setup` changed, and in which the commit has only the agent's edits."""
    kept_worktree: bool = False
    """Whether the run's clone must stay, because it holds work that git could not save."""
    signalled: bool = False
    """Whether it was stopped by a signal from outside, and not at the fleet's request."""
    asked_to_stop: bool = False
    usage: Usage = field(default_factory=Usage)
    model_answered: bool = False
    summary: str = ""
    """The agent's final message, redacted."""
    lacking: MissingResource | None = None
    resets_at: float | None = None
    """When the provider says that its usage limit ends."""
    early_death: str | None = None
    """The failure's signature, if the agent failed at once and made nothing. Runs that failed alike share it."""
    evidence: Evidence | None = None
    report: AgentReport | None = None
    changes: tuple[FileStat, ...] = ()
    """The files that the commit changes. A long list is cut short, with any leftovers kept."""
    files_changed: int = 0
    is_prompt_too_long: bool = False
    """Whether no agent was started because the prompt does not fit the model. Another attempt would end alike."""
    is_deferred: bool = False
    """Whether it ended before its agent, because the base is red and another run is trying it. Nothing is held."""
    needs_review: bool = False
    """Whether a second model is to read the change before it is published."""
    blocked_hosts: tuple[str, ...] = ()
    """The hosts that the sandbox refused, each as `allow_hosts` would list it."""
    schema: int = 1


@frozen
class Progress:
    """`progress.json`, rewritten as each step begins."""

    pid: int
    step: Step
    so_far: Result | None = None
    """The agent's part of the result, once its work is saved."""


@frozen
class Run:
    id: str
    repo: str
    kind: RunKind
    node: str
    profile: str
    started_at: float
    task_id: str | None = None
    task_key: str | None = None
    base_commit: str | None = None
    start_commit: str | None = None
    """The commit that the agent started from. Both commits are None for a run of a release that recorded neither."""
    pid: int | None = None
    ended_at: float | None = None
    outcome: Outcome | None = None
    detail: str | None = None
    exit_code: int | None = None
    commit_id: str | None = None
    branch: str | None = None
    """The branch that has the work, once that is on the remote."""
    rescue_ref: str | None = None
    pull_url: str | None = None
    fallback_from: str | None = None
    """The profile that was held, if this run's stands in for it."""
    early_death: str | None = None
    route: Route | None = None
    is_merged: bool = False
    account: str = ""
    counted_usd: float = 0.0
    """What counts against its account's budget: its grant while it lives, then its cost or an estimate of that."""
    counted_tokens: int = 0
    evidence: Evidence | None = None
    report: AgentReport | None = None
    changes: tuple[FileStat, ...] = ()
    """The files that the commit changes. A long list is cut short, and `files_changed` has its real length."""
    files_changed: int = 0
    usage: Usage = field(default_factory=Usage)
    lease_ends_at: float | None = None
    """When its lease ends. Only a run in a shared database has one."""
    is_released: bool = False
    """Whether a person has allowed its change to be pushed, though it touches `protected_paths`."""
    text_digest: str | None = None
    """For a task run, a hash of the title and body that it was given."""
    is_orphan: bool = False
    """Whether another node ended it when its lease ran out, and its own node has yet to say what really happened."""
    sandboxed: bool = False
    blocked_hosts: tuple[str, ...] = ()

    @property
    def has_agent(self) -> bool:
        return self.profile != NO_AGENT

    @property
    def subject(self) -> str:
        return self.task or self.repo

    @property
    def task(self) -> str | None:
        return self.task_key and f"{self.repo}#{self.task_key}"

    def is_document(self, repo: Repo) -> bool:
        """Whether its change is a document, which settles no issue."""
        was_judged_one = self.outcome is Outcome.UNVERIFIED and (
            repo.verify or (self.detail or "").startswith(DOCUMENT)
        )
        return bool((self.route and not self.route.yields_code) or was_judged_one)


def new_run_id(now: float) -> str:
    """An id that sorts by time, and is random enough that no other fleet's sweep can match it."""
    return f"{run_id_prefix(now)}-{os.urandom(4).hex()}"


def run_id_prefix(moment: float) -> str:
    return time.strftime(_ID_TIME, time.gmtime(moment))


def run_id_time(run_id: str) -> float:
    """When the id was made, to the second. Raises ValueError for a name that is no run's id."""
    return datetime.strptime(f"{run_id.rpartition('-')[0]}Z", f"{_ID_TIME}%z").timestamp()
