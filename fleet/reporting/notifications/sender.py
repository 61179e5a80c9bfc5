"""The process that talks to Apprise: a `Notification` on stdin, a `SendResult` on stdout.

Being a process, it can be left behind by `run --once`, be cut off at any point, and take Apprise's memory with it.
Nothing that Apprise logs or raises is passed on, since it may quote a URL.
"""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fleet.model import codec
from fleet.model.errors import FleetError
from fleet.model.frozen import frozen
from fleet.model.proxies import check_proxy_variables
from fleet.model.secrets import Redactor
from fleet.model.text import one_line
from fleet.store.store import Store

LONGEST_BODY = 1800
"""The longest body that most chat services take whole. By default Apprise leaves a longer one for them to refuse."""

_MENTION = re.compile(r"@(?=\w)|<(?=[!@#])")


@frozen
class Notification:
    title: str
    lines: tuple[str, ...]
    is_warning: bool = True
    database: Path | None = None
    url: str | None = None
    """The URL of the shared database, if there is one. It takes the place of `database`."""
    batch: str = ""
    """The batch of alerts in that database for which the result is recorded."""
    time_limit: float = 45.0


@frozen
class SendResult:
    delivered: int = 0
    """How many services took the notification."""
    error: str | None = None


def obstacle(variable: str, urls: str) -> str | None:
    """Why nothing can be sent from this process, if that is so."""
    if not urls.strip():
        return f"{variable}, which notify_env names, is not set. Put Apprise URLs in it, for cron or the service too."
    if not find_spec("apprise"):
        return "Apprise is not installed. Install autospec-fleet again with its extra, as `autospec-fleet[notify]`."
    return None


def dispatch(urls: str, notification: Notification, *, stdout: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
    """Start the sender process and return at once. It shares no stream with us, or cron would wait for it."""
    redactor = Redactor(urls.replace(",", " ").split())
    title, *lines = (_without_mentions(redactor.text(line)) for line in (notification.title, *notification.lines))
    notification = replace(notification, title=title, lines=_truncated(lines))
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stdin, os.fdopen(writing, "w") as pipe:
        sender = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        pipe.write(f"{codec.dumps(notification)}\n{urls}")  # It is short enough for the pipe to hold.
    return sender


def send(urls: str, notification: Notification) -> SendResult:
    """Send a notification and wait for the result, for its time limit at most."""
    output, _ = dispatch(urls, notification, stdout=subprocess.PIPE).communicate()
    try:
        return codec.loads(SendResult, output)
    except ValueError:
        return SendResult(
            error="Apprise could not be run. Try `python -c 'import apprise'` where the fleet is installed."
        )


def _without_mentions(line: str) -> str:
    """The line with its mentions disabled, so that an issue's title cannot notify a whole channel."""
    return _MENTION.sub("\\g<0>\N{WORD JOINER}", one_line(line))


def _truncated(lines: Iterable[str]) -> tuple[str, ...]:
    kept: list[str] = []
    room = LONGEST_BODY
    for line in lines:
        line = line if len(line) <= 600 else f"{line[:400]} ... {line[-195:]}"  # The remedy comes last.
        if (room := room - len(line) - 1) < 0:
            return (*kept, "There is more: see `autospec-fleet report`.")
        kept.append(line)
    return tuple(kept)


def _deliver(urls: str, notification: Notification) -> SendResult:
    import apprise

    deadline = time.monotonic() + notification.time_limit
    services = apprise.Apprise()
    faults = [] if services.add(urls) else ["a URL is not one that Apprise knows"]
    answers: dict[int, bool] = {}

    def notify(index: int, service: Any) -> None:
        kind = apprise.NotifyType.WARNING if notification.is_warning else apprise.NotifyType.INFO
        body, taken = "\n".join(notification.lines), False
        with suppress(Exception):
            taken = bool(apprise.Apprise(service).notify(body, notification.title, kind, apprise.NotifyFormat.TEXT))
        answers[index] = taken

    # One by one, so that a service that hangs does not hide that another took the notification.
    threads = [threading.Thread(target=notify, args=pair) for pair in enumerate(services)]
    for thread in threads:
        thread.start()
    for index, (thread, service) in enumerate(zip(threads, services, strict=True)):
        thread.join(max(0, deadline - time.monotonic()))
        if not answers.get(index):
            fault = "refused it or could not be reached" if index in answers else "did not answer in time"
            faults.append(f"service {index + 1} ({service.service_name}) {fault}")
    error = f"{'; '.join(faults)}. {_remedy()}" if faults else None
    return SendResult(sum(answers.copy().values()), error)


def _remedy() -> str:
    try:
        check_proxy_variables(os.environ)
    except FleetError as error:
        return str(error)
    return "`apprise -vv -b test URL` shows why."


def _main() -> None:
    notification = codec.loads(Notification, sys.stdin.readline())
    signal.alarm(int(notification.time_limit) + 30)  # Ends us whatever we are stuck in.
    result = _deliver(sys.stdin.read(), notification)
    print(codec.dumps(result), flush=True)
    if notification.database:
        with (
            Store.connect(notification.url, "")
            if notification.url
            else Store.open(notification.database, create=False) as store
        ):
            store.alerts.settle(notification.batch, is_sent=result.delivered > 0, error=result.error)
    os._exit(0)  # Without waiting for a thread that hangs.


if __name__ == "__main__":
    _main()
