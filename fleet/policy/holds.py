"""What a hold means to a person: whether it needs them, and what ends it."""

from fleet.model.config import Config
from fleet.model.holds import (
    BRANCH_TAKEN,
    CHANGE_REFUSED,
    ERROR,
    INTERRUPTED,
    LIMITS,
    PAUSED,
    PER_NODE,
    PROTECTED,
    RATE_LIMITED,
    Hold,
    Scope,
)
from fleet.model.runs import MissingResource, Outcome
from fleet.model.sync import SyncState
from fleet.model.units import show_duration
from fleet.policy.decisions import Waiting

_PERSISTENT_FAILURES = 4
"""After so many failures in a row, a fault that usually passes is taken to be lasting."""
_ENDS_WITH_TIME = {*LIMITS, PAUSED, RATE_LIMITED, Outcome.USAGE_LIMIT}
_LASTING = {
    *(Outcome.AUTH_FAILED, Outcome.SETUP_FAILED, Outcome.BASE_RED, BRANCH_TAKEN, CHANGE_REFUSED, ERROR),
    *(SyncState.DIRTY_CHECKOUT, SyncState.DIVERGED, SyncState.PATH_OCCUPIED),
}


def is_unresolved(hold: Hold, now: float) -> bool:
    """Whether the hold's cause may still be there. The end of a back-off allows another try, and fixes nothing."""
    return hold.in_force(now) or hold.cause not in (*_ENDS_WITH_TIME, INTERRUPTED)


def needs_a_person(hold: Hold) -> bool:
    if hold.cause in _ENDS_WITH_TIME or hold.cause == SyncState.EMPTY:
        return False
    is_lasting = hold.cause in _LASTING or hold.lacking in (MissingResource.SKILL, MissingResource.DISK)
    return hold.until is None or is_lasting or hold.failures >= _PERSISTENT_FAILURES


def waiting_for(hold: Hold, config: Config | None, now: float) -> Waiting:
    """The reason that a hold gives, whether it is in force or only waits for the next try."""
    is_held = hold.in_force(now)
    how = "is held" if is_held else "is due to be tried again"
    return Waiting(
        hold.cause,
        f"{hold.scope} {hold.name} {how} ({hold.cause}): {hold.detail.rstrip('.')}.",
        hold.until if is_held else None,
        "the base branch changes" if hold.base else "its queue changes" if hold.queue else LIMITS.get(hold.cause),
        command_to_lift(hold, config),
        needs_you=needs_a_person(hold),
        is_shared=hold.scope is not Scope.TASK,
        is_local=hold.scope in PER_NODE,
        hold=hold,
    )


def describe_hold(hold: Hold, now: float, config: Config | None = None) -> str:
    """The hold's reason and its end, on one line."""
    return describe(waiting_for(hold, config, now), now)


def describe(waiting: Waiting, now: float) -> str:
    """The reason and what ends the wait, for a place that has room for only one line."""
    when = f"in {show_duration(waiting.until - now)}" if waiting.until else None
    return " ".join(filter(None, (waiting.reason, way_out(waiting, when))))


def way_out(waiting: Waiting, when: str | None) -> str | None:
    """A sentence on what ends the wait, if anything does. `when` is the time of its end, in words."""
    command = waiting.command if waiting.command and waiting.command not in waiting.reason else None
    ends = list(filter(None, (when, waiting.clears_when and f"when {waiting.clears_when}")))
    if not ends:
        return command and f"To go on, run `{command}`."
    return f"The wait ends {', or '.join(ends)}{f', or when you run `{command}`' if command else ''}."


def command_to_lift(hold: Hold, config: Config | None) -> str | None:
    """The command that lifts the hold, or None for a limit that the config or a tracker sets."""
    if hold.cause in LIMITS or hold.scope in (Scope.TRACKER, Scope.ISSUE):
        return None
    if hold.cause == PROTECTED:
        return f"autospec-fleet publish {hold.name}"
    if hold.scope in (Scope.TASK, Scope.REPO):
        return f"autospec-fleet retry {hold.name}"
    return f"autospec-fleet resume --profile {profile_of(hold, config) or 'NAME'}"


def profile_of(hold: Hold, config: Config | None) -> str | None:
    """The profile that is held, or one that belongs to the account that is."""
    if hold.scope is Scope.ACCOUNT and config:
        return next((profile.name for profile in config.profiles.values() if profile.account == hold.name), None)
    return hold.name if hold.scope is Scope.PROFILE else None
