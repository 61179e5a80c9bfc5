"""Follows and shows OpenCode's events, which have nearly the same form in both versions."""

import re
from collections.abc import Iterable

from fleet.harness.adapter import HarnessReport
from fleet.harness.events import (
    JsonValue,
    parse,
    shorten,
    show_call,
    show_note,
    show_output,
    show_raw,
    show_text,
    sum_tokens,
)
from fleet.harness.faults import MAX_RETRY_WAIT, Fault, Retries, StderrMessage, classify
from fleet.harness.opencode.errors import fault_of, reset_of
from fleet.harness.resets import stated_reset, stated_wait
from fleet.model.runs import Outcome, Usage

_FAILED_REQUEST = r'timestamp=\S+ level=ERROR \S+ message="stream error" (.*?) error\.error\S*?=(.*)'
_OTHER_USAGE = b"autospec-fleet usage "
"""What starts a line of our plugin's, on the spending of a subagent or a summary."""
_REFUSALS = (
    *("The user rejected permission", "The user has specified a rule"),
    *("This non-interactive run cannot ask the user for permission", "Permission denied: "),
)


class _Reader:
    def __init__(self) -> None:
        self._finish_reason = ""
        """Why the last step ended; empty during one."""
        self._continues = False
        self._error = JsonValue()
        self._recovered = False
        self._retries = Retries()
        self._logged_fault: Fault | None = None
        self._cost = 0.0
        self._input = self._output = 0
        self._denials: dict[str, None] = {}
        self._final_message = ""
        self._answered = False
        self._stderr = StderrMessage()

    @property
    def is_done(self) -> bool:
        # There is no closing event. An error is none either: after an overflow, it compacts and goes on.
        return self._finish_reason == "stop" and not (self._continues or self._error or self._retries.fault)

    @property
    def should_abort(self) -> bool:
        fault = self._retries.fault
        return self._retries.are_exhausted or (fault is not None and (stated_wait(fault.error) or 0) > MAX_RETRY_WAIT)

    def read(self, line: bytes) -> None:
        event = parse(line)
        part = event["part"]
        match event["type"].text:
            case "step_start":
                self._finish_reason, self._continues = "", False
                self._retries.answer_began()
            case "step_finish":
                self._read_step(part)
            case "text" if part["synthetic"] or self._finish_reason:  # Its own "continue", after a summary's "stop".
                self._continues = True
            case "text":
                self._answered, self._final_message = True, part["text"].text
            case "tool_use":
                self._answered = self._continues = True  # Some servers end a step of tool calls with "stop" too.
                if part["state"]["error"].text.startswith(_REFUSALS):
                    self._denials[shorten(part["tool"].text, 80)] = None
            case "error":
                self._error = event["error"] or event

    def _add_usage(self, part: JsonValue) -> None:
        used, cache = part["tokens"], part["tokens"]["cache"]
        self._input += sum_tokens([used["input"], cache["read"], cache["write"]]) or 0
        self._output += sum_tokens([used["output"], used["reasoning"]]) or 0
        self._cost += part["cost"].number or 0

    def _read_step(self, part: JsonValue) -> None:
        self._add_usage(part)
        if part["reason"].text == "error" and self._finish_reason:
            return  # Version 2 repeats its failed steps after the last one.
        self._finish_reason = part["reason"].text
        if self._finish_reason == "unknown":  # OpenCode asks again at once, for ever.
            self._retries.add(Fault(Outcome.UNAVAILABLE, "the model's answers keep breaking off"))
        elif self._finish_reason != "error":
            self._recovered = self._recovered or bool(self._error)
            self._error, self._logged_fault = JsonValue(), None
            self._retries.clear()

    def read_stderr(self, line: bytes) -> None:
        text = line[:4000].decode(errors="replace")
        if line.startswith(_OTHER_USAGE):
            self._add_usage(parse(line.removeprefix(_OTHER_USAGE)))
        elif not text.startswith("timestamp="):
            self._stderr.read(line)
        elif found := re.match(_FAILED_REQUEST, text):
            # A subagent's progress is not in the stream, so its failures would only ever add up.
            if "small=true" not in found[1] and "mode=subagent" not in found[1]:
                words = (parse(found[2]).text or found[2]).removeprefix("AI_APICallError: ")
                # The log has no reset time. That comes with the error event, once OpenCode's own retries are over.
                self._retries.add(classify(words, None, Outcome.UNAVAILABLE), counts="usage limit" not in words.lower())
        elif found := re.search(r' error="?ProviderModelNotFoundError:? ?([^"\\]*)', text):
            self._logged_fault = Fault(Outcome.UNAVAILABLE, shorten(found[1]) or "model not found")

    def report(self, exit_code: int | None, now: float) -> HarnessReport:
        fault = self._fault(exit_code)
        resets_at = None
        if fault and fault.outcome is Outcome.USAGE_LIMIT:
            resets_at = reset_of(self._error, now) or stated_reset(fault.error, now)
        return HarnessReport(
            fault=fault.outcome if fault else None,
            error=fault.error if fault else "",
            resets_at=resets_at,
            # A model with no price list costs 0.
            usage=Usage(self._cost or None, self._input or None, self._output or None),
            denials=tuple(self._denials),
            final_message=self._final_message,
            model_answered=self._answered,
        )

    def _fault(self, exit_code: int | None) -> Fault | None:
        if self._error:
            # For a model that it does not know, the event says only to check the log.
            return self._logged_fault or fault_of(self._error)
        # stderr may be read after stdout, so a retry that was logged does not undo a clean end.
        # It exits 1 after any error, even one that it got over.
        if self._finish_reason == "stop" and (exit_code == 0 or (exit_code == 1 and self._recovered)):
            return None
        if self._retries.fault:
            return self._retries.fault
        if exit_code == 0 and self._finish_reason:
            return Fault(Outcome.AGENT_FAILED, f'its last step ended with "{shorten(self._finish_reason, 40)}"')
        return None if exit_code is None and self.is_done else self._stderr.fault(exit_code)


def reader() -> _Reader:
    return _Reader()


def transcript(line: bytes) -> Iterable[str]:
    event = parse(line)
    part, state = event["part"], event["part"]["state"]
    match event["type"].text:
        case "":
            yield from show_raw(line)
        case "text" if not part["synthetic"]:
            yield from show_text(part["text"].text)
        case "tool_use":
            yield from show_call(part["tool"].text, state["input"])
            yield from show_output(state["error"].text or state["output"].text)
        case "error":
            yield from show_note("error", fault_of(event["error"]).error)
        case "step_finish" if part["reason"].text not in ("stop", "tool-calls"):
            yield from show_note("cut off", part["reason"].text)
