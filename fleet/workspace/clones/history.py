"""What an agent did to its clone's history: what it pulled, where it ended up, and which commits only the clone has."""

from collections.abc import Callable
from contextlib import suppress

from fleet.model.runs import Assignment
from fleet.workspace.gitcall import NO_INDEX, GitError, split
from fleet.workspace.repository import Repository


def upstream_tip(clone: Repository, work: Assignment) -> str:
    """The tip of the remote's base branch if the agent has fetched anything, and otherwise the run's base.

    The remote is asked, since the clone's refs are the agent's to set.
    """
    tracking, checkout = f"refs/remotes/origin/{work.base_branch}", Repository(work.repo.checkout)
    if not work.base_branch or not ((clone.git_dir / "FETCH_HEAD").exists() or clone.resolve(tracking) != work.base):
        return work.base
    # Not into the tracking ref: of two fetches that move one ref at once, one fails, and it might be a sync's.
    own = f"refs/fleet/upstream/{work.run_id}"
    with suppress(GitError):
        checkout.fetch(work.repo.url, f"+refs/heads/{work.base_branch}:{own}")
    tip = checkout.resolve(own) or checkout.resolve(tracking) or work.base
    checkout.ask("update-ref", "-d", own)
    return tip


def pulled_base(clone: Repository, base: str, head: str, upstream: str) -> str:
    """The newest commit of the base branch that the agent's history holds. Up to there, nothing is its work."""
    shared = upstream != base and clone.ask("merge-base", head, upstream)
    return shared if shared and clone.contains(shared, base) else base


def departure_of(clone: Repository, head: str, base: str) -> str | None:
    """The commit that the agent's own commits start from. None if they start from nothing."""
    own = clone.git("rev-list", "--first-parent", "--parents", head, "--not", "--remotes", "--tags", base).splitlines()
    return next(iter(own[-1].split()[1:]), None) if own else head


def touches(clone: Repository, base: str, head: str, is_barred: Callable[[str], bool]) -> bool:
    """Whether any commit after `base` changes a path that is barred."""
    if head == base:
        return False
    commits = clone.git("rev-list", f"{base}..{head}")
    listing = ("diff-tree", "--stdin", "--root", "--no-commit-id", "--name-only", "--no-renames", "-r", "-c", "-z")
    return any(map(is_barred, split(clone.git(*listing, stdin=f"{commits}\n", env=NO_INDEX))))


def tips(clone: Repository, *revisions: str) -> tuple[str, ...]:
    """The commits in that range that are no other's parent."""
    lines = [line.split() for line in clone.git("rev-list", "--parents", "--ignore-missing", *revisions).splitlines()]
    return tuple(sorted({line[0] for line in lines} - {parent for line in lines for parent in line[1:]}))
