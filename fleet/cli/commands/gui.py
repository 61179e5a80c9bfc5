"""`gui`"""

import os
import shutil
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

import click

from fleet.cli.browser import announce_url, browser_options, smoke_test
from fleet.cli.options import config_options
from fleet.cli.output import say
from fleet.model.config import Sources
from fleet.model.errors import FleetError, UsageError
from fleet.model.units import parse_duration, show_duration

_NAME = "fleet-gui"
_IDLE_VARIABLE = "AUTOSPEC_GUI_IDLE_SECS"


@click.command()
@browser_options
@config_options
def gui(sources: Sources, no_browser: bool, print_url: bool, once: bool) -> None:
    """Choose repos and settings in a browser.

    It exits when you choose Close on the page, or after 15 minutes without use. AUTOSPEC_GUI_IDLE_SECS changes that.
    """
    if not shutil.which("gh"):
        remedy = "Install the GitHub CLI, or edit the fleet file by hand."
        raise FleetError(f"code_health:fleet_gui_missing_gh: `gh` lists your repos, and is not on PATH. {remedy}")
    idle_timeout = _idle_timeout()

    from fleet.gui.editor.routes import Event, routes
    from fleet.gui.guard import Guard
    from fleet.gui.listener import listen_anywhere
    from fleet.gui.server import WebServer

    events = SimpleQueue[Event]()
    site = WebServer(routes(sources, events.put), listen_anywhere(), Guard())
    with site.serving(), suppress(KeyboardInterrupt):
        announce_url(site.url, _NAME, print_url=print_url, open_browser=not (no_browser or once))
        if once:
            raise SystemExit(smoke_test(site, _NAME, ("/api/repos", "/api/config")))
        while (time_left := idle_timeout - site.idle_for) > 0:
            try:
                event = events.get(timeout=min(time_left, 60))
            except Empty:
                continue
            match event:
                case Event.SAVED_BY_PAGE:
                    say(f"{_NAME}: saved {sources.fleet_file}. To finish, choose Close on the page or press Ctrl+C.")
                case Event.SAVED_BY_SCRIPT:
                    say(f"{_NAME}: saved {sources.fleet_file}.")
                    time.sleep(1)  # It may read back what it saved.
                    return
                case Event.CLOSED:
                    return
        say(f"{_NAME}: idle_timeout: nobody has used the editor for {show_duration(idle_timeout)}.")


def _idle_timeout() -> float:
    text = os.environ.get(_IDLE_VARIABLE) or "900"
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f'{_IDLE_VARIABLE}: "{text}" {error}') from None
