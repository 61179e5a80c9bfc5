"""The lines that the autospec suite's shell fleet printed. Other scripts parse them, so their wording is fixed."""

import logging
import shlex

from fleet.harness.discovery import SUITE_SKILL
from fleet.model.config import Config
from fleet.model.settings import Profile, Repo
from fleet.model.sync import Synced, SyncState
from fleet.routing.prompt import suite_arguments

lines = logging.getLogger("suite")
"""The logger for these lines. It is silent except under `run --once`: info goes to stdout, warnings to stderr."""
lines.addHandler(logging.NullHandler())

_SKIPPED = {
    SyncState.DIRTY_CHECKOUT: ("dirty_checkout", "local changes present at {}; skipping update"),
    SyncState.DIVERGED: ("not_fast_forward", "update at {} would not fast-forward; skipping"),
}
_FAILED = {SyncState.CLONE_FAILED, SyncState.FETCH_FAILED, SyncState.PATH_OCCUPIED}


def plain_command(config: Config, repo: Repo, profile: Profile) -> str:
    return f"cd {shlex.quote(str(repo.checkout))} && /{SUITE_SKILL} {suite_arguments(profile, config.worker_id(repo))}"


def launched(config: Config, repo: Repo, profile: Profile, synced: Synced) -> None:
    # First, because those scripts go by the first line that names a repo.
    lines.info(f"fleet: launch {repo.name}: {plain_command(config, repo, profile)}")
    if synced.state in _SKIPPED:
        reason, words = _SKIPPED[synced.state]
        lines.info(f"fleet: {repo.name}: {words.format(repo.checkout)}")
        lines.warning(f"code_health:fleet_provision_update_skipped {_place(repo)} reason={reason}")


def already_live(repo: str) -> None:
    lines.info(f"fleet: {repo}: worker already live; skipping")


def not_synced(repo: Repo, synced: Synced) -> None:
    if not (repo.checkout / ".git").exists():
        lines.info(f"fleet: {repo.name}: checkout not found at {repo.checkout}; skipping launch")
    fallback = SyncState.FETCH_FAILED if repo.checkout.exists() else SyncState.CLONE_FAILED
    lines.warning(f"code_health:fleet_provision_{synced.state if synced.state in _FAILED else fallback} {_place(repo)}")


def spawn_failed(repo: Repo) -> None:
    lines.warning(f"code_health:fleet_worker_spawn_failed repo={repo.name}")


def _place(repo: Repo) -> str:
    return f"repo={repo.name} path={repo.checkout}"
