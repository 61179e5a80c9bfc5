"""Whether each repo's sandbox starts, and which credentials an agent can still read inside it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fleet.harness.adapter import adapter_for, all_adapters
from fleet.host.doctor.findings import Finding, fail, ok, warn
from fleet.host.doctor.profiles import profiles_in_use, usable_keys
from fleet.model.config import Config
from fleet.model.settings import AGENT_HARNESSES, Profile, Repo, SandboxSettings, WorkerKind, as_written
from fleet.sandbox.availability import why_unavailable

_CHECK = "sandbox"


def check_sandboxes(config: Config, env: Mapping[str, str]) -> list[Finding]:
    """Start bubblewrap and each wrapper once, however many repos use them. It waits for that, so give it a thread."""
    repos = _builtin_repos(config)
    commands = {repo.sandbox.command if repo.sandbox else () for repo in repos}
    problems = {command: why_unavailable(SandboxSettings(command=command), env) for command in commands}
    findings = []
    for repo in repos:
        if repo.sandbox:
            findings.append(_start(repo.name, repo.sandbox, problems[repo.sandbox.command]))
            findings += _missing_paths(repo.name, repo.sandbox)
            findings += _keys_for_tests(repo, env)
        else:
            findings.append(_recommendation(repo.name, config, problems[()]))
    for name, sandbox in sandboxes_by_profile(config).items():
        findings += _readable_credentials(config.profiles[name], sandbox, env)
    return findings


def sandboxes_by_profile(config: Config) -> dict[str, SandboxSettings]:
    """Map each profile that can run in a sandbox to that of the first repo that may use it."""
    found: dict[str, SandboxSettings] = {}
    for repo in _builtin_repos(config):
        if repo.sandbox:
            for name in profiles_in_use(replace(config, repos={repo.name: repo})):
                found.setdefault(name, repo.sandbox)
    return found


def _builtin_repos(config: Config) -> list[Repo]:
    return [repo for repo in config.repos.values() if repo.worker is WorkerKind.BUILTIN and config.could_start(repo)]


def _start(repo: str, sandbox: SandboxSettings, problem: str | None) -> Finding:
    if problem:
        return fail(_CHECK, "it cannot start, so no task of this repo can run.", problem, repo=repo)
    if sandbox.command:
        return ok(_CHECK, f"`{as_written(sandbox.command)}` starts. What it confines is not checked.", repo=repo)
    return ok(_CHECK, "bubblewrap starts.", repo=repo)


def _missing_paths(repo: str, sandbox: SandboxSettings) -> Iterator[Finding]:
    for key, paths in (("read", sandbox.read), ("write", sandbox.write)):
        if missing := [str(path) for path in paths if not os.path.exists(path)]:  # noqa: PTH110 - It never raises.
            detail = f"`sandbox.{key}` names paths that do not exist: {', '.join(missing)}."
            yield warn(_CHECK, detail, "Create each, or correct its path.", repo=repo)


def _recommendation(repo: str, config: Config, problem: str | None) -> Finding:
    place = "the control repo" if config.control else "the fleet file"
    remedy = f"{problem} Then set `sandbox: true` in {place}." if problem else f"Set `sandbox: true` in {place}."
    return warn(
        _CHECK, "the sandbox is off, so an agent can read and change everything that your user can.", remedy, repo=repo
    )


def _keys_for_tests(repo: Repo, env: Mapping[str, str]) -> Iterator[Finding]:
    known = {name for adapter in all_adapters().values() for name in adapter.API_KEY_VARIABLES}
    if keys := [name for name in repo.pass_env if name in known and env.get(name)]:
        detail = f"the repo's pass_env gives {', '.join(keys)} to setup and verify, where the agent's code can read it."
        yield warn(_CHECK, detail, "Unless the tests need it, name it in the profile's pass_env.", repo=repo.name)


def _readable_credentials(profile: Profile, sandbox: SandboxSettings, env: Mapping[str, str]) -> Iterator[Finding]:
    passed, is_an_agent = [name for name in profile.pass_env if env.get(name)], profile.harness in AGENT_HARNESSES
    keys = [name for name in passed if is_an_agent and name in adapter_for(profile.harness).API_KEY_VARIABLES]
    has_gateway = is_an_agent and not sandbox.command
    sentences = []
    if is_an_agent and set(passed).isdisjoint(usable_keys(profile, env)) and not profile.base_url:
        sentences.append(f"If it uses the stored {profile.harness} login, the agent can read that.")
    if readable := [name for name in passed if not (has_gateway and name in keys)]:
        exception = ", except a key or token that the fleet adds to its requests for it" if has_gateway else ""
        sentences.append(f"Through pass_env, the agent can read {', '.join(readable)}{exception}.")
    if sentences:
        yield ok(
            f"credentials of profile {profile.name}", " ".join(("the sandbox does not hide all of them.", *sentences))
        )
