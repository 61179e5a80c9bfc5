"""Gets and renews a GitHub App's installation tokens, one for each owner."""

import time
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import anyio
import httpx2

from fleet.model.units import HOUR, MINUTE
from fleet.process.clock import Clock
from fleet.trackers.api import Api, new_client, server_time
from fleet.trackers.apps import Visit
from fleet.trackers.connections import Connection
from fleet.trackers.github.app_key import CLOCK_TOLERANCE, read_key, sign
from fleet.trackers.github.installation import RECHECK_AFTER, InstallationToken, connect_installation
from fleet.trackers.github.responses import typed
from fleet.trackers.github.transport import HEADERS, parsing, path_segment
from fleet.trackers.known_repos import KnownRepos
from fleet.trackers.parsing import timestamp
from fleet.trackers.protocols import TRANSIENT_FAULTS, TrackerError, TrackerFault
from fleet.trackers.tokens import bearer

_RENEW_AT = 2 / 3
"""The fraction of its lifetime after which a token is renewed. The rest is left for a long push that has just begun."""
_GIVE_UP_AT = 0.95
"""The fraction of its lifetime for which a token is still used, if it cannot be renewed."""
_LEAST_GAP = MINUTE
"""How long a token that replaced a refused one is kept, even if it is refused too."""
_REDACTED_AFTER_EXPIRY = HOUR
_PAUSES = {TrackerFault.FORBIDDEN: RECHECK_AFTER, TrackerFault.NO_LOGIN: MINUTE}
_OTHER_PAUSE = 10.0
_WHOLE_APP = ""


class GitHubApp:
    def __init__(self, api_url: str, app_id: str, key_file: Path, deadline: float, clock: Clock) -> None:
        self.api_url = api_url
        self.key_file = key_file
        self.deadline = deadline
        self.clock = clock
        self._id = app_id
        self._lock = anyio.Lock()
        self._grants: dict[str, InstallationToken] = {}
        self._expiries: dict[str, float] = {}
        self._failures: dict[str, tuple[float, float, TrackerError]] = {}
        """The last failure of each owner and of `_WHOLE_APP`, with the times between which it is given again."""
        self._server_ahead = 0.0

    @property
    def tokens(self) -> Collection[str]:
        return self._expiries.keys()

    async def token(self, owner: str, refused: str | None = None) -> str:
        return (await self.grant(owner, refused)).token

    def connect(
        self, owner: str, client: httpx2.AsyncClient, clock: Clock, repos: KnownRepos, visit: Visit
    ) -> Connection:
        return connect_installation(self, owner, client, clock, repos, visit)

    async def grant(self, owner: str, refused: str | None = None) -> InstallationToken:
        """Return the owner's token with what it allows. `refused` means what it does for `token`."""
        if grant := self._current(owner, refused):
            return grant
        async with self._lock:
            if grant := self._current(owner, refused):  # Another job has renewed it meanwhile.
                return grant
            try:
                self._grants[owner] = await self._renew(owner, is_replacement=bool(refused))
            except TrackerError as error:
                old = self._grants.pop(owner, None)
                is_transient = error.fault in TRANSIENT_FAULTS
                if not (old and is_transient and old.token != refused and old.is_within(_GIVE_UP_AT, self.clock())):
                    raise
                self._grants[owner] = old
            return self._grants[owner]

    def _current(self, owner: str, refused: str | None) -> InstallationToken | None:
        grant, now = self._grants.get(owner), self.clock()
        if not (grant and grant.is_within(_RENEW_AT, now)):
            return None
        is_worth_replacing = not grant.is_replacement or now - grant.issued_at >= _LEAST_GAP
        return None if grant.token == refused and is_worth_replacing else grant

    async def _renew(self, owner: str, *, is_replacement: bool) -> InstallationToken:
        """Ask for a new token, unless that has failed a short while ago."""
        now = self.clock()
        self._failures = {name: last for name, last in self._failures.items() if last[0] <= now < last[1]}
        self._expiries = {token: at for token, at in self._expiries.items() if now < at + _REDACTED_AFTER_EXPIRY}
        if last := self._failures.get(owner) or self._failures.get(_WHOLE_APP):
            raise last[2].with_traceback(None)
        try:
            async with new_client(self.deadline) as client:
                grant = await self._mint(
                    Api(client, self.api_url, "", self.clock, self.deadline), owner, is_replacement
                )
        except TrackerError as error:
            now, subject = self.clock(), owner if error.fault is TrackerFault.FORBIDDEN else _WHOLE_APP
            self._failures[subject] = now, error.retry_at or now + _PAUSES.get(error.fault, _OTHER_PAUSE), error
            raise
        self._expiries[grant.token] = grant.issued_at + grant.life
        return grant

    async def _mint(self, api: Api, owner: str, is_replacement: bool) -> InstallationToken:
        with parsing(api):
            installation = await self._find_installation(api, owner)
            if installation.get("suspended_at"):
                message = f"the GitHub App is suspended for {owner}. Unsuspend it in the settings of {owner}."
                raise TrackerError(TrackerFault.FORBIDDEN, message)
            path, asked_at = f"/app/installations/{typed(installation['id'], int)}/access_tokens", self.clock()
            response = await api.send("POST", path, headers=HEADERS)
            answer = api.json(response)
            return InstallationToken(
                typed(answer["token"], str),
                asked_at,
                # Both by the server's clock, so that it does not matter how far ours is off.
                timestamp(answer["expires_at"]) - (server_time(response) or asked_at),
                typed(answer["permissions"], dict),
                covers_all_repos=answer.get("repository_selection") == "all",
                is_replacement=is_replacement,
            )

    async def _find_installation(self, api: Api, owner: str) -> Mapping[str, Any]:
        """Sign `api` in as the app, and return the installation on an organisation or a user."""
        response = await self._sign_in(api, f"/orgs/{path_segment(owner)}/installation")
        if response.status_code == 404:
            response = await api.send("GET", f"/users/{path_segment(owner)}/installation", headers=HEADERS)
        # An id that no app has is answered with 404 too.
        if response.status_code == 401 or (response.status_code == 404 and "Integration not found" in response.text):
            raise TrackerError(
                TrackerFault.NO_LOGIN,
                f"{api.host} does not accept the key in {self.key_file} for the app {self._id}: "
                f"{api.quote(str(response.json()['message']))}. Check the id, and that the app still has this key.",
            )
        if response.status_code == 404:
            message = f"the GitHub App is not installed for {owner}. Install it there, from the app's settings."
            raise TrackerError(TrackerFault.FORBIDDEN, message)
        return typed(api.json(response), dict)

    async def _sign_in(self, api: Api, path: str) -> httpx2.Response:
        """Read a path as the app. If that is refused and the server's clock differs, sign again by that clock."""
        key = read_key(self.key_file)  # Each time, so that a daemon picks up a new key.
        for _ in range(2):
            assumed = self._server_ahead
            api.authorization = bearer(sign(self._id, key, self.clock() + assumed))
            response = await api.send("GET", path, headers=HEADERS)
            self._server_ahead = (server_time(response) or self.clock()) - self.clock()
            if response.status_code != 401 or abs(self._server_ahead - assumed) < CLOCK_TOLERANCE / 2:
                break
        return response


@cache
def shared_app(api_url: str, app_id: str, key_file: Path, deadline: float) -> GitHubApp:
    return GitHubApp(api_url, app_id, key_file, deadline, time.time)
