"""OpenCode: `opencode run --format json`."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet.harness.adapter import AgentRequest, HarnessReport, Invocation, SandboxNeeds, Skill
from fleet.harness.endpoint import PLACEHOLDER_KEY, PROVIDER, bare_model, openai_url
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
from fleet.harness.opencode.files import config_folders, merged, parse_config
from fleet.harness.opencode.files import login_file as login_file
from fleet.harness.opencode.plugins import refuse_plugins
from fleet.harness.opencode.sandbox import sandbox_setup
from fleet.harness.resets import plausible_reset, stated_reset, stated_wait
from fleet.harness.versions import SupportedVersions
from fleet.model.routes import Thinking
from fleet.model.runs import Outcome, Usage
from fleet.model.settings import Permissions

DISPLAY_NAME = "OpenCode"
LOGIN_COMMAND = "opencode auth login"
VERSIONS = SupportedVersions(oldest=(1, 2, 0), tested=((1, 19, 5),))
TIER_MODELS = (None, None)
MODEL_PATTERN = None
API_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")
CONFIG_VARIABLES = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR")
REPORTS_WEEKLY_USAGE = False

_FAILED_REQUEST = r'timestamp=\S+ level=ERROR \S+ message="stream error" (.*?) error\.error\S*?=(.*)'
_USUAL_OUTPUT_LIMIT = 32_000
_REFUSALS = ("The user rejected permission", "The user has specified a rule")


def skill_locations(name: str, env: Mapping[str, str]) -> list[Skill]:
    home, folders = Path(env["HOME"]), config_folders(env)
    return [
        *(Skill(name, folder / kind / f"{name}.md") for folder in folders for kind in ("command", "commands")),
        *(Skill(name, path / "skills" / name / "SKILL.md") for path in (*folders, home / ".claude", home / ".agents")),
        # Last, because an agent that cannot be the primary one is replaced by the default, with exit code 0.
        *(Skill(name, folder / kind / f"{name}.md", True) for folder in folders for kind in ("agent", "agents")),
    ]


def suite_skill_paths(name: str, env: Mapping[str, str]) -> list[Path]:
    folder = Path(env.get("OPENCODE_CONFIG_DIR") or Path(env["HOME"], ".config", "opencode"))
    return [folder / "agent" / f"{name}.md"]


def invocation(request: AgentRequest) -> Invocation:
    profile = request.profile
    # Without --dir it works in $PWD, without --title it pays a model for one, and only its log shows retries.
    argv = ["opencode", "run", "--format", "json", "--dir", str(request.cwd), "--title", "autospec-fleet"]
    argv += ["--print-logs", "--log-level", "ERROR"]
    env = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
    config: dict[str, object] = {"experimental": {"continue_loop_on_deny": True}}
    if profile.permissions is Permissions.FULL:
        argv.append("--auto")
    else:
        config["permission"] = {"external_directory": _outside_folders(request)}
    if not profile.repo_hooks:
        refuse_plugins(request.cwd, profile.name)
        env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        config["instructions"] = [str(request.cwd / "AGENTS.md")]  # That switch would drop it too.
    variant = None
    if profile.thinking:
        nearest = {Thinking.OFF: "none" if profile.base_url else "low", Thinking.MINIMAL: "low"}
        variant = nearest.get(profile.thinking, profile.thinking.value)
        argv += ["--variant", variant]
    needs, sandbox_config = sandbox_setup(request) if request.sandbox else (SandboxNeeds(), {})
    config |= sandbox_config
    model = profile.model
    if profile.base_url:
        name = bare_model(profile) or "default"
        model = f"{PROVIDER}/{name}"
        provider = _provider(needs.gateway_url or profile.base_url, name, variant, request)
        config |= {"enabled_providers": [PROVIDER], "small_model": model, "provider": {PROVIDER: provider}}
    if model:
        argv += ["--model", model]
    if request.skill:
        argv += ["--agent" if request.skill.is_agent else "--command", request.skill.name]
    theirs = parse_config(request.env.get("OPENCODE_CONFIG_CONTENT", "")).raw
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(merged(theirs, config))
    return Invocation((*argv, *profile.args), request.text, env, needs=needs)


def _outside_folders(request: AgentRequest) -> dict[str, str]:
    """Allow the folders outside `cwd` that the run needs. Any other is asked about, which a headless run refuses."""
    folders = list(request.writable)
    if request.is_suite_skill:
        folders += [Path("/tmp"), Path("/private/tmp"), Path(request.env["HOME"], ".autospec")]
    return {f"{folder}/*": "allow" for folder in folders}


def _provider(base_url: str, model: str, variant: str | None, request: AgentRequest) -> dict[str, object]:
    key = "{env:OPENAI_API_KEY}" if request.env.get("OPENAI_API_KEY") else PLACEHOLDER_KEY
    # A variant that the model does not declare is dropped without a word.
    entry: dict[str, object] = (
        {"reasoning": True, "variants": {variant: {"reasoningEffort": variant}}} if variant else {}
    )
    if ctx := request.profile.ctx:
        # It keeps the output limit free for the answer. Its own 32,000 would leave a small context no room at all.
        entry["limit"] = {"context": ctx, "output": min(ctx // 4, _USUAL_OUTPUT_LIMIT)}
    return {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": openai_url(base_url), "apiKey": key},
        "models": {model: entry},
    }


def _classify(error: JsonValue) -> Fault:
    data = error["data"]
    words = data["message"].text or error["name"].text
    match error["name"].text:
        case "ProviderAuthError":
            return Fault(Outcome.AUTH_FAILED, shorten(words))
        case "APIError":
            status = data["statusCode"].number
            return classify(words, status, Outcome.AGENT_FAILED if status else Outcome.UNAVAILABLE)
        case "UnknownError":
            return classify(words) if "Check server logs" not in words else Fault(Outcome.AGENT_FAILED, shorten(words))
    return Fault(Outcome.AGENT_FAILED, shorten(words))


def _reset(data: JsonValue, now: float) -> float | None:
    body = parse(data["responseBody"].text)["error"]
    wait = body["resets_in_seconds"].number or parse(data["responseHeaders"]["retry-after"].text).number or 0
    return plausible_reset(body["resets_at"].number, now) or plausible_reset(now + wait, now)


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

    def _read_step(self, part: JsonValue) -> None:
        used, cache = part["tokens"], part["tokens"]["cache"]
        self._input += sum_tokens([used["input"], cache["read"], cache["write"]]) or 0
        self._output += sum_tokens([used["output"], used["reasoning"]]) or 0
        self._cost += part["cost"].number or 0
        self._finish_reason = part["reason"].text
        if self._finish_reason == "unknown":  # OpenCode asks again at once, for ever.
            self._retries.add(Fault(Outcome.UNAVAILABLE, "the model's answers keep breaking off"))
        elif self._finish_reason != "error":
            self._recovered = self._recovered or bool(self._error)
            self._error, self._logged_fault = JsonValue(), None
            self._retries.clear()

    def read_stderr(self, line: bytes) -> None:
        text = line[:4000].decode(errors="replace")
        if not text.startswith("timestamp="):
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
            resets_at = _reset(self._error["data"], now) or stated_reset(fault.error, now)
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
            return self._logged_fault or _classify(self._error)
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
            yield from show_note("error", _classify(event["error"]).error)
        case "step_finish" if part["reason"].text not in ("stop", "tool-calls"):
            yield from show_note("cut off", part["reason"].text)
