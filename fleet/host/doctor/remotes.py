"""Asking each remote for its branches, as `sync` would, and trying a push to it. Neither needs a checkout."""

import tempfile
from collections import Counter
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.address import parse_address
from fleet.model.config import Config
from fleet.model.settings import Repo, WorkerKind
from fleet.trackers.remotes import control_remote, remote_of
from fleet.workspace import lfs
from fleet.workspace.checkout import Checkout
from fleet.workspace.gitcall import GitError, git
from fleet.workspace.push_check import name_conflict, try_push
from fleet.workspace.remote import Heads, NoTokenError, Remote, is_login_failure
from fleet.workspace.sync import AT_ONCE, login_remedy

_CHECK = "remote"
_SHA1_DIGITS = 40
_UNREACHABLE = "Check the URL and the network; `git ls-remote URL` shows more."


def repos_in_use(config: Config) -> list[Repo]:
    return [
        repo for repo in config.repos.values() if repo.enabled and (not repo.profile or config.may_run(repo.profile))
    ]


async def check_remotes(config: Config) -> list[Finding]:
    wanted: list[tuple[str, Remote, Repo | None]] = [(r.name, remote_of(config, r), r) for r in repos_in_use(config)]
    # The control repo's `ref` may be a tag, so it is not looked for among the branches.
    wanted += [("the control repo", control_remote(config.control), None)] if config.control else []
    queue, found = iter(wanted), {}

    async def work(checker: _RemoteChecker) -> None:
        for name, remote, repo in queue:
            found[name] = await checker.check(name, remote, repo)

    with tempfile.TemporaryDirectory(prefix="autospec-fleet-") as folder:
        checker = _RemoteChecker(Path(folder), config)
        async with anyio.create_task_group() as group:
            for _ in range(AT_ONCE):
                group.start_soon(work, checker)
    return [found[name] for name, _, _ in wanted]


class _RemoteChecker:
    def __init__(self, folder: Path, config: Config) -> None:
        self._folder = folder
        self._config = config
        self._timeouts_by_host: Counter[str | None] = Counter()
        """By host, since its last answer. A dead host must not cost a timeout for each of a thousand repos."""

    async def check(self, name: str, remote: Remote, repo: Repo | None) -> Finding:
        host = parse_address(remote.url, self._folder).host
        if host and self._timeouts_by_host[host] >= AT_ONCE:
            return fail(_CHECK, f"not tried, since {host} has stopped answering.", _UNREACHABLE, repo=name)
        try:
            heads = await remote.heads(self._folder)
        except NoTokenError as error:
            return fail(_CHECK, *split_remedy(error.stderr, _UNREACHABLE), repo=name)
        except GitError as error:
            self._timeouts_by_host[host] += error.stderr.startswith("no answer from")
            log_in = login_remedy("URL", repo)
            remedy = log_in if is_login_failure(error) else _UNREACHABLE
            return fail(_CHECK, f"{remote.url}: {error}.", remedy, repo=name)
        self._timeouts_by_host[host] = 0
        branch = (repo and repo.branch) or heads.default
        if branch is None or not heads.tips:
            return warn(_CHECK, "it has no commit on its default branch.", "Push one, or set `branch`.", repo=name)
        if branch not in heads.tips:
            return fail(_CHECK, f'it has no branch "{branch}".', "Correct `branch` in the fleet file.", repo=name)
        if repo is None or repo.worker is not WorkerKind.BUILTIN:
            return ok(_CHECK, f"it answers, and has the branch {branch}.", repo=name)
        obstacle = await self._push_obstacle(remote, repo, heads, heads.tips[branch])
        return obstacle or ok(
            _CHECK, f"it answers, has the branch {branch}, and accepts the fleet's pushes.", repo=name
        )

    async def _push_obstacle(self, remote: Remote, repo: Repo, heads: Heads, base: str) -> Finding | None:
        if conflict := name_conflict(repo.task_branch("N"), heads.tips):
            return fail(_CHECK, *split_remedy(conflict, ""), repo=repo.name)
        has_checkout = Checkout(repo.checkout).is_clone()
        if has_checkout and not lfs.is_installed() and await run_sync(lfs.is_used, repo.checkout, "HEAD"):
            return fail(_CHECK, *split_remedy(lfs.MISSING, ""), repo=repo.name)
        try:
            # The checkout, if there is one, since git's config may choose a login or a key by its folder.
            repository = repo.checkout if has_checkout else await run_sync(self._empty_repository, repo, base)
            await try_push(remote, repository, repo, self._config.node_id)
        except GitError as error:
            remedy = "Give the fleet's git login the right to push, and meet the remote's rules for new branches."
            return fail(_CHECK, f"a trial push failed: {error}.", remedy, repo=repo.name)
        return None

    def _empty_repository(self, repo: Repo, base: str) -> Path:
        path = self._folder / repo.checkout.name
        object_format = "sha1" if len(base) == _SHA1_DIGITS else "sha256"
        git(self._folder, "init", "--quiet", f"--object-format={object_format}", str(path))
        return path
