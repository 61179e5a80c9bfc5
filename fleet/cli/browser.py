"""What `gui` and `dashboard` share: their flags, and showing a site to the user."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fleet.cli.output import say, warn

if TYPE_CHECKING:
    from fleet.gui.server import WebServer

F = TypeVar("F", bound=Callable[..., Any])


def browser_options(command: F) -> F:
    for flag, text in (
        ("--once", "Check that the page's data can be fetched, then exit: 0 if it can, 1 if not."),
        ("--print-url", "Print the address as the first line of stdout."),
        ("--no-browser", "Do not open a browser."),
    ):
        command = click.option(flag, is_flag=True, help=text)(command)
    return command


def announce_url(url: str, name: str, *, print_url: bool, open_browser: bool) -> None:
    if print_url:
        say(url)
    else:
        click.echo(f"{name}: serving at {url}", err=True)
    if open_browser:
        threading.Thread(target=_open, args=(url,), daemon=True).start()  # A text browser never returns.


def smoke_test(site: "WebServer", name: str, paths: Sequence[str]) -> int:
    codes = [site.status_of(path) for path in paths]
    say(*(f"{name}: smoke {path} -> {code}" for path, code in zip(paths, codes, strict=True)))
    return int(set(codes) != {200})


def _open(url: str) -> None:
    import webbrowser

    if not webbrowser.open(url):
        warn("No browser could be opened. Open the address yourself.")
