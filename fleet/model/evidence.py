"""What the worker saw for itself. None of it comes from the agent."""

from collections.abc import Callable
from dataclasses import replace

from fleet.model.frozen import frozen


@frozen
class Check:
    """One run of `verify`."""

    commit: str
    exit_code: int | None
    """The exit code, or None if it did not run to its end."""
    seconds: float
    log: str
    """The log's path. It is stored relative to the fleet's folder, and shown absolute."""
    is_cached: bool = False


@frozen
class Evidence:
    command: str
    verify: Check
    """The check of the commit that is to be pushed."""
    base: Check | None = None
    """The check of the base. It is made if `verify` or `before` failed, or if only a red base could be proof."""
    tests: tuple[str, ...] = ()
    """The test files that the change adds or alters."""
    before: Check | None = None
    """The check of the base with only the files in `tests` laid over it."""
    weakened: tuple[str, ...] = ()
    """Each way in which the change weakens the tests, as a clause that names its file."""

    def with_checks(self, change: Callable[[Check], Check]) -> "Evidence":
        """A copy in which each check has been passed through `change`."""
        base, before = self.base and change(self.base), self.before and change(self.before)
        return replace(self, verify=change(self.verify), base=base, before=before)

    @property
    def fails_before(self) -> bool | None:
        """Whether the change's tests fail without it. None if that was not found out, as on a red base."""
        if self.before is None or self.before.exit_code is None:
            return None
        if self.before.exit_code == 0:
            return False
        return None if self.base and self.base.exit_code != 0 else True

    @property
    def turns_base_green(self) -> bool:
        """Whether the change fixes a red base, other than by weakening a test or by its test files alone."""
        is_fixed = self.verify.exit_code == 0 and bool(self.base and self.base.exit_code)
        return is_fixed and not self.weakened and (self.before is None or bool(self.before.exit_code))

    @property
    def is_proof(self) -> bool:
        """Whether something fails without the change and passes with it."""
        return bool(self.fails_before) or self.turns_base_green

    @property
    def proof(self) -> str:
        """A sentence on whether tests prove a change that passed. It holds no text from the repo."""
        if self.fails_before:
            return "The change's tests fail without the rest of it, and pass with it."
        if self.fails_before is False:
            return "The change's tests pass without the rest of it too, so they do not show that it is needed."
        if self.turns_base_green:
            caveat = " Whether its own tests fail without it cannot be told on a red base." if self.tests else ""
            return f"The base is red, and the change turns it green.{caveat}"
        if self.base and self.base.exit_code:
            return "The base is red, but the tests were weakened, so turning it green proves nothing."
        if self.tests:
            return "It was not found out whether the change's tests fail without it."
        return "The change adds or alters no test file."
