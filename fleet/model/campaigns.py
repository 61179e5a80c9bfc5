"""Campaigns: one instruction that is given to many repos, as one task in each."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.model.settings import Repo, WorkerKind
from fleet.model.tasks import LOCAL_KEY_PREFIX
from fleet.model.text import one_line, suggest

MAX_NAME = 100

# Lower case sets a name apart from a key such as ENG-123, and keeps two branches from differing only in case.
_NAME = re.compile(r"[a-z0-9]+([-_.][a-z0-9]+)*")
_OTHER_KEY = re.compile(rf"({LOCAL_KEY_PREFIX})?[0-9]+")


@frozen
class Campaign:
    name: str
    """It is also the key of each of its tasks."""
    title: str
    body: str = ""
    profile: str | None = None
    """The profile of all its tasks. None leaves each to its route and its repo."""
    canary: int | None = None
    """How many repos go first. The others wait until it is resumed."""
    created_at: float = 0.0
    schedule: str | None = None
    """The name of the schedule that started it, if one did."""
    resumed_at: float | None = None

    @property
    def awaits_resume(self) -> bool:
        return self.canary is not None and self.resumed_at is None


def resume_command(campaign: str) -> str:
    return f"autospec-fleet campaign resume {campaign}"


def name_problem(name: str, longest: int = MAX_NAME) -> str | None:
    """Why the name cannot be a task's key and the end of a branch's name, or None if it can."""
    if not 0 < len(name) <= longest:
        return f"a name has 1 to {longest} characters, not {len(name)}."
    if not _NAME.fullmatch(name):
        return (
            f'"{one_line(name)}" cannot be a name. Use lower-case letters and digits, '
            "with single hyphens, dots or underscores between them, as in node-22."
        )
    if _OTHER_KEY.fullmatch(name):
        return f'"{name}" could be the key of an issue or of a local task. Use a name such as node-22.'
    if name.endswith(".lock"):
        return f'"{name}" cannot end a branch\'s name, since git reserves ".lock". Use "-lock" instead.'
    return None


def matches(glob: str, repo: str) -> bool:
    """Whether the glob matches the repo's whole name, or its last part. Case does not matter."""
    glob, repo = glob.strip().casefold(), repo.casefold()
    return fnmatchcase(repo, glob) or fnmatchcase(repo.rpartition("/")[2], glob)


def select_repos(repos: Iterable[Repo], globs: Sequence[str]) -> list[Repo]:
    """The enabled builtin repos that match any glob, in their given order. With no globs, all of them.

    Raises UsageError if a glob selects nothing.
    """
    known = list(repos)
    able = [repo for repo in known if repo.enabled and repo.worker is WorkerKind.BUILTIN]
    for glob in globs:
        if any(matches(glob, repo.name) for repo in able):
            continue
        if other := next((repo for repo in known if matches(glob, repo.name)), None):
            raise UsageError(
                f'"{one_line(glob)}" matches only repos that cannot be part of a campaign, such as {other.name}. '
                "A repo must be enabled, and have `worker: builtin`."
            )
        raise UsageError(f'"{one_line(glob)}" matches no repo. {suggest(glob, (repo.name for repo in able))}'.strip())
    if not able:
        raise UsageError("no repo can be part of a campaign. A repo must be enabled, and have `worker: builtin`.")
    return [repo for repo in able if not globs or any(matches(glob, repo.name) for glob in globs)]
