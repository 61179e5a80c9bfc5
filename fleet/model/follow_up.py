"""The life of a pull request after it opens: how it stands, what calls for more work, and the rounds that answer."""

from enum import StrEnum

from fleet.model.frozen import frozen


class Trigger(StrEnum):
    """What can start a round without being asked. These are the values of the `follow_up` setting."""

    REVIEW = "review"
    CI = "ci"
    CONFLICT = "conflict"


class CiState(StrEnum):
    NONE = "none"
    PENDING = "pending"
    PASSING = "passing"
    FAILING = "failing"


class ReviewState(StrEnum):
    NONE = "none"
    APPROVED = "approved"
    CHANGES_REQUESTED = "changes_requested"


@frozen
class Signal:
    """One thing that calls for a round: a review or its comment, a failed check, a conflict, or a person's request."""

    id: str
    """What makes it the same signal on every node and after every edit. A check's and a conflict's name the head."""
    trigger: Trigger | None = None
    """None for a person's request."""
    at: float = 0.0
    """When it arose. `follow_up_delay` counts from here."""
    author: str = ""
    """Who wrote it, or the name of the check."""
    text: str = ""
    """The comment, or the end of the check's redacted log."""
    path: str | None = None
    line: int | None = None

    @property
    def is_request(self) -> bool:
        return self.trigger is None


@frozen
class PullStatus:
    """How a pull request stood when it was last read."""

    head: str
    pushed: str | None
    """The commit that the fleet had last pushed when the reading began. After another push, this is out of date."""
    ci: CiState = CiState.NONE
    review: ReviewState = ReviewState.NONE
    conflicts: bool | None = None
    """None while that is not known."""
    signals: tuple[Signal, ...] = ()
    """The trusted feedback, failed checks and conflict that no round had answered."""
    base_branch: str = ""


@frozen
class Round:
    """One follow-up, from its admission until its reply is posted."""

    signals: tuple[Signal, ...]
    merges_base: bool = False
    failure: str | None = None
    """Why nothing was pushed, once the round has ended that way. The words are fit to publish."""

    @property
    def is_requested(self) -> bool:
        return any(signal.is_request for signal in self.signals)


@frozen
class FollowUp:
    """What has been done about a pull request's signals. It changes only together with its task's state."""

    is_automatic: bool = True
    """False once a person has pushed to the branch, and for a pull request that 0.1.0 opened."""
    has_others_commits: bool = False
    """Whether a run has built on a commit that the fleet did not push. The branch is then never replaced."""
    rounds: int = 0
    unrequested_rounds: int = 0
    """The rounds since a person last asked for one. `max_rounds` bounds them."""
    answered: tuple[str, ...] = ()
    """The ids of the signals that a round was admitted for."""
    round: Round | None = None
    """The round that is under way. One that is cut short at no cost stays, and its next run carries on with it."""
    unreplied: Round | None = None
    """The round that has ended, and has yet to get its reply."""
    unsettled: tuple[Signal, ...] = ()
    """The signals of the last round, if it pushed nothing. They are background for a round that a person asks for."""
