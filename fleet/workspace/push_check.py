"""Finding out whether a remote refuses every push of ours, or only one change."""

from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from fleet.model.tasks import BRANCH_PREFIX
from fleet.workspace.gitcall import GitError
from fleet.workspace.remote import Remote
from fleet.workspace.rescue import WorkingFolder

CHECK_BRANCH = f"{BRANCH_PREFIX}push-check"


async def takes_pushes(remote: Remote, checkout: Path, base: str) -> bool:
    """Push a commit that changes nothing to a branch of its own, delete that again, and return whether it was taken.

    `git push --dry-run` would not do: it runs none of the remote's hooks or rules.
    """
    folder = WorkingFolder(checkout, checkout / ".git", "")

    def empty_commit() -> str:
        message = "Check that autospec-fleet may push"
        return folder.git("commit-tree", f"{base}^{{tree}}", "-p", base, "-m", message, env=folder.identity())

    try:
        commit = await run_sync(empty_commit)
        await remote.push(
            checkout, commit, CHECK_BRANCH, expected=(await remote.heads(checkout)).tips.get(CHECK_BRANCH)
        )
    except GitError:
        return False
    with suppress(GitError):  # Where deleting is forbidden the branch stays, and the next check uses it again.
        await remote.push(checkout, "", CHECK_BRANCH, expected=commit)
    return True
