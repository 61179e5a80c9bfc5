"""The programs and variables that a service will need, so that a lack shows at install time and not at 03:00."""

import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from fleet.host.doctor.profiles import profiles_in_use
from fleet.model.config import Config
from fleet.model.frozen import frozen
from fleet.model.settings import FORGES, REMOTE_TRACKERS, Command, Profile, WorkerKind
from fleet.model.units import show_duration
from fleet.trackers.adapter import adapter_for
from fleet.trackers.apps import is_app_variable

_PASSES_IN_A_LEASE = 3
_SHELL_WORDS = (
    "break case cd command continue echo eval exec exit export false for if printf read set source test time trap "
    "true ulimit umask unset until wait while"
)


@frozen
class Tool:
    program: str
    needed_by: str
    is_certain: bool = True
    """False if the fleet may well manage without it."""


def locate_tools(config: Config, env: Mapping[str, str]) -> dict[Tool, str | None]:
    """Where each is on that PATH, with the interpreter that it looks up there, such as `node`."""
    found: dict[Tool, str | None] = {}
    for tool in _tools(config, env):
        found[tool] = path = shutil.which(tool.program, path=env["PATH"])
        if path and (interpreter := _interpreter(Path(path))):
            found[Tool(interpreter, tool.program, tool.is_certain)] = shutil.which(interpreter, path=env["PATH"])
    return found


def left_behind(config: Config, shell: Mapping[str, str], service: Mapping[str, str]) -> list[str]:
    """The variables that the fleet uses in this shell, and would lack in the service."""
    repos = [repo for repo in config.repos.values() if repo.enabled]
    named = {config.notify_env, *(name for profile in _profiles(config) for name in profile.pass_env)}
    named.update(name for repo in repos for name in repo.pass_env)
    patterns = {
        adapter_for(kind).TOKEN_VARIABLES
        for repo in repos
        for kind in (repo.tracker, repo.source)
        if kind in REMOTE_TRACKERS
    }
    patterns.add(r"(?i)(https?|all)_proxy")
    if any(repo.worker is WorkerKind.AUTOSPEC_RUN for repo in repos):
        patterns.add(r"AUTOSPEC_\w+")
    if config.database:
        patterns.add(r"PG(?!DATA$)[A-Z][A-Z_]*")  # libpq's. PGDATA is the server's.
    named.update(name for name in shell if is_app_variable(name))
    if any(re.match(r"ssh://|[^/]+:(?!//)", repo.url) for repo in repos):
        named.add("SSH_AUTH_SOCK")
    used = (name for name in shell if name in named or any(re.fullmatch(pattern, name) for pattern in patterns))
    return sorted(name for name in used if shell[name] and name not in service)


def lease_shortfall(config: Config, interval: float) -> str | None:
    """Say why the lease is too short for cron's interval, or return None. It must outlast a late or missed pass."""
    least = _PASSES_IN_A_LEASE * interval
    if not config.database or config.lease >= least:
        return None
    return (
        f"the lease, {show_duration(config.lease)}, is shorter than three of cron's intervals of "
        f"{show_duration(interval)}. Set `lease` to {show_duration(least)} or more in the node file, "
        "or install the service with a shorter --every."
    )


def _tools(config: Config, env: Mapping[str, str]) -> Iterator[Tool]:
    yield Tool("git", "the fleet")
    if config.queue_bin:
        yield Tool(config.queue_bin, "the queue probe")
    if config.autospec:
        yield Tool(Path(config.autospec).name, "the autospec suite", is_certain=False)
    for profile in _profiles(config):
        yield from _programs(profile.command or (str(profile.harness),), f"profile {profile.name}")
    for repo in config.repos.values():
        if not repo.enabled or (repo.profile and not config.may_run(repo.profile)):
            continue
        if repo.tracker in FORGES:
            for program, needed_by in adapter_for(repo.tracker).login_programs(repo.worker, env).items():
                yield Tool(program, needed_by)
        if repo.sandbox:
            yield from _programs(repo.sandbox.command or ("bwrap",), f"the sandbox of {repo.name}")
        if repo.worker is not WorkerKind.AUTOSPEC_RUN:
            yield from _programs(repo.setup, f"the setup of {repo.name}")
            # `setup` may be what installs it.
            yield from _programs(repo.verify, f"the verify of {repo.name}", is_certain=not repo.setup)


def _profiles(config: Config) -> list[Profile]:
    return [config.profiles[name] for name in profiles_in_use(config)]


def _programs(command: Command | None, needed_by: str, *, is_certain: bool = True) -> Iterator[Tool]:
    if not command:
        return
    programs = [command[0]]
    if command[:2] == ("sh", "-c") and len(command) > 2:
        # Only the first word: whatever follows may run with another PATH, or not at all.
        first = re.match(r"\s*(?:(?!PATH=)\w+=[\w./:-]*\s+)*([\w/][\w./+-]*)(?=$|[;&|]|\s(?!\s*\())", command[2])
        programs += [first[1]] if first and first[1] not in _SHELL_WORDS.split() else []
    for program in programs:
        if "/" not in program or program.startswith("/"):  # Any other is in the repo.
            yield Tool(program, needed_by, is_certain)


def _interpreter(program: Path) -> str | None:
    try:
        with program.open("rb") as file:
            match = re.match(rb"#!\s*/usr/bin/env\s+(?:-S\s+)?([\w.][\w.+-]*)\s", file.read(200))
    except OSError:
        return None
    return match[1].decode() if match else None
