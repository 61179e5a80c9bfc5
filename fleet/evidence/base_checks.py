"""What `verify` gave on a repo's base commits, so that each is checked once."""

from contextlib import suppress
from dataclasses import replace

from fleet.evidence.results import Checked
from fleet.model.folders import StateFolder
from fleet.model.frozen import frozen
from fleet.model.holds import fingerprint
from fleet.model.settings import Repo
from fleet.process.files import read_record, write_record


@frozen
class _Record:
    settings: str
    """A fingerprint of the commands that gave the result, and of their environment."""
    checked: Checked


def recall(state: StateFolder, repo: Repo, commit: str) -> Checked | None:
    record = read_record(state.base_checks(repo.name) / f"{commit}.json", _Record)
    if record and record.settings == _settings(repo):
        return replace(record.checked, check=replace(record.checked.check, is_cached=True))
    return None


def remember(state: StateFolder, repo: Repo, checked: Checked) -> None:
    """Cache a check of a base commit. One that did not run to its end says nothing of the commit, and is not kept."""
    if checked.check.exit_code is not None:
        folder = state.base_checks(repo.name)
        with suppress(OSError):  # `retry` may delete the folder at any moment.
            folder.mkdir(parents=True, exist_ok=True)
            write_record(folder / f"{checked.check.commit}.json", _Record(_settings(repo), checked), durable=False)


def _settings(repo: Repo) -> str:
    sandbox = (repo.sandbox,) if repo.sandbox else ()
    return fingerprint((repo.setup, repo.verify, repo.env, repo.pass_env, repo.test_reports, *sandbox))
