"""Whose fault an error is, and when to stop waiting for a harness's own retries."""

import re
import time
from collections.abc import Callable

from fleet.harness.events import shorten
from fleet.model.frozen import frozen
from fleet.model.runs import Outcome

MAX_RETRIES = 3
MAX_RETRY_WAIT = 180.0
"""Seconds that a harness may sleep on a limit. After that we end it and place a hold, which frees its slot."""

# Left to `re` to compile on first use, since most runs never need them.
_TOO_LONG = r"context.(window|length|size)|prompt is too long|ran out of room"
_NO_QUOTA = r"usage.?limit|quota|credit balance|out of credits|insufficient.(credit|balance|funds)|spend cap|billing"
_UNFIT_MODEL = r"does not support (thinking|tools|chat)|invalid reasoning value|json schema conversion failed"
"""The words of Ollama and llama.cpp for a request that they would refuse for any task."""
_BY_WORDS = (
    (Outcome.USAGE_LIMIT, r"rate.?limit|too many requests|usage exceeded|hit your .{0,20}limit"),
    (
        Outcome.AUTH_FAILED,
        r"unauthorized|not logged in|(sign|log) in again|api.?key|authentication|token.{0,30}(expired|refresh)"
        r"|missing environment variable|upgrade to plus",
    ),
    (
        Outcome.UNAVAILABLE,
        r"high demand|capacity|overloaded|unavailable|server.error|timed out|timeout|stream disconnected"
        r"|connection (failed|refused|reset)|error sending request|(cannot|unable to) connect"
        r"|model.{0,120}(not found|does not exist|not supported)|model_?not_?found",
    ),
)


@frozen
class Fault:
    outcome: Outcome
    error: str = ""


def classify(words: str, status: float | None = None, default: Outcome = Outcome.AGENT_FAILED) -> Fault:
    """The fault that an error stands for. `words` must be the harness's or provider's, never a model's or tool's."""
    return Fault(_outcome(words[:2000].lower(), status) or default, shorten(words))


def _outcome(words: str, status: float | None) -> Outcome | None:
    # Providers send these two under several statuses, so here the words come first.
    if status != 429 and re.search(_TOO_LONG, words):
        return Outcome.AGENT_FAILED
    if status in (402, 429) or re.search(_NO_QUOTA, words):
        return Outcome.USAGE_LIMIT
    if status in (401, 403):
        return Outcome.AUTH_FAILED
    if status in (404, 408) or (status or 0) >= 500 or re.search(_UNFIT_MODEL, words):
        return Outcome.UNAVAILABLE
    return next((outcome for outcome, pattern in _BY_WORDS if re.search(pattern, words)), None)


class Retries:
    """The requests that have failed since the model last answered."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.fault: Fault | None = None
        self.count = 0
        self._clock = clock
        self._failed_at = 0.0

    def add(self, fault: Fault, *, counts: bool = True) -> None:
        self.fault = fault
        self.count += counts
        self._failed_at = self._clock()

    def answer_began(self) -> None:
        """Note that the harness is no longer waiting. The count stays, since the answer may yet break off."""
        if self.count <= MAX_RETRIES:
            self.fault = None

    def clear(self) -> None:
        self.fault = None
        self.count = 0

    @property
    def are_exhausted(self) -> bool:
        # Codex and OpenCode obey a Retry-After of hours without printing it. Only the silence gives it away.
        is_limited = self.fault is not None and self.fault.outcome is Outcome.USAGE_LIMIT
        return self.count > MAX_RETRIES or (is_limited and self._clock() - self._failed_at > MAX_RETRY_WAIT)


class StderrMessage:
    """The line of stderr that best explains an exit with no record, as on a bad flag. It never decides an outcome."""

    def __init__(self) -> None:
        self._text = ""

    def read(self, line: bytes) -> None:
        text = shorten(line[:2000].decode(errors="replace"))
        # Usage hints follow an error, and must not replace it.
        if text and (text.lower().startswith("error") or not self._text.lower().startswith("error")):
            self._text = text

    def fault(self, exit_code: int | None) -> Fault:
        return Fault(Outcome.AGENT_FAILED, self._text if exit_code else "")
