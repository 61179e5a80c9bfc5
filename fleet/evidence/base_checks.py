"""What `verify` gave on a repo's base commits, so that each is checked once."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from fleet.evidence.results import Checked
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.holds import fingerprint
from fleet.model.settings import OnRedBase, Repo
from fleet.process.files import read_record, write_record


@frozen
class _Record:
    settings: str
    """A fingerprint of the commands that gave the result, and of their environment."""
    checked: Checked


def recall(state: StateFolder, repo: Repo, commit: str) -> Checked | None:
    record = read_record(_path(state, repo, commit), _Record)
    if record and record.settings == _settings(repo):
        return replace(record.checked, check=replace(record.checked.check, is_cached=True))
    return None


def remember(state: StateFolder, repo: Repo, checked: Checked) -> None:
    """Cache a check of a base commit. One that did not run to its end says nothing of the commit, and is not kept."""
    if checked.check.exit_code is not None:
        path = _path(state, repo, checked.check.commit)
        with suppress(OSError):  # `retry` may delete the folder at any moment.
            path.parent.mkdir(parents=True, exist_ok=True)
            write_record(path, _Record(_settings(repo), checked), durable=False)


def blocks(repo: Repo, base: Checked) -> bool:
    """Whether the base fails in such a way that only a change which fixes it can be published."""
    return base.failed and not (base.fails_only_by_name and repo.on_red_base is OnRedBase.PUBLISH)


def is_known_to_block(state: StateFolder, repo: Repo, commit: str) -> bool:
    """Whether a remembered check `blocks`. Every tick asks, so a record, which may be large, is read only once."""
    with suppress(OSError):
        return _record_blocks(state, repo, commit, _path(state, repo, commit).stat().st_mtime_ns)
    return False


def lock_path(state: StateFolder, repo: Repo, commit: str) -> Path:
    """The lock that a run holds while it checks the commit."""
    return state.base_locks / state.base_checks(repo.name).name / commit


@lru_cache(maxsize=256)
def _record_blocks(state: StateFolder, repo: Repo, commit: str, _modified: int) -> bool:
    known = recall(state, repo, commit)
    return known is not None and blocks(repo, known)


def _path(state: StateFolder, repo: Repo, commit: str) -> Path:
    return state.base_checks(repo.name) / f"{commit}.json"


def _settings(repo: Repo) -> str:
    sandbox = (repo.sandbox,) if repo.sandbox else ()
    return fingerprint((repo.setup, repo.verify, repo.env, repo.pass_env, repo.test_reports, *sandbox))
