"""`doctor --rehearse`: real workers, in a scratch state folder that no supervisor or store ever sees."""

import os
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from fleet.host.doctor.findings import Finding, fail, ok, warn
from fleet.host.doctor.profiles import profiles_in_use
from fleet.host.doctor.remotes import repos_in_use
from fleet.host.doctor.sandbox import sandboxes_by_profile
from fleet.model.config import Config
from fleet.model.errors import FleetError, explain
from fleet.model.folders import RunFolder, StateFolder
from fleet.model.hand_in import NO_AGENT
from fleet.model.runs import Amount, Assignment, MissingResource, Outcome, Result, new_run_id
from fleet.model.sandbox import describe_blocked
from fleet.model.settings import HarnessKind, Profile, Repo, SandboxSettings, TrackerKind, WorkerKind
from fleet.model.tasks import Task
from fleet.model.text import count
from fleet.model.units import HOUR, MINUTE, show_duration
from fleet.process.files import last_line, write_atomically
from fleet.process.locks import Lock
from fleet.sandbox.availability import why_unavailable
from fleet.supervisor.runs.launch import hiding_keys, spawn_worker, worker_environment
from fleet.trackers.remotes import remote_of
from fleet.worker.commands import SHELL_CANNOT_RUN
from fleet.worker.recovery import end_processes
from fleet.worker.run_files import assign_work_dir, read_result, write_assignment
from fleet.workspace.gitcall import git
from fleet.workspace.sync import synced

_USD = 0.50
_TOKENS = 300_000
_TIME_LIMIT = 5 * MINUTE
"""The time limit of one profile's rehearsal. Most of it is for a local server to load its model."""
_GRACE = 2.0

_FILE = "rehearsal.txt"
_PROMPT = f'This is a test of your tools. In {_FILE}, in this folder, change "before" to "after". Then stop.\n'
_NO_SANDBOX = "it was not tried, since its sandbox cannot start."
_REMEDIES = {
    Outcome.NO_CHANGE: "Use a model that can call tools, with a context large enough for the harness's prompt.",
    Outcome.AUTH_FAILED: "Log the harness in as the fleet's user, or name a valid key in the profile's pass_env.",
    Outcome.USAGE_LIMIT: "Rehearse again when the account has quota, or use a model that needs less.",
    Outcome.UNAVAILABLE: "Check the profile's program, model and server.",
}


def forecast(config: Config) -> str:
    """A message that says what will be rehearsed, and what that may cost."""
    profiles = [config.profiles[name] for name in profiles_in_use(config)]
    most = sum(_grant(config, profile).usd or 0 for profile in profiles if not profile.command)
    cost = f"That may cost about ${most:.2f}, which no budget counts." if most else "No paid model is among them."
    if any(profile.command for profile in profiles):
        cost += " The fleet cannot limit what a `command` profile spends."
    return (
        f"Rehearsing {count(len(profiles), 'profile')}, for up to {show_duration(_TIME_LIMIT)} each, "
        f"and the setup and verify of {count(len(_repos(config)), 'repo')}. {cost}"
    )


async def rehearse(config: Config, announce: Callable[[str], None]) -> list[Finding]:
    """Rehearse each profile, and then each repo's setup and verify.

    Profiles take turns, since they may share a small server.
    """
    findings, sandboxes = [], sandboxes_by_profile(config)
    for name in profiles_in_use(config):
        announce(f"profile {name}")
        findings.append(await _rehearse_profile(config, config.profiles[name], sandboxes.get(name)))
    return [*findings, *await rehearse_repos(config, _repos(config), announce)]


async def rehearse_repos(config: Config, repos: list[Repo], announce: Callable[[str], None]) -> list[Finding]:
    """Run each repo's setup and verify on its base, as many at once as runs would. No agent is started."""
    queue, found = iter(repos), {}

    async def work() -> None:
        for repo in queue:
            announce(f"setup and verify of {repo.name}")
            found[repo.name] = await _rehearse_repo(config, repo)

    async with anyio.create_task_group() as group:
        for _ in range(config.slots):
            group.start_soon(work)
    return [found[repo.name] for repo in repos]


def has_commands(repo: Repo) -> bool:
    return repo.worker is WorkerKind.BUILTIN and bool(repo.setup or repo.verify)


def _repos(config: Config) -> list[Repo]:
    return list(filter(has_commands, repos_in_use(config)))


def _grant(config: Config, profile: Profile) -> Amount:
    account = config.account(profile.account)
    usd = _USD if account.daily_usd is None else min(_USD, account.daily_usd)
    tokens = _TOKENS if account.daily_tokens is None else min(_TOKENS, account.daily_tokens)
    return Amount(None if profile.is_free else usd, tokens)


async def _rehearse_profile(config: Config, profile: Profile, sandbox: SandboxSettings | None) -> Finding:
    check, grant = f"rehearsal of profile {profile.name}", _grant(config, profile)
    if 0 in (grant.usd, grant.tokens):
        return warn(check, "it was not tried, since its account may spend nothing.", "Raise its limit in `accounts`.")
    if profile.command and "/" in profile.command[0] and not profile.command[0].startswith("/"):
        return warn(check, "it was not tried, since its program lives in a repo.", "Try it with a real task.")
    if problem := await _sandbox_problem(sandbox):
        return fail(check, _NO_SANDBOX, problem)
    began = time.monotonic()
    try:
        async with _scratch() as folder:
            repo, base = _make_repo(folder.state.path / "repo")
            repo = replace(repo, sandbox=sandbox)
            task = Task(repo.name, "1", "Rehearse")
            result = await _run_worker(
                config, folder, Assignment(folder.run_id, repo, profile, task, base, grant=grant), _PROMPT
            )
    except (FleetError, OSError) as error:
        return fail(check, f"it could not be set up: {explain(error)}", "Check git, and the temporary folder.")
    cost = f" It cost ${result.usage.cost_usd:.2f}." if result.usage.cost_usd else ""
    if result.outcome is Outcome.UNVERIFIED and result.blocked_hosts:
        return warn(check, f"it edited a file, but was refused a host.{cost}", describe_blocked(result.blocked_hosts))
    if result.outcome is Outcome.UNVERIFIED:
        return ok(check, f"it edited a file in {show_duration(time.monotonic() - began)}.{cost}")
    if result.lacking is MissingResource.BUDGET and result.commit_id:
        return ok(check, f"it edited a file, and then {result.detail}")
    remedy = _REMEDIES.get(result.outcome, "Run the harness by hand with this model, to see what stops it.")
    if profile.command:
        remedy = "Check that the command is installed, reads its task on stdin, and edits its working folder."
    return fail(check, f"{result.outcome}: {result.detail}{cost}", remedy)


async def _rehearse_repo(config: Config, repo: Repo) -> Finding:
    """Run `setup` and `verify` on the repo's unchanged base, as a real run's check of the base would."""
    check, name, own = "rehearsal", repo.name, config.profiles.get(repo.profile or "")
    if problem := await _sandbox_problem(repo.sandbox):
        return fail(check, _NO_SANDBOX, problem, repo=name)
    pass_env = own.pass_env if own and not repo.sandbox else ()  # In a sandbox, only the agent gets the profile's.
    no_agent = Profile(NO_AGENT, HarnessKind.COMMAND, ("true",), pass_env)
    try:
        async with _scratch() as folder:
            # A clone of its own: the fleet's checkout may be a live run's.
            clone = replace(repo, checkout=folder.state.path / "repo", run_timeout=repo.run_timeout or 2 * HOUR)
            async with synced(clone, remote_of(config, repo)) as (fetched, _):
                if not fetched.base:
                    return fail(check, f"{fetched.state}: {fetched.detail}", "Fix the remote first.", repo=name)
            work = Assignment(
                folder.run_id, clone, no_agent, None, fetched.base, max_setup_cache=config.max_setup_cache
            )
            result = await _run_worker(config, folder, work, "")
    except (FleetError, OSError) as error:
        return fail(
            check, f"it could not be set up: {explain(error)}", "Check git, and the temporary folder.", repo=name
        )
    base = f"{fetched.branch} at {fetched.base[:12]}"
    if result.outcome is Outcome.FINISHED:
        steps = " and ".join(step for step, command in (("setup", repo.setup), ("verify", repo.verify)) if command)
        return ok(check, f"{steps} passed on {base}.", repo=name)
    if result.outcome is Outcome.SETUP_FAILED:
        remedy = f"Correct `setup`{' or `sandbox`' * bool(repo.sandbox)}, or install what it needs."
    elif result.exit_code in SHELL_CANNOT_RUN:
        remedy = "Install the program that `verify` needs, and put it on the fleet's PATH."
    else:
        remedy = (
            f"Fix the tests on {fetched.branch}, or change the `verify` setting. Until then, no change can be verified."
        )
    return fail(check, f"on {base}: {result.detail}", remedy, repo=name)


async def _sandbox_problem(sandbox: SandboxSettings | None) -> str | None:
    return await run_sync(why_unavailable, sandbox, os.environ) if sandbox else None


def _make_repo(path: Path) -> tuple[Repo, str]:
    """Create a repo with one file, and return it with its only commit."""
    path.mkdir()
    (path / _FILE).write_text("before\n")
    git(path, "init", "-q", "-b", "main")
    git(path, "add", "-f", _FILE)
    identity = ("-c", "user.name=autospec-fleet", "-c", "user.email=fleet@localhost")
    git(path, *identity, "commit", "-q", "--no-gpg-sign", "-m", "Start the rehearsal")
    repo = Repo(
        name="doctor/rehearsal",
        url=str(path),
        checkout=path,
        enabled=True,
        profile=None,
        worker=WorkerKind.BUILTIN,
        tracker=TrackerKind.LOCAL,
        branch=None,
        setup=None,
        verify=None,
        run_timeout=_TIME_LIMIT,
        stall_timeout=_TIME_LIMIT,
        stop_grace=_GRACE,
        max_attempts=1,
        retry_backoff=0,
        max_log_size=10**7,
    )
    return repo, git(path, "rev-parse", "HEAD")


@asynccontextmanager
async def _scratch() -> AsyncIterator[RunFolder]:
    with tempfile.TemporaryDirectory(prefix="autospec-fleet-", ignore_cleanup_errors=True) as path:
        # A sandbox hides the state folder's parent, which must therefore not be the whole temporary folder.
        folder = StateFolder(Path(path).resolve() / "state").run(new_run_id(time.time()))
        folder.path.mkdir(parents=True)
        yield folder


async def _run_worker(config: Config, folder: RunFolder, assignment: Assignment, prompt: str) -> Result:
    """Run a worker and return its result.

    It keeps its own time limit. If we are interrupted, it is ended with all that it started.
    """
    write_assignment(folder, hiding_keys(assignment))
    assign_work_dir(folder, folder.state.path / "work")
    write_atomically(folder.prompt, prompt, durable=False)
    env = worker_environment(assignment, config, os.environ)
    run_lock = Lock.take(folder.lock)
    assert run_lock
    with run_lock:
        worker = spawn_worker(folder, env, run_lock)
    try:
        await run_sync(worker.wait, abandon_on_cancel=True)
    finally:
        if not folder.result.exists():
            worker.terminate()
            end_processes(folder, _GRACE)
        worker.wait()
    died = Result(Outcome.LOST, f'the worker died, last printing "{last_line(folder.log("worker"))}".')
    return read_result(folder) or died
