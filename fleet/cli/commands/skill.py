"""`skill install` and `skill uninstall`"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import click

from fleet.cli.options import config_options
from fleet.cli.output import say, warn
from fleet.host import skill as host
from fleet.model.config import Sources
from fleet.model.errors import FleetError, explain
from fleet.model.settings import AGENT_HARNESSES, HarnessKind

_harness_option = click.option(
    "--harness",
    type=click.Choice([*map(str, AGENT_HARNESSES), "all"], case_sensitive=False),
    default="all",
    show_default=True,
    help="The agent program whose copy of the skill is meant.",
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")


@click.group()
def skill() -> None:
    """Manage the /autospec-fleet skill. It lets Claude Code, Codex and OpenCode operate the fleet."""


@skill.command()
@_harness_option
@_dry_run_option
@config_options
def install(sources: Sources, harness: str, dry_run: bool) -> None:
    """Install the skill for each agent program. A different file in its place is kept as a backup."""
    changes, problems = install_all((host.install_path(kind, os.environ) for kind in _chosen(harness)), dry_run=dry_run)
    for change in changes:
        say_change(change, "would be installed" if dry_run else "installed", dry_run=dry_run)
    if not shutil.which("autospec-fleet"):
        warn("The skill calls `autospec-fleet`, which is not on PATH. Add its folder before you start a harness.")
    fail_on(problems)


@skill.command()
@_harness_option
@_dry_run_option
@config_options
def uninstall(sources: Sources, harness: str, dry_run: bool) -> None:
    """Remove the skill, and restore the files that it replaced."""
    paths, problems = host.copies(os.environ, _chosen(harness)), []
    if not paths:
        say("The skill is not installed.")
    for path in paths:
        try:
            removed = host.uninstall(path, dry_run=dry_run)
        except OSError as error:
            problems.append(_problem(path, "remove", error))
            continue
        if removed is None:
            say(f"{path}: left alone, because it was edited or `skill install` did not write it.")
            continue
        say(f"{path}: {'would be removed' if dry_run else 'removed'}.")
        if removed.restored_from:
            say(f"  The file that it replaced {'would be' if dry_run else 'is'} restored from {removed.restored_from}")
        say(*(f"  An older backup stays at {backup}" for backup in removed.older_backups))
    fail_on(problems)


def install_all(paths: Iterable[Path], *, dry_run: bool = False) -> tuple[list[host.Installed], list[str]]:
    """Install at each path, and return the changes and the problems. One bad folder does not stop the others."""
    changes, problems = [], []
    for path in paths:
        try:
            changes.append(host.install(path, dry_run=dry_run))
        except OSError as error:
            problems.append(_problem(path, "write", error))
    return changes, problems


def say_change(change: host.Installed, done: str, *, dry_run: bool = False) -> None:
    say(f"{change.path}: {done if change.is_changed else 'up to date'}.")
    if change.backup:
        say(f"  The file that was there {'would be' if dry_run else 'is'} kept as {change.backup}")


def fail_on(problems: list[str]) -> None:
    if problems:
        raise FleetError("\n".join(problems))


def _chosen(harness: str) -> tuple[HarnessKind, ...]:
    return AGENT_HARNESSES if harness == "all" else (HarnessKind(harness),)


def _problem(path: Path, verb: str, error: OSError) -> str:
    return f"{path}: cannot {verb} the skill ({explain(error)}). Make that a folder you can write to, and try again."
