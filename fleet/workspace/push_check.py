"""Finding out whether a remote takes our branches, with no change of an agent's at stake."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path

from anyio.to_thread import run_sync

from fleet.model.holds import fingerprint
from fleet.model.settings import Repo
from fleet.process.locks import Lock
from fleet.workspace.gitcall import GitError
from fleet.workspace.remote import Remote
from fleet.workspace.repository import Repository
from fleet.workspace.signing import Signer

_MESSAGE = "chore: check that autospec-fleet may push [skip ci]"


def name_conflict(branch: str, existing: Iterable[str]) -> str | None:
    """Why the branch cannot be made, if git would need one of the `existing` ones to be both a file and a folder."""
    for other in sorted(name for name in existing if branch.startswith(f"{name}/") or name.startswith(f"{branch}/")):
        return (
            f'the remote has a branch named "{other}", so git cannot make {branch}. '
            "Set another `branch_prefix`, or rename that branch."
        )
    return None


def check_branch(repo: Repo, node_id: str) -> str:
    """The branch for a node's trial. It looks like a task's, for rules on names, but no key starts with 0."""
    return repo.task_branch(f"0{int(fingerprint(node_id), 16) % 10_000}")


async def try_push(remote: Remote, repository: Path, repo: Repo, node_id: str) -> None:
    """Push a commit to a branch of its own, and delete that again. Raises GitError if it is not taken.

    The commit is signed as a real one would be. It has no parent and no files, so it needs no checkout and starts no
    workflow. `git push --dry-run` would not do: it runs none of the remote's hooks or rules.
    """
    branch = check_branch(repo, node_id)
    # A node's trials share the branch, so two at once would take each other's push for a refusal.
    with await run_sync(lambda: Lock.take(repository, timeout=remote.timeout, create=False)) or nullcontext():
        tip = (await remote.heads(repository)).tips.get(branch)
        commit = await run_sync(_empty_commit, Repository(repository), repo)
        await remote.push(repository, commit, branch, expected=tip)
        with suppress(GitError):  # Where deleting is forbidden the branch stays, and the next check uses it again.
            await remote.push(repository, "", branch, expected=commit)


def _empty_commit(repository: Repository, repo: Repo) -> str:
    return Signer(repository, sign_off=repo.sign_off).commit(repository.git("mktree"), [], _MESSAGE)
