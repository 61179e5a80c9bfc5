"""Signing and signing off. The supervisor does both just before a push, so that no run needs a key."""

import re
from collections.abc import Callable, Iterable

from fleet.workspace.gitcall import GitError
from fleet.workspace.repository import Repository

_AUTHOR = re.compile(r"(?m)^author (.*?) ?<(.*)> (\d+ [+-]\d+)$")
_ENCODING = re.compile(r"(?m)^encoding (.+)$")


class Signer:
    """Makes commits as the remote wants them: signed if git's `commit.gpgsign` says so, and signed off if asked."""

    def __init__(self, repository: Repository, *, sign_off: bool) -> None:
        self._repository = repository
        self._signs = repository.git("config", "--type=bool", "--default=false", "--get", "commit.gpgsign") == "true"
        self._signs_off = sign_off

    @property
    def has_work(self) -> bool:
        return self._signs or self._signs_off

    def rewrite(self, base: str, commit: str, published: Iterable[str], reword: Callable[[str], str] = str) -> str:
        """Make each commit after `base` again, with its tree, its author and its reworded message. Returns the new tip.

        What the `published` tips reach is someone else's, merged in by the agent, and stays as it is.
        """
        remade: dict[str, str] = {}
        listing = ("rev-list", "--reverse", "--topo-order", "--parents", "--ignore-missing", "--stdin")
        history = self._repository.git(*listing, f"{base}..{commit}", stdin="".join(f"^{tip}\n" for tip in published))
        for old, *parents in map(str.split, history.splitlines()):
            headers, _, message = self._repository.git("cat-file", "commit", old).partition("\n\n")
            new_parents, new_message = [remade.get(parent, parent) for parent in parents], reword(message)
            if self.has_work or (new_parents, new_message) != (parents, message):
                remade[old] = self.commit(f"{old}^{{tree}}", new_parents, new_message, headers)
        return remade.get(commit, commit)

    def commit(self, tree: str, parents: list[str], message: str, headers: str = "") -> str:
        """Make one commit. It keeps the author and the encoding that an earlier commit's `headers` name."""
        repository, env = self._repository, self._repository.identity()
        if (author := _AUTHOR.search(headers)) and author[1]:
            env |= {"GIT_AUTHOR_NAME": author[1], "GIT_AUTHOR_EMAIL": author[2], "GIT_AUTHOR_DATE": f"@{author[3]}"}
        if self._signs_off:
            person = repository.git("var", "GIT_COMMITTER_IDENT", env=env).rpartition("> ")[0]
            options = ("--no-divider", "--if-exists=addIfDifferent", "--if-missing=add", "--where=end")
            trailer = f"--trailer=Signed-off-by: {person}>"
            message = repository.git("interpret-trailers", *options, trailer, stdin=f"{message}\n")
        encoding = ("-c", f"i18n.commitEncoding={found[1]}") if (found := _ENCODING.search(headers)) else ()
        flags = ["--gpg-sign" if self._signs else "--no-gpg-sign", *(f for parent in parents for f in ("-p", parent))]
        try:
            return repository.git(*encoding, "commit-tree", *flags, tree, stdin=f"{message}\n", env=env)
        except GitError as error:
            if not self._signs or error.is_disk_full:
                raise
            problem = f"commit.gpgsign is set, but git cannot sign unattended: {error}"
            raise GitError(problem, repository.path) from error
