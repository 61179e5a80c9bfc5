import hashlib
import subprocess
import tracemalloc

import pytest

from fleet.workspace.gitcall import GitError
from fleet.workspace.screening.leaks import MOST_FINDINGS, MOST_SUSPECTS, find_secrets
from tests.support.history import History

KEY = "sk-or-" + "v1-" + "0a1b2c3d" * 8
OTHER_KEY = KEY[:-1] + "e"
HOLDS_KEY = "holds an OpenRouter API key"


@pytest.fixture
def repo(tmp_path):
    return History(tmp_path)


def leaks(repo, base, known=()):
    return find_secrets(repo.path, base, "HEAD", known)


def private_key(letter):
    return f"-----BEGIN {'RSA PRIVATE'} KEY-----\n{'A' * 64}\n{letter * 64}\n-----END RSA PRIVATE KEY-----\n"


def many_keys(number):
    return "".join(f"{KEY}{index:08}\n" for index in range(number))


def test_secret_files_and_keys_are_named_but_never_shown(repo):
    base = repo.commit()
    repo.commit({"config/.env": "A=1", ".env.example": "A=", "src/client.py": f'key = "{KEY}"', "new\nline": KEY})
    assert leaks(repo, base) == [
        "config/.env is a file that usually holds secrets",
        f"new line {HOLDS_KEY}",
        f"src/client.py {HOLDS_KEY}",
    ]


def test_key_in_a_files_name_is_found_and_hidden(repo):
    base = repo.commit()
    repo.commit({f"cache/{KEY}.json": "{}"})
    assert leaks(repo, base) == [f"cache/[redacted].json {HOLDS_KEY}"]


def test_later_commit_that_deletes_a_secret_hides_nothing(repo):
    base = repo.commit()
    repo.commit({".netrc": "machine a", "notes": KEY})
    repo.commit({".netrc": None, "notes": "gone"})
    assert leaks(repo, base) == [".netrc is a file that usually holds secrets", f"notes {HOLDS_KEY}"]


def test_commit_message_is_read(repo):
    base = repo.commit()
    commit = repo.commit(message=f"Use {KEY}")
    assert leaks(repo, base) == [f"the message of commit {commit[:12]} {HOLDS_KEY}"]


def test_secret_that_a_merge_or_an_unrelated_root_brings_is_found(repo):
    base = repo.commit()
    repo.git("checkout", "-q", "--orphan", "side")
    repo.commit({"rooted": KEY})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-commit", "--allow-unrelated-histories", "side")
    repo.commit({"merged": OTHER_KEY})
    assert leaks(repo, base) == [f"merged {HOLDS_KEY}", f"rooted {HOLDS_KEY}"]


def test_binary_and_utf16_files_are_read(repo):
    base = repo.commit()
    repo.commit({"a.db": b"\0\xff\xfeI" + KEY.encode() + b"\x80", "b.ps1": f"$k = '{KEY}'".encode("utf-16")})
    assert leaks(repo, base) == [f"a.db {HOLDS_KEY}", f"b.ps1 {HOLDS_KEY}"]


def test_known_value_is_found_unless_it_is_short(repo):
    base = repo.commit()
    repo.commit({"a": "an-opaque-model-key", "b": "short"})
    assert leaks(repo, base, ["an-opaque-model-key", "short", ""]) == ["a holds one of the fleet's own credentials"]


@pytest.mark.parametrize(("letter", "found"), [("B", []), ("C", ["new.pem holds a private key"])])
def test_key_that_the_base_has_excuses_only_itself(repo, letter, found):
    base = repo.commit({"dummy.py": f"KEY = {private_key('B')!r}"})
    repo.commit({"new.pem": private_key(letter)})
    assert leaks(repo, base) == found


def test_secret_file_that_the_base_tracks_may_be_edited_or_moved_but_not_gain_a_key(repo):
    base = repo.commit({".env": f"A={KEY}", "old/.netrc": "machine a"})
    repo.commit({".env": f"A={KEY}\nB=2", "old/.netrc": None, "new/.netrc": "machine a"})
    assert leaks(repo, base) == []
    repo.commit({".env": f"A={OTHER_KEY}"})
    assert leaks(repo, base) == [f".env {HOLDS_KEY}"]


def test_links_and_submodules_are_not_secret_files(repo):
    base = repo.commit()
    (repo.path / ".env").symlink_to("../shared")
    repo.commit()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/.env")
    repo.git("commit", "-qm", "Add a submodule")
    assert leaks(repo, base) == []


def test_file_in_lfs_is_read_if_the_checkout_has_it(repo):
    base = repo.commit()
    name = hashlib.sha256(KEY.encode()).hexdigest()
    repo.commit({"data.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {len(KEY)}\n"})
    assert leaks(repo, base) == []
    folder = repo.path / ".git/lfs/objects" / name[:2] / name[2:4]
    folder.mkdir(parents=True)
    (folder / name).write_text(KEY)
    assert leaks(repo, base) == [f"data.bin {HOLDS_KEY}"]


def test_config_attributes_and_replaced_objects_do_not_change_the_answer(repo):
    base = repo.commit({".gitattributes": "* -diff\n*.py diff=blank\n", "clean": "clean"})
    repo.commit({"a.py": KEY})
    repo.git("replace", repo.git("rev-parse", "HEAD:a.py"), repo.git("rev-parse", "HEAD:clean"))
    for setting in ("diff.blank.textconv=true", "color.ui=always", "diff.orderFile=none", "core.useReplaceRefs=true"):
        repo.git("config", *setting.split("="))
    assert leaks(repo, base) == [f"a.py {HOLDS_KEY}"]


@pytest.mark.parametrize("lost", ["HEAD", "HEAD^{tree}", "HEAD:a"])
@pytest.mark.parametrize("damage", ["deleted", "cut short"])
def test_scan_that_fails_never_looks_clean(repo, lost, damage):
    base = repo.commit()
    commit = repo.commit({"a": "".join(map(str, range(5000)))})
    name = repo.git("rev-parse", lost)
    path = repo.path / ".git/objects" / name[:2] / name[2:]
    data = path.read_bytes()
    path.unlink()
    if damage == "cut short":
        path.write_bytes(data[: len(data) // 2])
    with pytest.raises(GitError):
        find_secrets(repo.path, base, commit, ())


def test_clean_change_costs_three_git_calls_even_if_its_listing_fills_the_pipes(repo, monkeypatch):
    base = repo.commit()
    repo.commit({f"file-{index}": "the same text\n" * 10 for index in range(3000)})
    calls, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **options: calls.append(argv) or popen(argv, **options))
    assert (leaks(repo, base), len(calls)) == ([], 3)


def test_findings_are_capped(repo):
    base = repo.commit()
    repo.commit({f"file-{index}": KEY for index in range(MOST_FINDINGS + 5)})
    assert len(leaks(repo, base)) == MOST_FINDINGS


def test_new_key_cannot_hide_behind_more_old_ones_than_are_remembered(repo):
    base = repo.commit({"keys": many_keys(MOST_SUSPECTS)})
    repo.commit({"keys": many_keys(MOST_SUSPECTS) + OTHER_KEY})
    assert leaks(repo, base) == [f"keys takes the change past {MOST_SUSPECTS} possible secrets, too many to check"]


@pytest.mark.parametrize("content", [lambda: "." * 12_000_000 + KEY, lambda: many_keys(150_000)], ids=["line", "keys"])
def test_memory_does_not_follow_the_size_of_a_file(repo, content):
    base = repo.commit()
    repo.commit({"large": content()})
    tracemalloc.start()
    try:
        assert leaks(repo, base) == [f"large {HOLDS_KEY}"]
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()
