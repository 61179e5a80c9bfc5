"""`dashboard`"""

import threading
from contextlib import suppress

import click

from fleet.cli.browser import announce_url, browser_options, smoke_test
from fleet.cli.options import config_options
from fleet.model.config import Sources
from fleet.reporting.view import open_view

_NAME = "fleet-dashboard"


@click.command()
@browser_options
@config_options
def dashboard(sources: Sources, no_browser: bool, print_url: bool, once: bool) -> None:
    """Watch the fleet in a browser, until Ctrl-C. It needs no supervisor."""
    with open_view(sources):  # A folder with no fleet is better reported here than in the browser.
        pass

    from fleet.gui.dashboard.routes import SMOKE_PATHS, routes
    from fleet.gui.guard import Guard
    from fleet.gui.listener import listen_anywhere
    from fleet.gui.server import WebServer

    site = WebServer(routes(sources), listen_anywhere(), Guard())
    with site.serving(), suppress(KeyboardInterrupt):
        announce_url(site.url, _NAME, print_url=print_url, open_browser=not (no_browser or once))
        if once:
            raise SystemExit(smoke_test(site, _NAME, SMOKE_PATHS))
        threading.Event().wait()
