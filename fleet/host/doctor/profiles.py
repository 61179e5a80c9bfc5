"""Whether each profile in use can start, how it was understood, and who would pay for it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from anyio.to_thread import run_sync

from fleet.config.document import read_document
from fleet.harness.adapter import adapter_for, all_adapters, display_names
from fleet.harness.discovery import SUITE_SKILL, find_suite_skill, missing_requirement, total_size
from fleet.harness.endpoint import server_keys
from fleet.harness.environment import PROXY_VARIABLES
from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.host.doctor.harnesses import check_harness
from fleet.host.doctor.model_servers import check_server
from fleet.model.config import Config, Sources
from fleet.model.errors import FleetError
from fleet.model.fit import misfit
from fleet.model.settings import AGENT_HARNESSES, HarnessKind, Profile, Repo, WorkerKind
from fleet.worker.preflight.harness_sandbox import harness_sandbox_problem


def profiles_in_use(config: Config) -> dict[str, bool]:
    """Map each profile in use, fallbacks and escalations included, to whether an autospec-run repo uses it."""
    used: dict[str, bool] = {}
    wanted = [(repo.profile, repo.worker is WorkerKind.AUTOSPEC_RUN) for repo in config.repos.values() if repo.enabled]
    wanted += [(repo.review_profile, False) for repo in config.repos.values() if repo.enabled]
    wanted += [(name, False) for name in (*config.routing.tiers.values(), config.routing.router_profile)]
    for name, is_suites in wanted:  # It grows as it is read.
        if name in config.profiles and config.may_run(name) and (name not in used or is_suites > used[name]):
            used[name] = is_suites
            profile = config.profiles[name]
            wanted += [(profile.fallback_to, is_suites), (None if is_suites else profile.escalate_to, False)]
    return used


async def check_profiles(config: Config, sources: Sources, env: Mapping[str, str]) -> list[Finding]:
    used = profiles_in_use(config)
    profiles = [config.profiles[name] for name in used]
    findings: list[Finding] = []
    harnesses: dict[HarnessKind, Finding] = {}
    for profile in profiles:
        check = f"profile {profile.name}"
        if missing := missing_requirement(profile, env, needs_skill=False):
            findings.append(fail(check, *split_remedy(missing, "Install it.")))
        else:
            findings.append(ok(check, _describe(profile)))
            if not profile.command and profile.harness not in harnesses:
                harnesses[profile.harness] = await run_sync(check_harness, profile.harness, env)
        findings += _check_task_fit(profile)
        findings += _keys(profile, _repos_of(profile, config), env)
        if not (missing or profile.command):
            findings += await run_sync(_preflight, profile, _repos_of(profile, config), env, used[profile.name])
    suites = [profile for profile in profiles if used[profile.name] and not profile.command]
    findings += [*harnesses.values(), *_skills(suites, env), *_profiles_file(suites, sources.profiles_file)]
    return [*findings, *_budgets(config, profiles)]


def _check_task_fit(profile: Profile) -> Iterator[Finding]:
    if reason := misfit(profile, labels=()):
        remedy = "Raise or remove its `ctx` and `reasoning`, or give its tasks those labels."
        yield warn(f"profile {profile.name}", f"it takes no task without labels: {reason}", remedy)


def _describe(profile: Profile) -> str:
    parts = (
        f"harness {profile.harness}",
        not profile.command and (f"model {profile.model}" if profile.model else "the harness's own model"),
        profile.thinking and f"thinking {profile.thinking}",
        not profile.command and f"permissions {profile.permissions}",
        profile.base_url and f"server {profile.base_url}",
        "free" if profile.is_free else f"account {profile.account}",
        profile.fallback_to and f"falls back to {profile.fallback_to}",
        profile.escalate_to and f"escalates to {profile.escalate_to}",
    )
    return ", ".join(part for part in parts if part) + "."


def _repos_of(profile: Profile, config: Config) -> list[Repo]:
    """The repos that name the profile. One that none names is a fallback or a tier, and may work in any."""
    enabled = [repo for repo in config.repos.values() if repo.enabled]
    return [repo for repo in enabled if profile.name in (repo.profile, repo.review_profile)] or enabled


def _passed_names(profile: Profile, repos: list[Repo]) -> set[str]:
    return {*profile.pass_env, *(name for repo in repos for name in repo.pass_env)}


def _preflight(profile: Profile, repos: list[Repo], env: Mapping[str, str], runs_suite: bool) -> list[Finding]:
    """Make the checks that a worker makes before it starts this profile's agent."""
    findings = []
    if not all(repo.sandbox for repo in repos) and (problem := harness_sandbox_problem(profile, env)):
        findings.append(fail(f"profile {profile.name}", *split_remedy(problem, "Set `permissions: full`.")))
    if profile.base_url:
        skill = find_suite_skill(profile.harness, env) if runs_suite else None
        size = total_size([skill.path] if skill else [])
        # Repos differ in their keys and proxies, and each way to the server is tried once.
        ways = [_connection_settings(profile, repo, env) for repo in repos] or [
            _connection_settings(profile, None, env)
        ]
        for variables, is_sandboxed in dict.fromkeys(ways):
            findings += check_server(profile, dict(variables), is_sandboxed=is_sandboxed, skill_size=size)
    return list(dict.fromkeys(findings))


def _connection_settings(
    profile: Profile, repo: Repo | None, env: Mapping[str, str]
) -> tuple[frozenset[tuple[str, str]], bool]:
    """The keys and proxy variables that the repo's agent gets, and whether it runs in bubblewrap."""
    keys = _passed_names(profile, [repo] if repo else []).intersection(server_keys(profile.harness))
    variables = {name: env[name] for name in (*keys, *PROXY_VARIABLES) if name in env}
    variables |= {name: value for name, value in (repo.env if repo else ()) if name in PROXY_VARIABLES}
    return frozenset(variables.items()), bool(repo and repo.sandbox and not repo.sandbox.command)


def usable_keys(profile: Profile, env: Mapping[str, str]) -> tuple[str, ...]:
    """The variables that the profile's harness would take an API key from."""
    if profile.harness not in AGENT_HARNESSES:
        return ()
    if profile.base_url:
        return server_keys(profile.harness)
    return adapter_for(profile.harness).key_variables(profile, env)


def _keys(profile: Profile, repos: list[Repo], env: Mapping[str, str]) -> Iterator[Finding]:
    check, passed, usable = f"profile {profile.name}", _passed_names(profile, repos), usable_keys(profile, env)
    known = adapter_for(profile.harness).API_KEY_VARIABLES if profile.harness in AGENT_HARNESSES else ()
    has_a_key = any(env.get(key) and key in passed for key in usable)
    for key in filter(env.get, dict.fromkeys((*known, *usable))):
        if key not in passed:
            yield ok(check, f"{key} is set, but the agent does not get it: pass_env omits it.")
        elif key not in usable and (has_a_key or not usable or key not in profile.pass_env):
            yield ok(check, f"pass_env gives it {key}, which {profile.harness} does not use here.")
        elif key not in usable:
            so = (
                f"{profile.base_url} gets no key"
                if profile.base_url
                else "runs are billed to your login and not to that key"
            )
            detail = f"pass_env gives it {key}, but {profile.harness} reads {' or '.join(usable)}, so {so}."
            yield warn(check, detail, f"If the key should be used, put it in {usable[0]}, and name that in pass_env.")
        elif profile.base_url:
            yield ok(check, f"pass_env gives it {key}, for {profile.base_url}.")
        else:
            remedy = f"To use the login instead, take {key} out of pass_env."
            yield warn(check, f"pass_env gives it {key}, so runs are billed to that key and not to your login.", remedy)
    if unset := [name for name in profile.pass_env if name not in env]:
        remedy = "Set each where the fleet runs, or take it out of pass_env."
        yield warn(check, f"pass_env names variables that are not set: {', '.join(unset)}.", remedy)


def _skills(profiles: list[Profile], env: Mapping[str, str]) -> Iterator[Finding]:
    for harness, profile in {profile.harness: profile for profile in profiles}.items():
        check = f"/{SUITE_SKILL} in {harness}"
        if skill := find_suite_skill(harness, env):
            yield ok(check, f"it is at {skill.path}.")
        elif not missing_requirement(profile, env, needs_skill=False):
            missing = missing_requirement(profile, env, needs_skill=True) or ""
            yield fail(check, *split_remedy(missing, "Install the autospec suite."))


def _profiles_file(profiles: list[Profile], path: Path) -> Iterator[Finding]:
    """Check that the suite's file has each profile passed to its skill, which looks `--profile` up only there."""
    check, passed = "profiles file", [profile.name for profile in profiles if not profile.is_built_in]
    if not profiles:
        return
    if not path.exists():
        if passed:
            detail = f"{path} does not exist, and /{SUITE_SKILL} will look there for {', '.join(passed)}."
            yield warn(check, detail, "Create it with those profiles, or set AUTOSPEC_MODEL_PROFILES.")
        else:
            detail = f"{path} does not exist, so the first /{SUITE_SKILL} will only write it, and do no work."
            yield warn(check, detail, f"Run /{SUITE_SKILL} once by hand, and check the profiles that it writes.")
        return
    try:
        data = read_document(path).data or {}
    except FleetError:  # It was whole a moment ago, when the config was loaded.
        data = {}
    known = data.get("profiles", data) or {}
    if unknown := [name for name in passed if name not in known]:
        detail = f"{path} does not define {', '.join(unknown)}, and /{SUITE_SKILL} looks for profiles only there."
        yield fail(check, detail, "Add each to that file, or give the repos a profile that it has.")
    else:
        yield ok(check, f"{path} has every profile that is passed to /{SUITE_SKILL}.")


def _budgets(config: Config, profiles: list[Profile]) -> Iterator[Finding]:
    paying: dict[str, set[HarnessKind]] = {}
    for profile in profiles:
        if not profile.is_free:
            paying.setdefault(profile.account, set()).add(profile.harness)
    reporting = [harness for harness, adapter in all_adapters().items() if adapter.REPORTS_WEEKLY_USAGE]
    for name, harnesses in paying.items():
        account, check = config.account(name), f"account {name}"
        has_a_reserve = bool(account.reserve) and not harnesses.isdisjoint(reporting)
        if account.reserve and not has_a_reserve:
            says = "says" if len(reporting) == 1 else "say"
            detail = (
                "its `reserve` has no effect, "
                f"because only {display_names(reporting)} {says} how much of the week's quota is used."
            )
            yield warn(check, detail, "Use daily_usd or daily_tokens in its place.")
        if account.has_budget or has_a_reserve:
            yield ok(check, "it has a spending limit.")
        elif harnesses != {HarnessKind.COMMAND}:
            yield warn(check, "it has no spending limit.", f"Add `{name}: {{daily_usd: 10}}` under `accounts`.")
