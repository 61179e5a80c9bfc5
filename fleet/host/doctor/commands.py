"""Whether each builtin repo has the `setup` and `verify` that it needs."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress

from fleet.host.doctor.findings import Finding, fail, ok, warn
from fleet.host.onboarding.toolchains import Detected, detect
from fleet.model.config import Config
from fleet.model.errors import FleetError
from fleet.model.settings import Repo, WorkerKind, as_written
from fleet.workspace.checkout import Checkout
from fleet.workspace.repository import Repository
from fleet.workspace.setup_cache.key import matching, read_tree


def check_commands(config: Config, env: Mapping[str, str]) -> list[Finding]:
    repos = [repo for repo in config.repos.values() if repo.enabled and repo.worker is WorkerKind.BUILTIN]
    findings = [finding for repo in repos for finding in _check(repo, _detect(repo), env, config.is_for_us(repo))]
    return [*findings, *filter(None, map(_unmatched_inputs, repos))]


def _unmatched_inputs(repo: Repo) -> Finding | None:
    """A warning if `setup_inputs` matches nothing in the checkout. A single glob may be for a file yet to come."""
    if repo.setup_inputs and Checkout(repo.checkout).is_clone():
        with suppress(FleetError):
            if not matching(read_tree(Repository(repo.checkout)), repo.setup_inputs):
                detail = f"no tracked file matches {', '.join(repo.setup_inputs)}, so `setup` runs every time."
                return warn("setup_inputs", detail, "Name the files that `setup` reads.", repo=repo.name)
    return None


def _detect(repo: Repo) -> Detected | None:
    with suppress(FleetError, OSError):  # A broken checkout, or git, has a finding of its own.
        return detect(repo.checkout) if Checkout(repo.checkout).is_clone() else None
    return None


def _check(repo: Repo, found: Detected | None, env: Mapping[str, str], runs_here: bool) -> Iterator[Finding]:
    if repo.verify:
        yield ok("verify", f"it is `{as_written(repo.verify)}`.", repo=repo.name)
    else:
        command = f", such as `{found.verify}`" if found and found.verify else ""
        remedy = f"Set `verify` to the command that runs the repo's tests{command}."
        yield warn("verify", "no command is set, so work is published without being tested.", remedy, repo=repo.name)
    if not found:
        return
    if found.lock_file and not repo.setup:
        detail = f"it has {found.lock_file} but no `setup`, so the agent starts without its dependencies."
        yield warn("setup", detail, f"Add `setup: {found.setup}` to its entry.", repo=repo.name)
    is_wrapped = repo.sandbox and repo.sandbox.command  # It may bring its own programs.
    path = dict(repo.env).get("PATH", env.get("PATH"))
    first = repo.setup or repo.verify
    is_used = first is not None and as_written(first).partition(" ")[0] == found.program
    if runs_here and not is_wrapped and is_used and not shutil.which(found.program or "", path=path):
        remedy = "Install it, or put it on the fleet's PATH."
        yield fail("setup", f"{found.program} is not on PATH.", remedy, repo=repo.name)
