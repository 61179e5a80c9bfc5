"""`update`"""

import os
import sys
from pathlib import Path

import click
from click.core import ParameterSource

from fleet.cli.commands.skill import fail_on, install_all, say_change
from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.host import suite_installer as suite
from fleet.host.skill import copies
from fleet.model.config import Sources
from fleet.model.errors import FleetError, UsageError
from fleet.model.text import count

_NO_COPY = "Self-update: no installed copy of autospec-fleet found; run `autospec-fleet skill install` first."


@click.command()
@click.option("--suite", "with_suite", is_flag=True, help="Also reinstall the autospec suite, with its own installer.")
@click.option("--yes", is_flag=True, help="Run the suite's installer without asking.")
@click.option(
    "--installer-url",
    metavar="URL",
    default=suite.DEFAULT_URL,
    envvar=suite.URL_VARIABLE,
    show_default=True,
    show_envvar=True,
    help="Where the suite's installer is.",
)
@config_options
def update(sources: Sources, with_suite: bool, yes: bool, installer_url: str) -> None:
    """Update the installed /autospec-fleet skill, and show the diff."""
    if with_suite:
        _update_suite(installer_url, ask=not yes)
    elif click.get_current_context().get_parameter_source("installer_url") is ParameterSource.COMMANDLINE:
        raise UsageError("--installer-url is only for the suite's installer. Add --suite, or leave it out.")
    elif not _refresh():
        say(_NO_COPY)


def _refresh() -> list[Path]:
    paths = copies(os.environ)
    changes, problems = install_all(paths)
    for change in changes:
        say_change(change, "updated")
        say(*change.diff())
    fail_on(problems)
    return paths


def _update_suite(url: str, *, ask: bool) -> None:
    if ask and not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("--suite runs a downloaded script, and there is no terminal to ask on. Add --yes to agree.")
    bash = suite.find_bash()
    installer = suite.download(url)
    say(
        f"Installer: {installer.origin}",
        f"Size:      {count(len(installer.script), 'byte')}",
        f"SHA-256:   {installer.sha256}",
        f"Arguments: {' '.join(suite.ARGUMENTS)}",
    )
    if ask and not click.confirm("Run it, with all of your permissions?"):
        raise FleetError("The installer was not run, and nothing was changed.")
    before = _refresh()  # First, so that an edited copy is in a backup before the installer overwrites it.
    with suite.interruptions() as interrupted:
        try:
            code = suite.run(installer, bash, interrupted)
        finally:
            # Nothing is printed until every copy is back: the terminal may have gone.
            changes, problems = install_all(dict.fromkeys([*before, *copies(os.environ)]))
    for change in changes:
        if change.is_changed:
            say_change(change, "restored" if change.path in before else "replaced with the skill of autospec-fleet")
    if code != 0:
        ending = "was interrupted" if code is None else f"exited {code}" if code > 0 else f"died of signal {-code}"
        problems.append(
            f"{installer.origin}: the installer {ending}, so the suite may be half updated. "
            "See its output above, then run `autospec-fleet update --suite` again."
        )
    fail_on(problems)
    say("The autospec suite is reinstalled.")
    if not changes:
        say(_NO_COPY)
