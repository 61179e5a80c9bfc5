"""Keeping one fault to one item. A task, a repo or a run that fails in any way is set aside, with a reason."""

import errno
import logging
from collections.abc import Awaitable, Callable

from fleet.model.config import Config
from fleet.model.errors import FleetError, StoreError, explain, unwrapped
from fleet.model.holds import ERROR, Hold, Scope
from fleet.model.secrets import redact
from fleet.model.text import one_line
from fleet.policy.holds import describe_hold
from fleet.store.store import Store
from fleet.workspace.gitcall import GitMissingError

log = logging.getLogger(__name__)

_OUT_OF_RESOURCES = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.EROFS)


class Isolation:
    """Turns an unexpected error into a hold on the one thing that was being worked on."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.failures = 0
        """How many times something was set aside."""

    async def attempt(
        self, scope: Scope, name: str, doing: str, config: Config, work: Callable[[], Awaitable[object]]
    ) -> None:
        """Do the work, and hold the item if it fails. `doing` completes the sentence "... failed"."""
        try:
            await work()
        except Exception as error:
            self.hold(scope, name, doing, config, error)

    def hold(self, scope: Scope, name: str, doing: str, config: Config, error: Exception) -> None:
        now = self._store.now()
        hold = Hold(scope, name, ERROR, f"{doing} failed: {self.describe(error)}", now)
        hold = self._store.holds.record_failure(hold, remote_retry_wait(config))
        log.warning("%s", describe_hold(hold, now, config), extra={"event": "error"})

    def describe(self, error: Exception) -> str:
        """Count the failure and return it as a sentence. Raises it again if it is the whole node's."""
        sentence = describe_item_error(error)
        self.failures += 1
        return sentence


def describe_item_error(error: Exception) -> str:
    """The error as a sentence, if it can be one item's. One that would hit every item alike is raised again.

    An error that we did not expect is a bug, so its traceback goes to the log.
    """
    error = unwrapped(error)
    if isinstance(error, StoreError | GitMissingError) or getattr(error, "errno", None) in _OUT_OF_RESOURCES:
        raise error
    words = redact(one_line(explain(error)))[:1000].rstrip(".")
    if isinstance(error, FleetError | OSError):
        return f"{words}."
    log.error("unexpected %s: %s", type(error).__name__, words, exc_info=error, extra={"event": "error"})
    return f"unexpected {type(error).__name__}: {words}. The supervisor's log has the traceback."


def remote_retry_wait(config: Config) -> float:
    """The first back-off after a failure that cost no model time. It is shorter than any other."""
    return min(max(config.poll_interval, 5.0), 60.0)
