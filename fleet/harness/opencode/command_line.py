"""How each major version of OpenCode is started."""

import json
from pathlib import Path

from fleet.harness.adapter import AgentRequest, Invocation, SandboxNeeds
from fleet.harness.faults import MAX_RETRIES, MAX_RETRY_WAIT
from fleet.harness.opencode.config import model_of, run_config, variant_of
from fleet.harness.opencode.files import RUN_PLUGIN, is_version_2, merged, parse_config, users_config, xdg_folder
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
    skill_files: tuple[Path, ...]
    """The skill's file, unless its text is in `stdin`."""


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
    files = (*part.skill_files, xdg_folder("CONFIG", request.env) / "AGENTS.md", request.cwd / "AGENTS.md")
    return Invocation((*argv, *profile.args), part.stdin, env, needs=needs, prompt_files=files)


def _version_1(request: AgentRequest) -> _VersionsPart:
    if not request.profile.repo_hooks:
        refuse_plugins(request.cwd, request.profile.name)
    # Without --dir it works in $PWD, and only its log shows retries.
    flags = ["--dir", str(request.cwd), "--log-level", "ERROR"]
    if variant := variant_of(request.profile):
        flags += ["--variant", variant]
    if request.skill:
        flags += ["--agent" if request.skill.is_agent else "--command", request.skill.name]
    config: dict[str, object] = {"experimental": {"continue_loop_on_deny": True}}
    env = {}
    # With any plugin it waits for npm at its start, so a run that nothing caps or bills goes without.
    if not request.profile.is_free or request.max_tokens is not None:
        config["plugin"] = [(RUN_PLUGIN / "version1.js").as_uri()]
        # Retries take over a minute where there is no registry. npm reads any letter case, and the plugin removes
        # this spelling, so that the agent's commands keep their retries and the user's own setting.
        env["npm_config_FETCH_RETRIES"] = "0"
    return _VersionsPart(flags, request.text, env, config, request.skill_files)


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
    stdin, files = request.text, request.skill_files
    if skill and not skill.is_agent:
        stdin, files = command_prompt(skill.name, request), ()
    # It works in $PWD, whatever its real folder is. The flag --log-level does not reach its server.
    return _VersionsPart(flags, stdin, {"PWD": str(request.cwd), "OPENCODE_LOG_LEVEL": "ERROR"}, config, files)
