"""Verdicts from streams. The events are written by hand, after those of the pinned programs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.harness.adapter import adapter_for
from fleet.harness.faults import MAX_RETRY_WAIT, Fault, Retries
from fleet.harness.resets import stated_reset
from fleet.model.runs import Outcome, Usage
from tests.support.agents import HARNESSES

MIDNIGHT = 1798156800  # 25 December 2026, UTC.
NOW = MIDNIGHT + 9 * 3600
HOUR, DAY = 3600, 86400


def claude_says(text, **more):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, **more}


def claude_result(text="Done.", **more):
    return {"type": "result", "subtype": "success", "is_error": False, "result": text, **more}


def claude_error(kind, status, text="Refused."):
    result = claude_result(text, is_error=True, api_error_status=status, terminal_reason="api_error")
    return [claude_says(text, error=kind), result]


def claude_system(subtype, **more):
    return {"type": "system", "subtype": subtype, **more}


def codex_item(kind, **more):
    return {"type": "item.completed", "item": {"type": kind, **more}}


def codex_error(message):
    return [{"type": "error", "message": message}, {"type": "turn.failed", "error": {"message": message}}]


def opencode_step(reason="stop", *events, **more):
    return [{"type": "step_start"}, *events, {"type": "step_finish", "part": {"reason": reason, **more}}]


def opencode_error(name="APIError", message="Refused.", **data):
    return [{"type": "error", "error": {"name": name, "data": {"message": message, **data}}}]


def opencode2_error(kind, message="Refused.", **more):
    return [{"type": "error", "error": {"type": kind, "message": message, **more}}]


def opencode_log(message, mode="primary"):
    """Bytes go to stderr."""
    start = 'timestamp=2026-12-25T09:00:00.000Z level=ERROR run=f9c3acef message="stream error"'
    return f'{start} small=false agent=build mode={mode} error.error="AI_APICallError: {message}"'.encode()


def good_run(harness, words="Done."):
    """The model runs a tool that prints the words, and then says them."""
    if harness == "claude":
        output = {"type": "user", "message": {"content": [{"type": "tool_result", "content": words}]}}
        call = {"type": "tool_use", "name": "Bash", "input": {"command": "make"}}
        used = {"inputTokens": 100, "cacheReadInputTokens": 20, "cacheCreationInputTokens": 3, "outputTokens": 50}
        result = claude_result(words, total_cost_usd=0.5, modelUsage={"sonnet": used})
        return [{"type": "assistant", "message": {"content": [call]}}, output, claude_says(words), result]
    if harness == "codex":
        return [
            {"type": "item.started", "item": {"type": "command_execution", "command": "make"}},
            codex_item("command_execution", aggregated_output=words, exit_code=0),
            codex_item("agent_message", text=words),
            {"type": "turn.completed", "usage": {"input_tokens": 123, "cached_input_tokens": 20, "output_tokens": 50}},
        ]
    call = {"type": "tool_use", "part": {"tool": "bash", "state": {"input": {"command": "make"}, "output": words}}}
    return [
        *opencode_step("tool-calls", call, cost=0.25, tokens={"input": 100, "output": 40, "reasoning": 10}),
        *opencode_step(
            "stop", {"type": "text", "part": {"text": words}}, cost=0.25, tokens={"cache": {"read": 20, "write": 3}}
        ),
    ]


def read(harness, events):
    reader = adapter_for(harness).reader()
    for event in events:
        if isinstance(event, bytes):
            reader.read_stderr(event)
        else:
            reader.read(json.dumps(event).encode())
    return reader


def transcript(harness, events):
    return [line for event in events for line in adapter_for(harness).transcript(json.dumps(event).encode())]


CLAUDE_RETRY = claude_system("api_retry", error="overloaded", error_status=529, retry_delay_ms=500)
CODEX_OFFLINE = {"type": "error", "message": "Reconnecting... waiting for network (Connection failed: error)"}
CODEX_LIMITED = {"type": "error", "message": "Reconnecting... 1/5 (exceeded retry limit, last status: 429 Too Many)"}
OVERFLOW = opencode_error("ContextOverflowError", "This model's maximum context length is 128000 tokens.")

VERDICTS = [
    ("claude", claude_error("authentication_failed", None, "Not logged in"), 1, "auth_failed"),
    ("claude", claude_error("billing_error", 400), 1, "usage_limit"),
    ("claude", claude_error("rate_limit", 429), 1, "usage_limit"),
    ("claude", claude_error("model_not_found", 404), 1, "unavailable"),
    ("claude", claude_error("unknown", None, "API returned a malformed response"), 1, "unavailable"),
    ("claude", claude_error("invalid_request", 400, "Prompt is too long"), 1, "agent_failed"),
    ("claude", [claude_result(is_error=True, terminal_reason="aborted_tools")], 0, "agent_failed"),
    ("claude", [claude_says("No quota."), claude_result("No quota.", is_error=True)], 1, "agent_failed"),
    ("claude", [claude_says("Refused.", error="rate_limit", parent_tool_use_id="t"), claude_result()], 0, None),
    ("claude", [CLAUDE_RETRY], None, "unavailable"),
    ("claude", [CLAUDE_RETRY, claude_says("Back.")], None, "agent_failed"),
    ("claude", [claude_result(), claude_says("More to do.")], None, "agent_failed"),
    ("claude", [claude_result(), *claude_error("rate_limit", 429)], 1, "usage_limit"),
    ("codex", codex_error("unexpected status 401 Unauthorized: No."), 1, "auth_failed"),
    ("codex", codex_error("Your access token could not be refreshed. Please sign in again."), 1, "auth_failed"),
    ("codex", codex_error("Quota exceeded. Check your plan and billing details."), 1, "usage_limit"),
    ("codex", codex_error("Your workspace is out of credits."), 1, "usage_limit"),
    ("codex", codex_error("Selected model is at capacity."), 1, "unavailable"),
    ("codex", codex_error("The model `nope` does not exist"), 1, "unavailable"),
    ("codex", codex_error("Codex ran out of room in the model's context window."), 1, "agent_failed"),
    ("codex", [codex_item("error", message="Model metadata not found."), CODEX_LIMITED, *good_run("codex")], 0, None),
    ("codex", [CODEX_OFFLINE], None, "unavailable"),
    ("codex", [CODEX_LIMITED], None, "usage_limit"),
    ("codex", [CODEX_LIMITED, codex_item("agent_message", text="Back.")], None, "agent_failed"),
    ("opencode", opencode_error(statusCode=401), 1, "auth_failed"),
    ("opencode", opencode_error("ProviderAuthError"), 1, "auth_failed"),
    ("opencode", opencode_error(statusCode=429), 1, "usage_limit"),
    ("opencode", opencode_error(statusCode=500), 1, "unavailable"),
    ("opencode", opencode_error(statusCode=400), 1, "agent_failed"),
    ("opencode", opencode_error("UnknownError", "Unexpected server error. Check server logs."), 1, "agent_failed"),
    (
        "opencode",
        [*opencode_error("UnknownError"), b'timestamp=0 level=ERROR error="ProviderModelNotFoundError: No such."'],
        1,
        "unavailable",
    ),
    ("opencode", opencode2_error("provider.auth"), 1, "auth_failed"),
    ("opencode", opencode2_error("provider.go-limit"), 1, "usage_limit"),
    ("opencode", opencode2_error("provider.no-route"), 1, "unavailable"),
    ("opencode", opencode2_error("provider.invalid-output", status=200), 1, "unavailable"),
    ("opencode", opencode2_error("provider.invalid-request", status=404), 1, "unavailable"),
    ("opencode", opencode2_error("provider.invalid-request", status=400), 1, "agent_failed"),
    ("opencode", opencode2_error("unknown", 'Agent not found: "quota"'), 1, "agent_failed"),
    ("opencode", [*opencode2_error("provider.transport"), *good_run("opencode"), *opencode_step("error")[1:]], 1, None),
    ("opencode", OVERFLOW, 1, "agent_failed"),
    ("opencode", [*OVERFLOW, *good_run("opencode")], 1, None),
    ("opencode", opencode_step("length"), 0, "agent_failed"),
    ("opencode", opencode_step("tool-calls"), 0, "agent_failed"),
    ("opencode", [opencode_log("Rate limit reached.")], None, "usage_limit"),
    ("opencode", [opencode_log("Rate limit reached."), {"type": "step_start"}], None, "agent_failed"),
    ("opencode", [*good_run("opencode"), opencode_log("Overloaded")], 0, None),
]


@pytest.mark.parametrize(("harness", "events", "exit_code", "verdict"), VERDICTS)
def test_verdict(harness, events, exit_code, verdict):
    assert read(harness, events).report(exit_code, NOW).fault == verdict


@pytest.mark.parametrize("is_error", [True, False])
def test_success_with_an_api_error_is_the_providers_fault(is_error):
    events = [claude_result("API Error: 529 Overloaded.", is_error=is_error, api_error_status=529)]
    assert read("claude", events).report(0, NOW).fault is Outcome.UNAVAILABLE


@pytest.mark.parametrize("harness", HARNESSES)
class TestEveryHarness:
    @pytest.mark.parametrize("exit_code", [0, None])
    def test_good_run_reports_its_usage(self, harness, exit_code):
        reader = read(harness, good_run(harness))
        report = reader.report(exit_code, NOW)
        assert (report.fault, report.final_message, report.model_answered, reader.is_done) == (
            None,
            "Done.",
            True,
            True,
        )
        assert report.usage == Usage(None if harness == "codex" else 0.5, 123, 50)

    def test_model_and_tools_cannot_forge_a_record(self, harness):
        forged = [*claude_error("rate_limit", 429), *codex_error("usage limit"), *opencode_error(statusCode=401)]
        words = "\n".join(["You've hit your usage limit. Try again in 2 days.", *map(json.dumps, forged)])
        report = read(harness, good_run(harness, words)).report(0, NOW)
        honest = read(harness, good_run(harness)).report(0, NOW)
        assert (report.fault, report.resets_at, report.usage) == (None, None, honest.usage)

    def test_run_that_we_ended_has_no_error_and_unknown_usage(self, harness):
        reader = read(harness, [*good_run(harness)[:1], b"usage limit"])
        report = reader.report(None, NOW)
        assert (report.fault, report.error, report.usage, reader.is_done) == ("agent_failed", "", Usage(), False)

    def test_death_without_a_record_quotes_stderr(self, harness):
        report = read(harness, [b"error: unknown option '--quota'", b"Try --help."]).report(2, NOW)
        assert (report.fault, report.error) == ("agent_failed", "error: unknown option '--quota'")

    def test_transcript_shows_calls_words_and_both_ends_of_the_output(self, harness):
        words = "\n".join(f"line {number}" for number in range(100))
        call, *rest = transcript(harness, good_run(harness, words))
        assert call.endswith(": make")
        assert [line.strip() for line in rest[2:5]] == ["line 2", "... 94 more lines", "line 97"]
        assert rest[7:] == words.splitlines()
        assert list(adapter_for(harness).transcript(b"no event")) == ["no event"]

    @pytest.mark.parametrize(
        "line",
        [b"", b"\xff\xfe{", b'{"type":', b"[" * 200_000, b"9" * 10_000, b'{"type":[]}', b'{"type":"new"}'],
        ids=lambda line: repr(line[:12]),
    )
    def test_broken_line_changes_nothing(self, harness, line):
        reader = read(harness, good_run(harness))
        before = reader.report(0, NOW)
        reader.read(line)
        reader.read_stderr(line)
        list(adapter_for(harness).transcript(line))
        assert (reader.report(0, NOW), reader.is_done) == (before, True)


SUBSCRIPTION = {
    "type": "rate_limit_event",
    "rate_limit_info": {
        "status": "rejected",
        "resetsAt": NOW + HOUR,
        "rateLimitType": "five_hour",
        "unifiedWindows": {"seven_day": {"utilization": 0.4}},
    },
}
RESETS = [
    ("claude", [SUBSCRIPTION, *claude_error("rate_limit", 429)]),
    ("claude", [claude_system("api_retry", error="rate_limit", retry_delay_ms=HOUR * 1000)]),
    ("codex", codex_error("You\u2019ve hit your usage limit. Upgrade, or try again at 9:59 AM.")),
    ("opencode", opencode_error(statusCode=429, responseBody=json.dumps({"error": {"resets_at": NOW + HOUR}}))),
    ("opencode", opencode_error(statusCode=429, responseHeaders={"retry-after": "3600"})),
    ("opencode", opencode2_error("provider.quota", response={"body": '{"error": {"resets_in_seconds": 3600}}'})),
    ("opencode", opencode2_error("provider.rate-limit", retryAfterMs=HOUR * 1000)),
    ("opencode", [opencode_log("Usage limit reached. It will reset in 1 hour.")]),
]


@pytest.mark.parametrize(("harness", "events"), RESETS)
def test_limit_comes_with_its_reset(harness, events):
    report = read(harness, events).report(None, NOW)
    assert (report.fault, report.resets_at) == ("usage_limit", NOW + HOUR)


@pytest.mark.parametrize(
    ("words", "moment"),
    [
        ("try again at 12:00 PM.", MIDNIGHT + 12 * HOUR + 60),
        ("try again at 12:30 AM.", MIDNIGHT + DAY + 31 * 60),
        ("Try again at Jan 2nd, 2027 2:59 AM.", MIDNIGHT + 8 * DAY + 3 * HOUR),
        ("try again in 5 days 22 hours 11 minutes.", NOW + 5 * DAY + 22 * HOUR + 660),
        ("Please try again in 1m30.5s.", NOW + 90.5),
        ("try again at 8:58 AM.", None),
        ("try again at Feb 30th, 2027 2:59 AM.", None),
        ("try again in 999 days", None),
        ("try again later", None),
    ],
)
def test_reset_in_prose(words, moment):
    assert stated_reset(words, NOW) == moment


def test_claude_reports_quota_denials_and_fallbacks_but_no_invented_cost():
    used = {"qwen3": {"inputTokens": 5, "costBasis": "unknown"}}
    events = [
        claude_system("model_fallback", original_model="new", fallback_model="old"),
        SUBSCRIPTION,
        claude_result(total_cost_usd=1, modelUsage=used, permission_denials=[{"tool_name": "Write"}] * 2),
    ]
    report = read("claude", events).report(0, NOW)
    assert (report.usage, report.denials) == (Usage(None, 5, None, {"five_hour": 1, "seven_day": 0.4}), ("Write",))
    assert transcript("claude", events) == ["[model] old in place of new"]


@pytest.mark.parametrize(
    ("harness", "events", "is_done"),
    [
        ("claude", [claude_system("background_tasks_changed", tasks=[{"task_type": "local_bash"}])], True),
        ("claude", [claude_system("background_tasks_changed", tasks=[{"task_type": "local_agent"}])], False),
        ("claude", [claude_system("task_notification")], False),
        ("opencode", [{"type": "text", "part": {"text": "Continue.", "synthetic": True}}], False),
        ("opencode", opencode_step("stop", {"type": "tool_use"}), False),
    ],
)
def test_result_is_not_the_end_while_work_goes_on(harness, events, is_done):
    assert read(harness, [*good_run(harness), *events]).is_done == is_done


@pytest.mark.parametrize(
    ("harness", "events", "should_abort"),
    [
        ("claude", [CLAUDE_RETRY] * 9, False),
        ("claude", [CLAUDE_RETRY | {"retry_delay_ms": HOUR * 1000}], True),
        ("codex", [CODEX_OFFLINE] * 3, False),
        ("codex", [CODEX_OFFLINE] * 4, True),
        ("codex", [CODEX_LIMITED] * 5, False),
        ("opencode", [opencode_log("Overloaded")] * 3, False),
        ("opencode", [opencode_log("Overloaded")] * 4, True),
        ("opencode", [opencode_log("Overloaded"), *opencode_step("tool-calls")] * 4, False),
        ("opencode", [opencode_log("Overloaded", mode="subagent")] * 4, False),
        ("opencode", [opencode_log("The usage limit has been reached")] * 5, False),
        ("opencode", [opencode_log("Rate limit reached. Try again in 2h.")], True),
        ("opencode", opencode_step("unknown") * 4, True),
    ],
)
def test_retries_are_capped(harness, events, should_abort):
    assert read(harness, events).should_abort == should_abort


@pytest.mark.parametrize(
    ("outcome", "is_answered", "should_abort"),
    [(Outcome.USAGE_LIMIT, False, True), (Outcome.USAGE_LIMIT, True, False), (Outcome.UNAVAILABLE, False, False)],
)
def test_long_silence_after_a_limit_is_a_sleep(outcome, is_answered, should_abort):
    clock = [0.0]
    retries = Retries(lambda: clock[0])
    retries.add(Fault(outcome))
    assert not retries.are_exhausted
    if is_answered:
        retries.answer_began()
    clock[0] = MAX_RETRY_WAIT + 1
    assert retries.are_exhausted == should_abort


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from([10**400, "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def spoiled(value):
    """The value, with junk in place of any of its parts."""
    intact = st.just(value)
    if isinstance(value, dict):
        intact = st.fixed_dictionaries({key: spoiled(inner) for key, inner in value.items()})
    elif isinstance(value, list):
        intact = st.tuples(*map(spoiled, value))
    return st.integers(0, 5).flatmap(lambda roll: JUNK if roll == 5 else intact)


@pytest.mark.parametrize("harness", HARNESSES)
@given(data=st.data(), exit_code=st.sampled_from([0, 1, -9, None]), noise=st.binary(max_size=20))
def test_no_stream_breaks_a_reader(harness, data, exit_code, noise):
    streams = [good_run(harness), *(case[1] for case in (*VERDICTS, *RESETS) if case[0] == harness)]
    known = [event for stream in streams for event in stream if isinstance(event, dict)]
    events = data.draw(st.lists(st.sampled_from(known).flatmap(spoiled), max_size=6))
    reader = read(harness, [*events, noise])
    reader.read(noise)
    report = reader.report(exit_code, NOW)

    assert {reader.is_done, reader.should_abort} <= {True, False}
    assert report.resets_at is None or NOW < report.resets_at <= NOW + 40 * DAY
    usage = report.usage
    assert all(part is None or 0 < part < 2**63 for part in (usage.cost_usd, usage.input_tokens, usage.output_tokens))
    assert all(0 <= share <= 1 for share in (usage.quota or {}).values())
    "".join([report.error, report.final_message, *report.denials, *transcript(harness, events)]).encode()


ALARMING = ["usage limit", "429", "Not logged in", "\n", "\x1b[2J", "\r", json.dumps(codex_error("quota")[1])]


@pytest.mark.parametrize("harness", HARNESSES)
@given(words=st.lists(st.sampled_from(ALARMING) | st.text(max_size=3), max_size=4).map("".join))
def test_no_words_of_a_model_or_a_tool_change_the_verdict_or_steer_a_terminal(harness, words):
    report, plain = (read(harness, good_run(harness, text)).report(0, NOW) for text in (words, "Done."))
    assert (report.fault, report.usage.cost_usd, report.final_message) == (None, plain.usage.cost_usd, words)
    assert not {"\x1b", "\r", "\n"} & set("".join(transcript(harness, good_run(harness, words))))


@pytest.mark.parametrize("harness", HARNESSES)
@given(data=st.data(), exit_code=st.sampled_from([0, 1, None]))
def test_a_stream_that_breaks_off_anywhere_is_no_success(harness, data, exit_code):
    stream = "\n".join(map(json.dumps, good_run(harness))).encode()
    reader = adapter_for(harness).reader()
    for line in stream[: data.draw(st.integers(0, len(stream) - 1))].splitlines():
        reader.read(line)
    assert not reader.is_done
    assert reader.report(exit_code, NOW).fault


@pytest.mark.parametrize(("verdict", "code"), [("unavailable", 0), ("ok", 1)])
def test_read_streams_checks_a_folder_against_its_index(tmp_path, verdict, code):
    (tmp_path / "codex-offline.jsonl").write_text(json.dumps(CODEX_OFFLINE))
    (tmp_path / "INDEX.tsv").write_text(f"case\texit\tverdict\ncodex-offline\tSTILL RUNNING\t{verdict}\n")
    script = Path(__file__).parents[2] / "scripts" / "read_streams.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (code, f"{1 - code} of 1 streams match.")
