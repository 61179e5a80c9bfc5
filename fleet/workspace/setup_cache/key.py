"""What the result of `setup` is known to depend on before it has run."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from fleet.model.settings import Repo
from fleet.workspace.gitcall import SUBMODULE, split
from fleet.workspace.repository import Repository
from fleet.workspace.screening.protected import path_matcher

Tree = Mapping[str, str]
"""The mode, type and object id of each tracked file, by its path."""

_FORMAT = 1
_GIT_FILES = (".gitmodules", ".gitattributes")
_README = "/README*"
_INTERPRETERS = ("python", "python3", "node", "ruby", "php", "perl", "java", "go", "rustc", "cc")


def read_tree(repository: Repository) -> Tree:
    entries = (entry.partition("\t") for entry in split(repository.git("ls-tree", "-r", "-z", "HEAD")))
    return {path: version for version, _, path in entries}


def matching(tree: Tree, globs: Sequence[str]) -> list[str]:
    matches = path_matcher(globs)
    return [path for path, version in tree.items() if matches(path, version.partition(" ")[0])]


def unmatched_globs(tree: Tree, globs: Sequence[str]) -> list[str]:
    return [glob for glob in globs if not glob.startswith("!") and not matching(tree, [glob])]


def key_files(repo: Repo, tree: Tree) -> Tree:
    """The part of the tree that is in the key. A script that the command names is, whether or not it is listed."""
    files = {*matching(tree, repo.setup_inputs), *map(os.path.normpath, _words(repo)), *_GIT_FILES}
    return {path: version for path, version in tree.items() if path in files or version.startswith(SUBMODULE)}


def possible_sources(repo: Repo, tree: Tree) -> set[str]:
    """The files outside the key that count if `setup` reads them: all but those that `setup_inputs` excludes."""
    # Installing a Python project always reads its README, only to quote it in the package's metadata.
    # It fails if the file is gone, so the name is in the key.
    quoted = [f"!{_README}"] if "pyproject.toml" in tree or "setup.py" in tree else []
    return set(matching(tree, ["*", *quoted, *repo.setup_inputs])) - key_files(repo, tree).keys()


def cache_key(repo: Repo, env: Mapping[str, str], clone: Path, tree: Tree, *, sees_reads: bool) -> str:
    """A hash of all that must be equal for two fresh clones to share a `setup`.

    Where the disk does not show which files `setup` reads, it is taken to read them all.
    """
    programs = sorted(word for word in {*_words(repo), *_INTERPRETERS} if word.startswith("/") or "/" not in word)
    found = (shutil.which(program, path=env.get("PATH")) for program in programs)
    run_id = clone.parent.name
    return digest(
        (
            (_FORMAT, repo.setup, repo.setup_inputs, repo.sandbox),
            sorted(item for item in env.items() if not item[0].startswith("FLEET_") or item in repo.env),
            key_files(repo, tree),
            None if sees_reads else [(path, tree[path]) for path in sorted(possible_sources(repo, tree))],
            matching(tree, [_README]),
            [file_version(path) for path in found if path],
            [str(path).replace(run_id, "") for path in (clone.absolute(), clone.resolve())],
            (len(run_id), (clone / ".git" / "config").read_bytes().replace(run_id.encode(), b"")),
        )
    )


def _words(repo: Repo) -> list[str]:
    return re.findall(r"[\w@+./-]+", " ".join(repo.setup or ()))


def file_version(path: str) -> str:
    """A string that changes when an installed file is upgraded or removed."""
    try:
        status = Path(path).stat()
    except OSError:
        return "absent"
    return f"{os.path.realpath(path)}:{status.st_size}:{status.st_mtime_ns}"


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
