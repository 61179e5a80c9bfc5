"""Telling a person what needs them: once for each cause, and never waiting for the answer."""

import logging
import os
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from fleet.model.config import Config
from fleet.model.errors import FleetError, explain
from fleet.model.folders import StateFolder
from fleet.model.units import HOUR, MINUTE
from fleet.observe.heartbeat import SupervisorHealth
from fleet.reporting.concerns import Concern, node_concern
from fleet.reporting.notifications import sender
from fleet.store.store import Store

log = logging.getLogger(__name__)

_FORGOTTEN_AFTER = 2 * HOUR
"""How long a cause is remembered. One that comes back sooner is the same trouble, flapping."""

_FAILING = "failing"


class Notifier:
    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._urls: dict[str, str] = {}
        self._senders: list[subprocess.Popen[bytes]] = []
        self._last_review: tuple[set[str], float] = (set(), 0.0)

    def obstacle(self, config: Config) -> str | None:
        """Why notifications that the config asks for cannot be sent."""
        return config.notify_env and sender.obstacle(config.notify_env, self._take_urls(config.notify_env))

    def review(self, store: Store, config: Config, concerns: Iterable[Concern], now: float) -> None:
        """Notify of what is new among all the present concerns.

        While they stay the same, the store is asked once a minute.
        """
        self._senders = [process for process in self._senders if process.poll() is None]
        if not config.notify_env:
            return
        self._take_urls(config.notify_env)
        concerns = list(concerns)
        causes = {concern.cause for concern in concerns}
        if causes == self._last_review[0] and abs(now - self._last_review[1]) < MINUTE:
            return
        self._notify_once(store, config, concerns, now)
        store.alerts.forget(config.node_id, now - _FORGOTTEN_AFTER)
        with suppress(FileNotFoundError):
            if now - self._state.alarm.stat().st_mtime > _FORGOTTEN_AFTER:
                self._state.alarm.unlink()
        self._last_review = (causes, now)

    def failing(self, config: Config, error: str, now: float) -> None:
        self._notify_unhealthy(config, node_concern(config.node_id, f"its supervisor failed: {error}", _FAILING), now)

    def found_unhealthy(self, config: Config, supervisor: SupervisorHealth, now: float) -> None:
        """Notify that another supervisor is unhealthy, since it may be in no state to say so itself."""
        beat = supervisor.heartbeat
        kind = _FAILING if beat and beat.error else f"silent since {beat and beat.at}"
        self._notify_unhealthy(config, node_concern(config.node_id, supervisor.complaint or "", kind), now)

    def _notify_unhealthy(self, config: Config, concern: Concern, now: float) -> None:
        """Notify of an unhealthy supervisor.

        It never raises, and can do without the store, which may be the trouble.
        """
        if not config.notify_env:
            return
        try:
            with Store.of(self._state, config) as store:
                self._notify_once(store, config, [concern], now)
        except (FleetError, OSError):
            with suppress(OSError):
                is_new = not self._state.alarm.exists()
                self._state.alarm.touch()  # A full disk still has room for an empty file.
                if is_new:
                    self._post(config, _notification([concern], config.node_id))

    def _notify_once(self, store: Store, config: Config, concerns: Sequence[Concern], now: float) -> None:
        by_cause, batch = {concern.cause: concern for concern in concerns}, os.urandom(8).hex()
        claimed = store.alerts.claim(config.node_id, by_cause, batch, now)
        if news := [concern for cause, concern in by_cause.items() if cause in claimed]:
            notification = replace(
                _notification(news, config.node_id), database=self._state.database, url=config.database, batch=batch
            )
            if error := self._post(config, notification):
                store.alerts.settle(batch, is_sent=False, error=error)

    def _post(self, config: Config, notification: sender.Notification) -> str | None:
        if not (error := self.obstacle(config)):
            try:
                self._senders.append(sender.dispatch(self._take_urls(config.notify_env or ""), notification))
            except OSError as failure:
                error = explain(failure)
        if error:
            log.warning("a notification was not sent: %s", error, extra={"event": "error"})
        return error

    def _take_urls(self, variable: str) -> str:
        """Take Apprise's URLs out of the environment, so that no worker, git hook or probe inherits them."""
        return self._urls.setdefault(variable, os.environ.pop(variable, ""))


def _notification(news: Sequence[Concern], node: str) -> sender.Notification:
    lines: list[str] = []
    for concern in news:
        lines += [f"{concern.headline}: {concern.detail}", *concern.remedy, ""]
    subject = news[0].headline if len(news) == 1 else f"{len(news)} things need you"
    return sender.Notification(f"autospec-fleet on {node}: {subject}", tuple(lines[:-1]))
