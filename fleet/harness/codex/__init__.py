"""Codex: `codex exec --json`."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet.harness.adapter import AgentRequest, ContextNeeds, HarnessReport, Invocation, SandboxNeeds, Skill
from fleet.harness.codex.files import config_folder
from fleet.harness.codex.files import login_file as login_file
from fleet.harness.codex.sandbox import QUIET_SETTINGS, sandbox_needs
from fleet.harness.codex.sandbox import sandbox_probe as sandbox_probe
from fleet.harness.codex.settings import key_variables as key_variables
from fleet.harness.endpoint import PLACEHOLDER_KEY, PROVIDER, bare_model, openai_url
from fleet.harness.events import JsonValue, parse, show_call, show_note, show_output, show_raw, show_text, sum_tokens
from fleet.harness.faults import MAX_RETRIES, Fault, Retries, StderrMessage, classify
from fleet.harness.resets import stated_reset
from fleet.harness.versions import SupportedVersions
from fleet.model.routes import Thinking
from fleet.model.runs import Outcome, Usage
from fleet.model.settings import Permissions

DISPLAY_NAME = "Codex"
LOGIN_COMMAND = "codex login"
VERSIONS = SupportedVersions(oldest=(0, 59, 0), tested=((0, 177, 3),))
CONTEXT_NEEDS = ContextNeeds(own_prompt=(9_000, 11_000), comfortable=16_000, compacts_within=16_000)
TIER_MODELS = ("gpt-6.2-sol", "gpt-6.3-astra")
MODEL_PATTERN = r"(gpt-[0-9]|o[0-9]|codex)[^/:]*"
API_KEY_VARIABLES = ("OPENAI_API_KEY", "CODEX_API_KEY")
CONFIG_VARIABLES = ("CODEX_HOME",)
REPORTS_WEEKLY_USAGE = False

_KEY_VARIABLE = "FLEET_MODEL_API_KEY"
_SETTINGS = (
    'approval_policy="never"',
    "allow_login_shell=false",  # A login shell resets PATH.
    "check_for_update_on_startup=false",
    "features.unbounded_connection_retries=false",
)
_READ_THE_GUIDE = "Before you start, read the repository's AGENTS.md, if it has one, and follow it."


def skill_locations(name: str, env: Mapping[str, str]) -> list[Skill]:
    """Where Codex finds the skill. `prompts/` is left out, because `codex exec` never expands it."""
    folders = (config_folder(env), Path(env["HOME"], ".agents"))
    return [Skill(name, folder / "skills" / name / "SKILL.md") for folder in folders]


def suite_skill_paths(name: str, env: Mapping[str, str]) -> list[Path]:
    folder = config_folder(env)
    return [folder / "skills" / name / "SKILL.md", folder / "prompts" / f"{name}.md"]


def invocation(request: AgentRequest) -> Invocation:
    profile = request.profile
    argv = ["codex", "exec", "--json", *_sandbox(request)]
    # Codex gives a limit's reset only as a local time with no zone.
    env = {"TZ": "UTC"}
    trust = "trusted" if profile.repo_hooks else "untrusted"
    # A table, since a dotted key would be split at the dots in the path.
    settings = [*_SETTINGS, f'projects={{{_toml(request.cwd)}={{trust_level="{trust}"}}}}']
    if profile.repo_hooks:
        argv.append("--dangerously-bypass-hook-trust")
    else:  # An untrusted project loses its AGENTS.md along with its config.
        settings.append(f"developer_instructions={_toml(_READ_THE_GUIDE)}")
    if "TZ" in request.env:
        settings.append(f"shell_environment_policy.set.TZ={_toml(request.env['TZ'])}")
    if model := bare_model(profile, "openai"):
        argv += ["--model", model]
    if profile.thinking:
        # Codex passes any word on, and its own models refuse those below "low".
        nearest = {Thinking.OFF: "none" if profile.base_url else "low", Thinking.MINIMAL: "low"}
        settings.append(f'model_reasoning_effort="{nearest.get(profile.thinking, profile.thinking.value)}"')
    needs = sandbox_needs(request) if request.sandbox else SandboxNeeds()
    if request.sandbox:
        settings += QUIET_SETTINGS
    if profile.base_url:
        env[_KEY_VARIABLE] = {**request.env, **needs.env}.get("OPENAI_API_KEY") or PLACEHOLDER_KEY
        url = openai_url(needs.gateway_url or profile.base_url)
        if profile.ctx:
            settings.append(f"model_context_window={profile.ctx}")
        settings += [
            f'model_provider="{PROVIDER}"',
            f'model_providers.{PROVIDER}={{name="{PROVIDER}",base_url={_toml(url)},'
            # The two kinds of retry multiply, and only this kind shows in the stream.
            f'env_key="{_KEY_VARIABLE}",request_max_retries=0,stream_max_retries={MAX_RETRIES}}}',
        ]
    elif needs.gateway_url:
        # The built-in provider would first try WebSockets for 7 s. By this name Codex still knows the vendor's API.
        settings += [
            f'model_provider="{PROVIDER}"',
            f'model_providers.{PROVIDER}={{name="OpenAI",base_url={_toml(needs.gateway_url)},env_key="CODEX_API_KEY",'
            'env_http_headers={OpenAI-Organization="OPENAI_ORGANIZATION",OpenAI-Project="OPENAI_PROJECT"}}',
        ]
    argv += [word for setting in settings for word in ("-c", setting)]
    stdin = f"${request.skill.name} {request.text}" if request.skill else request.text
    guides = [config_folder(request.env) / "AGENTS.md", *([request.cwd / "AGENTS.md"] if profile.repo_hooks else [])]
    return Invocation(
        (*argv, *profile.args, "-"), stdin, env, needs=needs, prompt_files=(*request.skill_files, *guides)
    )


def _sandbox(request: AgentRequest) -> list[str]:
    # Inside another sandbox, Codex's own may run no command at all, and Codex still exits 0.
    if request.profile.permissions is Permissions.FULL or request.sandbox:
        return ["--sandbox", "danger-full-access"]
    argv = ["--sandbox", "workspace-write"]
    folders = list(request.writable)  # Each is read-only unless it is named itself, even inside a writable one.
    if request.is_suite_skill:
        argv += ["-c", "sandbox_workspace_write.network_access=true"]
        folders += [Path("/tmp"), Path(request.env["HOME"], ".autospec")]
    return argv + [word for folder in folders for word in ("--add-dir", str(folder))]


def _toml(text: str | Path) -> str:
    # TOML's strings are JSON's, less the escaped surrogate pairs.
    return json.dumps(str(text), ensure_ascii=False)


def _classify(message: str, default: Outcome = Outcome.AGENT_FAILED) -> Fault:
    """Classify an error by its message, which is all that Codex gives."""
    status = re.match(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})\b", message)
    return classify(message, int(status[1]) if status else None, default)


class _Reader:
    def __init__(self) -> None:
        self.is_done = False
        self._failure: Fault | None = None
        self._retries = Retries()
        self._usage = JsonValue()
        self._final_message = ""
        self._answered = False
        self._stderr = StderrMessage()

    @property
    def should_abort(self) -> bool:
        return self._retries.are_exhausted

    def read(self, line: bytes) -> None:
        event = parse(line)
        item = event["item"]
        match event["type"].text:
            case "turn.started":
                self.is_done, self._failure = False, None
            case "turn.completed":
                self._end(None)
                self._usage = event["usage"]
            case "turn.failed":
                self._end(_classify(event["error"]["message"].text))
            case "error":
                self._read_error(event["message"].text)
            case "item.started" | "item.completed" if item["type"].text not in ("", "error"):  # That is a warning.
                self._answered, self._failure = True, None
                self._retries.clear()
                if item["type"].text == "agent_message":
                    self._final_message = item["text"].text

    def _end(self, failure: Fault | None) -> None:
        self.is_done, self._failure = True, failure
        self._retries.clear()

    def _read_error(self, message: str) -> None:
        if message.startswith("Reconnecting"):
            reason = message.partition("(")[2].removesuffix(")") or message
            # Numbered retries end by themselves, and may end in a fallback from WebSockets that works.
            self._retries.add(_classify(reason, Outcome.UNAVAILABLE), counts="waiting for network" in message)
        else:
            self._failure = _classify(message)

    def read_stderr(self, line: bytes) -> None:
        self._stderr.read(line)

    def report(self, exit_code: int | None, now: float) -> HarnessReport:
        fault = self._failure or self._retries.fault
        if not fault and (exit_code or not self.is_done):
            fault = self._stderr.fault(exit_code)
        return HarnessReport(
            fault=fault.outcome if fault else None,
            error=fault.error if fault else "",
            resets_at=stated_reset(fault.error, now) if fault and fault.outcome is Outcome.USAGE_LIMIT else None,
            # These two already include the cached and the reasoning tokens.
            usage=Usage(None, sum_tokens([self._usage["input_tokens"]]), sum_tokens([self._usage["output_tokens"]])),
            final_message=self._final_message,
            model_answered=self._answered,
        )


def reader() -> _Reader:
    return _Reader()


def transcript(line: bytes) -> Iterable[str]:
    event = parse(line)
    item = event["item"]
    match event["type"].text, item["type"].text:
        case "", _:
            yield from show_raw(line)
        case "error", _:  # `turn.failed` only repeats it.
            message = event["message"].text
            yield from show_note("retry" if message.startswith("Reconnecting") else "error", message)
        case "item.started", "command_execution":
            yield from show_call("shell", item["command"])
        case "item.completed", "command_execution":
            yield from show_output(item["aggregated_output"].text)
            if code := item["exit_code"].number:
                yield from show_output(f"exit {code:.0f}")
        case "item.completed", "agent_message":
            yield from show_text(item["text"].text)
        case "item.completed", "file_change":
            for change in item["changes"]:
                yield from show_call(change["kind"].text, change["path"])
        case "item.completed", "error":
            yield from show_note("warning", item["message"].text)
        case "item.completed", "mcp_tool_call" | "collab_tool_call" | "web_search" as kind:
            yield from show_call(item["tool"].text or kind, item["arguments"] or item["prompt"] or item["query"])
