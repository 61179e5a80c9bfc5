"""Asking each remote for its branches, as `sync` would, with no checkout."""

import tempfile
from collections import Counter
from pathlib import Path

import anyio

from fleet.host.doctor.findings import Finding, fail, ok, warn
from fleet.model.address import parse_address
from fleet.model.config import Config
from fleet.model.settings import Repo
from fleet.workspace.gitcall import GitError
from fleet.workspace.remote import Remote, is_login_failure
from fleet.workspace.sync import AT_ONCE

_CHECK = "remote"
_UNREACHABLE = "Check the URL and the network; `git ls-remote URL` shows more."


def repos_in_use(config: Config) -> list[Repo]:
    return [
        repo for repo in config.repos.values() if repo.enabled and (not repo.profile or config.may_run(repo.profile))
    ]


async def check_remotes(config: Config) -> list[Finding]:
    wanted = [(repo.name, repo.url, repo.branch) for repo in repos_in_use(config)]
    # The control repo's `ref` may be a tag, so it is not looked for among the branches.
    wanted += [("the control repo", config.control.url, None)] if config.control else []
    queue, found = iter(wanted), {}

    async def work(checker: _RemoteChecker) -> None:
        for name, url, branch in queue:
            found[name] = await checker.check(name, url, branch)

    with tempfile.TemporaryDirectory(prefix="autospec-fleet-") as folder:
        checker = _RemoteChecker(Path(folder), config.git_timeout)
        async with anyio.create_task_group() as group:
            for _ in range(AT_ONCE):
                group.start_soon(work, checker)
    return [found[name] for name, _, _ in wanted]


class _RemoteChecker:
    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder = folder
        self._timeout = timeout
        self._timeouts_by_host: Counter[str | None] = Counter()
        """By host, since its last answer. A dead host must not cost a timeout for each of a thousand repos."""

    async def check(self, name: str, url: str, branch: str | None) -> Finding:
        host = parse_address(url, self._folder).host
        if host and self._timeouts_by_host[host] >= AT_ONCE:
            return fail(_CHECK, f"not tried, since {host} has stopped answering.", _UNREACHABLE, repo=name)
        try:
            heads = await Remote(url, self._timeout).heads(self._folder, branch)
        except GitError as error:
            self._timeouts_by_host[host] += error.stderr.startswith("no answer from")
            log_in = "Set up a credential helper or an ssh key, so that `git ls-remote URL` asks nothing."
            return fail(_CHECK, f"{url}: {error}.", log_in if is_login_failure(error) else _UNREACHABLE, repo=name)
        self._timeouts_by_host[host] = 0
        branch = branch or heads.default
        if branch is None or not heads.tips:
            return warn(_CHECK, "it has no commit on its default branch.", "Push one, or set `branch`.", repo=name)
        if branch not in heads.tips:
            return fail(_CHECK, f'it has no branch "{branch}".', "Correct `branch`.", repo=name)
        return ok(_CHECK, f"it answers, and has the branch {branch}.", repo=name)
