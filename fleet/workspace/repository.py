"""Local git commands on one repository."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet.sandbox.base import NO_SANDBOX, Runner
from fleet.workspace.gitcall import FETCH, SKIP_VANISHED_REFS, GitError, git, split

_FALLBACK_IDENTITY = {"name": "autospec-fleet", "email": "autospec-fleet@localhost"}


class Repository:
    def __init__(
        self,
        path: Path,
        env: Mapping[str, str] | None = None,
        *,
        git_dir: Path | None = None,
        runner: Runner = NO_SANDBOX.run,
        scratch: Path | None = None,
    ) -> None:
        """Address the repository whose files are at `path`. Its commands get only `env`, or with None all of ours."""
        self.path = path
        self.git_dir = git_dir or path / ".git"
        self.env = env
        self.runner = runner
        self.scratch = scratch or self.git_dir
        """A folder for temporary files that its commands can read."""

    def inner(self, path: Path) -> "Repository":
        """A repository inside this one, whose commands are run in the same way."""
        return Repository(path, self.env, runner=self.runner, scratch=self.scratch)

    def git(
        self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, to: Path | None = None
    ) -> str:
        # Named outright: had an agent deleted `.git`, git would search upwards and find some other repository.
        place = {"GIT_DIR": str(self.git_dir.absolute()), "GIT_WORK_TREE": str(self.path.absolute())}
        env = {**place, **(env or {})}
        return git(self.path, *arguments, stdin=stdin, env=env, inherited=self.env, to=to, runner=self.runner)

    def ask(self, *arguments: str) -> str | None:
        """Run git and return its output, or None if it answers "no" with its exit code."""
        try:
            return self.git(*arguments)
        except GitError:
            return None

    def fetch(self, source: str, refspec: str, *options: str) -> None:
        """Fetch one ref, whatever other runs are doing to the rest. The `options` are git's own, such as `-c`."""
        self.git(*options, *FETCH, source, refspec, env=SKIP_VANISHED_REFS)

    def resolve(self, name: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def commit(self, tree: str, parents: Iterable[str], message: str, env: Mapping[str, str] | None = None) -> str:
        """Make an unsigned commit, whatever the config says, and return its id."""
        flags = [flag for parent in parents for flag in ("-p", parent)]
        return self.git(
            "commit-tree", "--no-gpg-sign", tree, *flags, stdin=message, env=self.identity() if env is None else env
        )

    def settings(self) -> dict[str, tuple[str, str]]:
        """The git config in force here: for each key, the scope that sets it and its value."""
        fields = split(self.git("config", "--list", "--show-scope", "-z"))
        entries = ((scope, *entry.partition("\n")) for scope, entry in zip(fields[::2], fields[1::2], strict=True))
        return {key: (scope, value) for scope, key, _, value in entries}

    def identity(self) -> dict[str, str]:
        """The variables that let a commit be made where git has no name or address configured."""
        return missing_identity(self.settings())


def missing_identity(settings: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    return {
        (name := f"GIT_{role}_{key.upper()}"): os.environ.get(name) or fallback
        for key, fallback in _FALLBACK_IDENTITY.items()
        for role in ("AUTHOR", "COMMITTER")
        if not settings.get(f"user.{key}", ("", ""))[1]
    }
