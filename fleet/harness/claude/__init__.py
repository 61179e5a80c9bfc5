"""Claude Code: `claude -p --output-format stream-json`."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet.harness.adapter import (
    AgentRequest,
    ContextNeeds,
    HarnessReport,
    Invocation,
    SandboxNeeds,
    SandboxProbe,
    Skill,
)
from fleet.harness.claude.files import config_folder
from fleet.harness.claude.files import login_file as login_file
from fleet.harness.claude.sandbox import sandbox_needs
from fleet.harness.endpoint import PLACEHOLDER_KEY, bare_model, server_root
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
from fleet.harness.faults import MAX_RETRIES, MAX_RETRY_WAIT, Fault, StderrMessage, classify
from fleet.harness.resets import plausible_reset
from fleet.harness.versions import SupportedVersions
from fleet.model.routes import Thinking
from fleet.model.runs import Outcome, Usage
from fleet.model.settings import Permissions, Profile

DISPLAY_NAME = "Claude Code"
LOGIN_COMMAND = "claude auth login"
VERSIONS = SupportedVersions(oldest=(2, 0, 0), tested=((2, 1, 358),), complete=(2, 1, 38))
# It starts to compact 13,000 tokens short of the room that it keeps for an answer.
CONTEXT_NEEDS = ContextNeeds(own_prompt=(13_000, 20_000), comfortable=40_000, compacts_within=27_000)
TIER_MODELS = ("sonnet", "opus")
MODEL_PATTERN = r"(claude-|sonnet|opus|haiku|fable)[^/:]*"
API_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
CONFIG_VARIABLES = ("CLAUDE_CONFIG_DIR",)
REPORTS_WEEKLY_USAGE = True

_DEFAULTS = {
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(MAX_RETRIES),
    # No ceiling. At one, Claude stops its background subagents and still reports success.
    "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0",
}
_READ_THE_GUIDE = "Before you start, read the repository's CLAUDE.md or AGENTS.md, if it has one, and follow it."
_NARROW_TOOLS = ("Bash", "Read")
_WIDER_TOOLS = ("Agent", "Task", "Skill", "Monitor", "WebFetch", "WebSearch")
_SUITE_EDITS = ("Edit(//tmp/**)", "Edit(//private/tmp/**)", "Edit(~/.autospec/**)")
_MESSAGE_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CHARACTERS_PER_TOKEN = 3
_USUAL_OUTPUT_LIMIT = 32_000
_ALIASES = ("haiku", "sonnet", "opus", "fable")
_OUTCOMES = {
    "authentication_failed": Outcome.AUTH_FAILED,
    "cloud_credential_error": Outcome.AUTH_FAILED,
    "oauth_org_not_allowed": Outcome.AUTH_FAILED,
    "verification_required": Outcome.AUTH_FAILED,
    "account_on_hold": Outcome.AUTH_FAILED,
    "billing_error": Outcome.USAGE_LIMIT,
    "rate_limit": Outcome.USAGE_LIMIT,
    "model_not_found": Outcome.UNAVAILABLE,
    "overloaded": Outcome.UNAVAILABLE,
    "server_error": Outcome.UNAVAILABLE,
}


def skill_locations(name: str, env: Mapping[str, str]) -> list[Skill]:
    folder = config_folder(env)
    return [Skill(name, folder / "skills" / name / "SKILL.md"), Skill(name, folder / "commands" / f"{name}.md")]


def suite_skill_paths(name: str, env: Mapping[str, str]) -> list[Path]:
    return [config_folder(env) / "skills" / name / "SKILL.md"]


def sandbox_probe(profile: Profile, env: Mapping[str, str]) -> SandboxProbe | None:
    return None


def key_variables(profile: Profile, env: Mapping[str, str]) -> tuple[str, ...]:
    return API_KEY_VARIABLES


def invocation(request: AgentRequest) -> Invocation:
    profile = request.profile
    argv = ["claude", "-p", *_permissions(request), "--output-format", "stream-json", "--verbose"]
    env = {name: value for name, value in _DEFAULTS.items() if name not in request.env}
    if model := bare_model(profile, "anthropic"):
        argv += ["--model", model]
    if profile.thinking:
        effort = "low" if profile.thinking in (Thinking.OFF, Thinking.MINIMAL) else profile.thinking.value
        argv += ["--effort", effort]
        env["CLAUDE_CODE_EFFORT_LEVEL"] = effort  # It outranks the flag.
    if profile.thinking is Thinking.OFF:
        env["MAX_THINKING_TOKENS"] = "0"
    if not profile.repo_hooks:  # The repo's CLAUDE.md goes with its settings.
        argv += ["--setting-sources", "user", "--append-system-prompt", _READ_THE_GUIDE]
    needs = sandbox_needs(request) if request.sandbox else SandboxNeeds()
    if url := needs.gateway_url or profile.base_url:
        server = _server(url, model, request.env) if profile.base_url else {"ANTHROPIC_BASE_URL": url}
        server |= _served_model(profile, request.env) if profile.base_url else {}
        env |= server
        # The user's settings outrank the environment, and may name another server or a real key. None of this
        # is secret: a key that the user passed stays in the environment.
        argv += ["--settings", json.dumps({"env": server, "apiKeyHelper": ""})]
    # For another server's models, Claude would invent the prices.
    caps_cost = request.max_usd is not None and not profile.base_url
    if caps_cost:
        argv += ["--max-budget-usd", f"{max(request.max_usd or 0, 0.0001):.4f}"]
    stdin = f"/{request.skill.name} {request.text}" if request.skill else request.text
    guides = [config_folder(request.env) / "CLAUDE.md", *([request.cwd / "CLAUDE.md"] if profile.repo_hooks else [])]
    return Invocation((*argv, *profile.args), stdin, env, caps_cost, needs, (*request.skill_files, *guides))


def _permissions(request: AgentRequest) -> list[str]:
    tools: tuple[str, ...] = _NARROW_TOOLS
    if request.profile.permissions is Permissions.FULL:
        if os.geteuid() != 0:
            return ["--permission-mode", "bypassPermissions"]
        tools += (*_WIDER_TOOLS, "Edit", "Write", "NotebookEdit")  # Claude refuses root the bypass.
    elif request.is_suite_skill:
        tools += (*_WIDER_TOOLS, *_SUITE_EDITS)
    outside = [folder for folder in request.writable if not folder.is_relative_to(request.cwd)]
    more_folders = [word for folder in outside for word in ("--add-dir", str(folder))]
    return [*more_folders, "--permission-mode", "acceptEdits", "--allowedTools", ",".join(tools)]


def _server(base_url: str, model: str | None, passed: Mapping[str, str]) -> dict[str, str]:
    env = {"ANTHROPIC_BASE_URL": server_root(base_url), "CLAUDE_CODE_OAUTH_TOKEN": ""}
    env |= {f"CLAUDE_CODE_USE_{cloud}": "" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")}
    # Each of the two fills its own header, and an empty one would be filled from a stored login.
    if not passed.get("ANTHROPIC_API_KEY"):
        env["ANTHROPIC_API_KEY"] = PLACEHOLDER_KEY
    if not passed.get("ANTHROPIC_AUTH_TOKEN"):
        env["ANTHROPIC_AUTH_TOKEN"] = "" if passed.get("ANTHROPIC_API_KEY") else PLACEHOLDER_KEY
    if model and not model.startswith(("claude", *_ALIASES)):
        # Subagents and summaries ask for models by alias, which this server does not have.
        names = (f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL" for alias in _ALIASES)
        env |= {name: model for name in names if name not in passed}
    return env


def _served_model(profile: Profile, passed: Mapping[str, str]) -> dict[str, str]:
    """What Claude cannot know about another server's model. A variable that the user passed is left as it is."""
    env = {}
    if profile.ctx:
        env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(profile.ctx)
        # It keeps room for an answer of this length. At its own limit, a small context is full from the start.
        env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(min(profile.ctx // 8, _USUAL_OUTPUT_LIMIT))
    if profile.thinking is Thinking.OFF:
        # Claude would only leave `thinking` out, and Ollama would then think at the level of the effort.
        env["CLAUDE_CODE_EXTRA_BODY"] = json.dumps({"thinking": {"type": "disabled"}})
    return {name: value for name, value in env.items() if name not in passed}


class _Reader:
    def __init__(self) -> None:
        self._result = JsonValue()
        self._is_final = False
        self._is_resuming = False
        self._has_subagents = False
        self._api_error = ""
        self._retry = JsonValue()
        self._resets_at: float | None = None
        self._quota: dict[str, float] = {}
        self._week_ends_at: float | None = None
        self._denials: dict[str, None] = {}
        self._final_message = ""
        self._answered = False
        self._inputs: dict[str, int | None] = {}
        self._output_characters = 0
        self._stderr = StderrMessage()

    @property
    def is_done(self) -> bool:
        return self._is_final and not self._is_resuming and not self._has_subagents

    @property
    def should_abort(self) -> bool:
        return (self._retry["retry_delay_ms"].number or 0) > MAX_RETRY_WAIT * 1000

    def read(self, line: bytes) -> None:
        event = parse(line)
        match event["type"].text, event["subtype"].text:
            case "assistant", _:
                self._read_message(event)
            case "result", _:
                self._result, self._is_final, self._is_resuming, self._retry = event, True, False, JsonValue()
                self._deny(event["permission_denials"])
            case "rate_limit_event", _:
                self._read_limits(event["rate_limit_info"])
            case "system", "api_retry":
                self._retry, self._is_final = event, False
            case "system", "permission_denied":
                self._deny([event])
            case "system", "background_tasks_changed":
                # A background shell does not count: it may be a server that never ends.
                self._has_subagents = any(task["task_type"].text != "local_bash" for task in event["tasks"])
            case "system", "init" | "task_notification":
                self._is_resuming = True

    def _read_message(self, event: JsonValue) -> None:
        is_error = bool(event["error"] or event["is_api_error_message"])
        if not is_error:
            self._answered, self._retry = True, JsonValue()
            usage = event["message"]["usage"]
            self._output_characters += len(str(event["message"]["content"].raw))
            self._inputs[event["message"]["id"].text] = sum_tokens(usage[key] for key in _MESSAGE_INPUTS)
        if event["parent_tool_use_id"]:
            return
        self._is_final, self._api_error = False, event["error"].text
        if not is_error and (text := _text_of(event["message"]["content"])):
            self._final_message = text

    def _read_limits(self, info: JsonValue) -> None:
        self._resets_at = info["resetsAt"].number if info["status"].text == "rejected" else None
        for name, window in [(info["rateLimitType"].text, info), *info["unifiedWindows"].items()]:
            used = 1.0 if window["status"].text == "rejected" else window["utilization"].number
            if name and used is not None:
                self._quota[shorten(name, 40)] = min(used, 1.0)
            if name == "seven_day":
                self._week_ends_at = window["resetsAt"].number or self._week_ends_at

    def _deny(self, denials: Iterable[JsonValue]) -> None:
        self._denials |= {shorten(tool, 80): None for denial in denials if (tool := denial["tool_name"].text)}

    def read_stderr(self, line: bytes) -> None:
        self._stderr.read(line)

    def report(self, exit_code: int | None, now: float) -> HarnessReport:
        fault = self._fault(exit_code)
        resets_at = None
        if fault and fault.outcome is Outcome.USAGE_LIMIT:
            wait = (self._retry["retry_delay_ms"].number or 0) / 1000
            resets_at = plausible_reset(self._resets_at or now + wait, now)
        return HarnessReport(
            fault=fault.outcome if fault else None,
            error=fault.error if fault else "",
            resets_at=resets_at,
            usage=self._usage(now),
            denials=tuple(self._denials),
            final_message=self._final_message,
            model_answered=self._answered,
            reached_max_usd=self._is_final and self._result["subtype"].text == "error_max_budget_usd",
        )

    def _fault(self, exit_code: int | None) -> Fault | None:
        result = self._result
        if self._retry:
            kind, status = self._retry["error"].text, self._retry["error_status"].number
            words = f"{kind or 'request failed'}{f' (status {status:.0f})' if status else ''}"
            return Fault(_OUTCOMES.get(kind) or classify("", status, Outcome.UNAVAILABLE).outcome, shorten(words))
        if not self._is_final:
            return self._stderr.fault(exit_code)
        # Not by `subtype`, which is "success" after an API error too.
        status = result["api_error_status"].number
        if status or self._api_error or result["terminal_reason"].text == "api_error":
            # Only here is `result` Claude's own wording. Otherwise it is the model's last message.
            words = result["result"].text if result["result"].text != self._final_message else ""
            # A request that was refused as such may be the task's doing; one with no proper reply is not.
            is_refused = status or self._api_error not in ("", "unknown")
            default = Outcome.AGENT_FAILED if is_refused else Outcome.UNAVAILABLE
            outcome = _OUTCOMES.get(self._api_error) or classify(words, status, default).outcome
            return Fault(outcome, shorten(words or self._api_error))
        if result["is_error"]:
            errors = "; ".join(error.text for error in result["errors"])
            return Fault(Outcome.AGENT_FAILED, shorten(errors or result["terminal_reason"].text))
        is_cut_short = exit_code is None and self._has_subagents
        return self._stderr.fault(exit_code) if exit_code or is_cut_short else None

    def _usage(self, now: float) -> Usage:
        # `usage` covers only the last turn of the main thread; `modelUsage` covers the process.
        models = [model for _, model in self._result["modelUsage"].items()]
        inputs = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        is_price_unknown = any(model["costBasis"].text == "unknown" for model in models)
        # A run that we ended has no result. Its messages give their input, but their output only as it began.
        so_far = sum(filter(None, self._inputs.values())) or None
        return Usage(
            cost_usd=None if is_price_unknown else self._result["total_cost_usd"].number or None,
            input_tokens=sum_tokens(model[key] for model in models for key in inputs) or so_far,
            output_tokens=sum_tokens(model["outputTokens"] for model in models),
            quota=dict(self._quota) or None,
            week_ends_at=plausible_reset(self._week_ends_at, now) if self._week_ends_at else None,
            output_guess=self._output_characters // _CHARACTERS_PER_TOKEN,
        )


def reader() -> _Reader:
    return _Reader()


def _text_of(content: JsonValue) -> str:
    return content.text or "\n".join(block["text"].text for block in content if block["type"].text == "text")


def transcript(line: bytes) -> Iterable[str]:
    event = parse(line)
    content = event["message"]["content"]
    match event["type"].text, event["subtype"].text:
        case "", _:
            yield from show_raw(line)
        case "assistant", _ if event["error"]:
            yield from show_note("error", _text_of(content))
        case "assistant", _:
            yield from show_text(_text_of(content))
            for block in content:
                if block["type"].text == "tool_use":
                    yield from show_call(block["name"].text, block["input"])
        case "user", _:
            for block in content:
                yield from show_output(_text_of(block["content"]))
        case "system", "init":
            yield from show_note("model", event["model"].text)
        case "system", "model_fallback":
            yield from show_note("model", f"{event['fallback_model'].text} in place of {event['original_model'].text}")
        case "system", "api_retry":
            yield from show_note("retry", event["error"].text)
        case "system", "compact_boundary":
            yield from show_note("context", "compacted")
        case "result", _:
            for error in event["errors"]:
                yield from show_note("error", error.text)
