"""How each major version of OpenCode is started."""

import json

from fleet.harness.adapter import AgentRequest, Invocation, SandboxNeeds
from fleet.harness.faults import MAX_RETRIES, MAX_RETRY_WAIT
from fleet.harness.opencode.config import model_of, run_config, variant_of
from fleet.harness.opencode.files import RUN_PLUGIN, is_version_2, merged, parse_config, users_config
from fleet.harness.opencode.plugins import refuse_plugins
from fleet.harness.opencode.sandbox import sandbox_setup
from fleet.harness.opencode.skills import command_prompt
from fleet.model.frozen import frozen
from fleet.model.settings import Permissions

_PRIVATE_AGENT = "autospec-fleet-run"
"""The agent that a run of version 2 works as. No other server knows it, so none can take up the run's session."""


@frozen
class _VersionsPart:
    flags: list[str]
    stdin: str
    env: dict[str, str]
    config: dict[str, object]


def invocation(request: AgentRequest) -> Invocation:
    profile = request.profile
    part = _version_2(request) if is_version_2(request) else _version_1(request)
    # Without --title it pays a model for one.
    argv = ["opencode", "run", "--format", "json", "--title", "autospec-fleet", "--print-logs", *part.flags]
    env = {"OPENCODE_DISABLE_AUTOUPDATE": "1", **part.env}
    if profile.permissions is Permissions.FULL:
        argv.append("--auto")
    if not profile.repo_hooks:
        env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
    if model := model_of(profile):
        argv += ["--model", model]
    needs, sandbox_config = sandbox_setup(request) if request.sandbox else (SandboxNeeds(), {})
    theirs = parse_config(request.env.get("OPENCODE_CONFIG_CONTENT", "")).raw
    ours = part.config | sandbox_config | run_config(request, needs)
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(merged(theirs, ours))
    return Invocation((*argv, *profile.args), part.stdin, env, needs=needs)


def _version_1(request: AgentRequest) -> _VersionsPart:
    if not request.profile.repo_hooks:
        refuse_plugins(request.cwd, request.profile.name)
    # Without --dir it works in $PWD, and only its log shows retries.
    flags = ["--dir", str(request.cwd), "--log-level", "ERROR"]
    if variant := variant_of(request.profile):
        flags += ["--variant", variant]
    if request.skill:
        flags += ["--agent" if request.skill.is_agent else "--command", request.skill.name]
    return _VersionsPart(flags, request.text, {}, {"experimental": {"continue_loop_on_deny": True}})


def _version_2(request: AgentRequest) -> _VersionsPart:
    profile, skill = request.profile, request.skill
    # Without --standalone the work is done by a background service, with that service's environment and lifetime.
    flags = ["--standalone"]
    if not any(word.partition("=")[0] == "--agent" for word in profile.args):
        flags += ["--agent", _PRIVATE_AGENT]  # Only the plugin defines it, so a run without the plugin fails.
    options = {
        "privateAgent": _PRIVATE_AGENT,
        "agent": skill.name if skill and skill.is_agent else None,
        "variant": variant_of(profile),
        "isNarrow": profile.permissions is not Permissions.FULL,
        "maxRetries": MAX_RETRIES,
        "maxRetryWaitMs": MAX_RETRY_WAIT * 1000,
    }
    config: dict[str, object] = {
        "plugins": [{"package": str(RUN_PLUGIN), "options": options}],
        # Unless this is set, the first search asks which provider to use, and the unanswered question fails the run.
        "websearch": users_config(request.env)["websearch"].raw or False,
    }
    stdin = command_prompt(skill.name, request) if skill and not skill.is_agent else request.text
    # It works in $PWD, whatever its real folder is. The flag --log-level does not reach its server.
    return _VersionsPart(flags, stdin, {"PWD": str(request.cwd), "OPENCODE_LOG_LEVEL": "ERROR"}, config)
