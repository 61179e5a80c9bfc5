import os
import sys

import pytest

from fleet.workspace.gitcall import GitError
from fleet.workspace.screening.protected import protected_changes
from tests.support.history import History


@pytest.fixture
def repo(tmp_path):
    return History(tmp_path)


def protected(repo, base, *globs):
    return protected_changes(repo.path, base, "HEAD", globs)


def test_every_kind_of_touch_counts_even_if_a_later_commit_undoes_it(repo):
    base = repo.commit({name: name for name in ("ci/edited", "ci/deleted", "ci/left", "ci/mode", "ci/same", "came")})
    (repo.path / "ci/mode").chmod(0o755)
    repo.commit({"ci/edited": "new", "ci/deleted": None, "ci/undone": "new", "other": "new"})
    repo.commit({"ci/left": None, "left": "ci/left", "came": None, "ci/came": "came", "ci/undone": None})
    assert protected(repo, base, "ci/") == ["ci/came", "ci/deleted", "ci/edited", "ci/left", "ci/mode", "ci/undone"]


@pytest.mark.parametrize(
    ("globs", "found"),
    [
        (["ci"], ["ci/a.yml", "ci/b.md", "src/ci/c.yml"]),
        (["./ci/"], ["ci/a.yml", "ci/b.md"]),
        (["*.yml"], ["ci/a.yml", "src/ci/c.yml"]),
        (["ci/**", "!./ci/b.md"], ["ci/a.yml"]),
    ],
)
def test_globs_are_read_as_in_a_gitignore(repo, globs, found):
    base = repo.commit()
    repo.commit(dict.fromkeys(["ci/a.yml", "ci/b.md", "src/ci/c.yml"], ""))
    assert protected(repo, base, *globs) == found


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses names that are not UTF-8.")
def test_odd_names_are_matched(repo):
    base = repo.commit()
    names = ["a\nb/c.yml", os.fsdecode(b"\xff.yml")]
    repo.commit(dict.fromkeys(names, ""))
    assert protected(repo, base, "*.yml") == names


def test_merging_the_base_counts_only_what_the_merge_itself_changes(repo):
    repo.commit({"ci/a": "old"})
    repo.git("branch", "work")
    base = repo.commit({"ci/a": "new"})
    repo.git("checkout", "-q", "work")
    repo.commit({"code": ""})
    repo.git("merge", "-q", "--no-commit", "main")
    repo.commit({"ci/slipped": ""})
    repo.commit({"ci/slipped": None})
    assert protected(repo, base, "ci/") == ["ci/slipped"]


def test_merge_that_drops_the_bases_edit_counts(repo):
    repo.commit({"ci/a": "old"})
    repo.git("branch", "work")
    base = repo.commit({"ci/a": "new"})
    repo.git("checkout", "-q", "work")
    repo.commit({"code": ""})
    repo.git("merge", "-q", "--strategy=ours", "-m", "Merge", "main")
    assert protected(repo, base, "ci/") == ["ci/a"]


def test_submodule_counts_as_a_folder_even_if_git_is_told_to_ignore_it(repo):
    base = repo.commit({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\nignore = all\n'})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    repo.git("commit", "-qm", "Add a submodule")
    assert protected(repo, base, "lib/") == ["lib"]


def test_git_is_asked_only_if_there_are_globs_and_its_failure_is_raised(tmp_path):
    assert protected_changes(tmp_path / "missing", "a", "b", ()) == []
    with pytest.raises(GitError):
        protected_changes(tmp_path / "missing", "a", "b", ["ci/"])
