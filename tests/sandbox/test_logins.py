"""A login file that is shared with sandboxes, through what its harness and an agent may do to it."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from fleet.model.logins import LoginSharing
from fleet.sandbox.logins import LOGIN_FOLDER, LoginFile


@pytest.fixture
def place(tmp_path):
    (tmp_path / "config").mkdir()
    (place := tmp_path / "config/auth.json").write_text("first")
    return place


def share(place):
    login = LoginFile(place)
    return login, login.share(LoginSharing())


def rename_over(path, text):
    path.with_name("draft").write_text(text)
    path.with_name("draft").replace(path)


def test_login_is_moved_and_not_copied(place):
    inode = place.stat().st_ino

    _, stored = share(place)

    assert place.resolve() == stored == place.parent / LOGIN_FOLDER / place.name == share(place)[1]
    assert (stored.stat().st_ino, stored.stat().st_nlink) == (inode, 1)
    assert stored.parent.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("steps", range(4))
def test_interrupted_move_loses_nothing(place, monkeypatch, steps):
    allowed = iter(range(steps))

    def interrupting(call):
        return lambda *arguments, **options: (next(allowed), call(*arguments, **options))

    with monkeypatch.context() as patch, suppress(StopIteration):
        for name in ("link", "replace", "symlink"):
            patch.setattr(os, name, interrupting(getattr(os, name)))
        share(place)

    assert (place.read_text(), place.is_symlink()) == ("first", False)
    assert share(place)[1].read_text() == "first"
    assert sorted(path.name for path in place.parent.iterdir()) == [place.name, LOGIN_FOLDER]


def test_refresh_that_replaces_the_link_reaches_a_live_run_even_if_the_run_wrote_later(place):
    login, stored = share(place)
    rename_over(place, "refreshed")
    rename_over(stored, "cleared after a failed refresh")

    login.maintain()

    assert (stored.read_text(), place.is_symlink()) == ("refreshed", True)


@pytest.mark.parametrize("is_live", [True, False])
def test_logout_ends_access(place, is_live):
    login, stored = share(place)
    place.unlink()

    assert (login.maintain() if is_live else share(place)[1]) is None
    assert (stored.exists(), LoginFile(place).read()) == (False, "")


def test_nothing_is_made_for_a_user_with_no_login(tmp_path):
    assert share(tmp_path / "auth.json")[1] is share(tmp_path / "absent/auth.json")[1] is None
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("kind", ["link", "pipe", "folder"])
def test_what_an_agent_leaves_in_place_of_the_login_is_not_followed(place, tmp_path, kind):
    (private := tmp_path / "private").write_text("private")
    _, stored = share(place)
    stored.unlink()
    {"link": lambda path: path.symlink_to(private), "pipe": os.mkfifo, "folder": Path.mkdir}[kind](stored)
    stored.with_name("auth.json.lock").symlink_to(private)

    assert (LoginFile(place).read(), share(place)[1]) == ("", None)
    assert (list(stored.parent.iterdir()), private.read_text()) == ([], "private")


def test_users_own_link_is_kept(place, tmp_path):
    (link := tmp_path / "auth.json").symlink_to(place)

    assert share(link)[1] == share(link)[1] == share(place)[1]
    assert (link.readlink(), link.read_text()) == (place, "first")


def test_file_that_is_written_in_place_stays_and_is_repaired_in_place(place):
    login, inode = LoginFile(place), place.stat().st_ino
    assert login.share(LoginSharing(is_written_in_place=True, repair=lambda before, now: f"{before} {now}")) == place
    place.write_text("second")

    login.maintain()

    assert (place.read_text(), place.lstat().st_ino) == ("first second", inode)


def test_each_account_behind_the_users_own_link_survives(place):
    place.unlink()
    for name in ("work", "personal", "work"):
        if not (account := place.with_name(f"{name}.json")).exists():
            account.write_text(name)
        place.unlink(missing_ok=True)
        place.symlink_to(account.name)
        _, stored = share(place)
        assert [path.read_text() for path in stored.parent.iterdir()] == [name]
    assert place.with_name("personal.json").read_text() == "personal"


@pytest.mark.parametrize("logs_in_again", [True, False])
def test_a_login_that_the_user_sets_aside_survives(place, logs_in_again):
    share(place)
    aside = place.rename(place.with_name("auth.work.json"))
    if logs_in_again:
        place.write_text("second")
    _, stored = share(place)
    assert (aside.read_text(), stored and stored.read_text()) == ("first", "second" if logs_in_again else None)
