"""Sends requests to one tracker's API. Its token goes to its own origin only, and a request to wait is obeyed."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import anyio
import httpx2
from socksio import SOCKSError

from fleet.model.errors import FleetError
from fleet.model.proxies import check_proxy_variables
from fleet.model.secrets import Redactor
from fleet.model.text import one_line
from fleet.model.units import DAY, HOUR, MINUTE, back_off, show_time
from fleet.process.clock import Clock
from fleet.trackers.protocols import RequestTimeoutError, TrackerError, TrackerFault

MOST_PAGES = 400
TAIL_BYTES = 256 * 1024
_TAIL_TIMEOUT = MINUTE
_FAULTS = {
    401: TrackerFault.NO_LOGIN,
    403: TrackerFault.FORBIDDEN,
    404: TrackerFault.NOT_FOUND,
    410: TrackerFault.NOT_FOUND,
}


class Api:
    def __init__(
        self, client: httpx2.AsyncClient, root: str, authorization: str, clock: Clock, deadline: float = MINUTE
    ) -> None:
        """Address the REST API whose root URL is `root`, such as `https://api.github.com`.

        `authorization` is the header's value, which ends with the token.
        `deadline` is the seconds that a whole request may take. The client's own timeout restarts with every byte.
        """
        self.root = root.rstrip("/")
        self.host = httpx2.URL(root).netloc.decode()
        self.clock = clock
        self.not_before = 0.0
        self.authorization = authorization
        self._client = client
        self._deadline = deadline
        self._limits_in_a_row = 0

    async def live_authorization(self) -> str:
        """Return the header's value for a request that is made elsewhere. A subclass may renew the token first."""
        return self.authorization

    def obey_rate_limit(self) -> None:
        """Raise if the server has asked for no requests at this time."""
        if self.clock() < self.not_before:
            raise self._rate_limit_error()

    async def send(
        self, method: str, path: str, *, headers: Mapping[str, str] | None = None, **options: Any
    ) -> httpx2.Response:
        """Send one request and return the response, whatever its status.

        A rate limit raises. No redirect is followed: that would turn a POST into a GET.
        """
        url = httpx2.URL(path if "://" in path else self.root + path)
        if (url.scheme, url.netloc) != (httpx2.URL(self.root).scheme, self.host.encode()):
            raise TrackerError(
                TrackerFault.REFUSED,
                f"{self.host} pointed to another server, and the fleet does not send its token there. Check api_url.",
            )
        self.obey_rate_limit()
        try:
            headers = {"Authorization": self.authorization, "User-Agent": "autospec-fleet", **(headers or {})}
            with anyio.fail_after(self._deadline):
                response = await self._client.request(method, url, headers=headers, follow_redirects=False, **options)
        except (TimeoutError, httpx2.ReadTimeout):
            message = f"{self.host} did not answer in time. If it is always this slow, raise git_timeout."
            raise RequestTimeoutError(TrackerFault.UNREACHABLE, message) from None
        except SOCKSError:  # The client passes this on as it is.
            message = f"{self.host} was not reached: the proxy did not answer in SOCKS5. Check the proxy's URL."
            raise TrackerError(TrackerFault.UNREACHABLE, message) from None
        except httpx2.HTTPError as error:
            why = self.quote(str(error)) or type(error).__name__
            raise TrackerError(TrackerFault.UNREACHABLE, f"{self.host} did not answer: {why}.") from None
        if _is_rate_limit(response):
            raise self.note_rate_limit(response)
        return response

    async def call(self, method: str, path: str, **options: Any) -> Any:
        """Send one request and return the JSON of its response. Any status but success raises."""
        return self.json(await self.send(method, path, **options))

    async def pages(self, path: str, **options: Any) -> AsyncIterator[Any]:
        """Yield every item of a list, following the `Link` header from page to page."""
        for _ in range(MOST_PAGES):
            response = await self.send("GET", path, **options)
            for item in self.json(response) or ():
                yield item
            if "next" not in response.links:
                return
            # Only its query: behind a proxy a forge may name itself by an address that is not the one we use.
            path = path.partition("?")[0] + "?" + httpx2.URL(response.links["next"]["url"]).query.decode()
            options.pop("params", None)
        raise self.too_many_pages()

    def json(self, response: httpx2.Response) -> Any:
        if not response.is_success:
            raise self.failure(response)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise TrackerError(TrackerFault.REFUSED, f"{self.host} did not answer in JSON. Check api_url.") from None

    def failure(self, response: httpx2.Response) -> TrackerError:
        status = response.status_code
        other = (
            TrackerFault.RENAMED
            if response.is_redirect
            else TrackerFault.UNREACHABLE
            if status >= 500
            else TrackerFault.REFUSED
        )
        try:
            said = response.json()
            words = self.quote(str(said.get("message") or said["error"]))
        except (ValueError, KeyError, AttributeError):
            words = response.reason_phrase
        remedy = " Renew its token." if status == 401 else ""
        return TrackerError(_FAULTS.get(status, other), f"{self.host} answered {status}: {words}.{remedy}")

    async def tail_without_token(self, url: str) -> str:
        """Return the end of a log that the forge has pointed to, or "" if it cannot be had. No token is sent."""
        if not url.startswith(("https://", f"{httpx2.URL(self.root).scheme}://")):
            return ""
        tail, was_cut = b"", False
        try:
            with anyio.fail_after(_TAIL_TIMEOUT):
                async with self._client.stream("GET", url, follow_redirects=False) as response:
                    if not response.is_success or "html" in response.headers.get("content-type", ""):
                        return ""
                    async for chunk in response.aiter_bytes():
                        was_cut = was_cut or len(tail) + len(chunk) > TAIL_BYTES
                        tail = (tail + chunk)[-TAIL_BYTES:]
        except (httpx2.HTTPError, httpx2.InvalidURL, SOCKSError, TimeoutError):
            return ""
        # A cut line goes, since it may start with part of a secret that could no longer be recognised.
        return (tail.partition(b"\n")[2] if was_cut else tail).decode(errors="replace")

    def too_many_pages(self) -> TrackerError:
        return TrackerError(
            TrackerFault.REFUSED, f"{self.host} gave a list of more than {MOST_PAGES} pages, which is too long to read."
        )

    def note_rate_limit(self, response: httpx2.Response, ends_at: float | None = None) -> TrackerError:
        """Record a rate limit, in whatever form it came, and return its error. Nothing is sent until it is over.

        `ends_at` is for a server that states that time in a way of its own.
        """
        now = self.clock()
        self._limits_in_a_row = self._limits_in_a_row + 1 if now < self.not_before + 5 * MINUTE else 1
        stated = ends_at or _stated_reset_time(response.headers, now)
        self.not_before = min(max(stated or now + back_off(MINUTE, self._limits_in_a_row, HOUR), now + 1), now + DAY)
        return self._rate_limit_error()

    def quote(self, text: str) -> str:
        """Return a forge's text as one short line for a message, with the token redacted."""
        return one_line(Redactor(self.authorization.split()[-1:]).text(text[:2000]))[:300].rstrip(".")

    def _rate_limit_error(self) -> TrackerError:
        message = f"{self.host} asked for no more requests until {show_time(self.not_before)}."
        return TrackerError(TrackerFault.RATE_LIMITED, message, retry_at=self.not_before)


def new_client(timeout: float) -> httpx2.AsyncClient:
    """Return an HTTP client that follows the user's proxy settings, or raise TrackerError if those are not valid."""
    try:
        check_proxy_variables(os.environ)
    except FleetError as error:
        raise TrackerError(TrackerFault.UNREACHABLE, str(error)) from None
    return httpx2.AsyncClient(timeout=timeout)


def server_time(response: httpx2.Response) -> float | None:
    """Return when the server answered, by its own clock."""
    return parsedate_to_datetime(date).timestamp() if (date := response.headers.get("date")) else None


def number_in(key: str | None) -> int | None:
    """Return the number that an issue's key spells, or None if the key is no number."""
    return int(key) if key and re.fullmatch("[0-9]{1,18}", key) else None


def issue_number(repo: str, key: str) -> int:
    """Return the number of the issue with this key, on a forge that numbers its issues. Any other key is not found."""
    if (number := number_in(key)) is None:
        raise TrackerError(TrackerFault.NOT_FOUND, f"{repo} has no issue {key!r}: its issues have numbers.")
    return number


def review_request(repo: str, reviewer: str) -> dict[str, list[str]]:
    """Return the body that asks a person or an `org/team` for a review, which GitHub and Gitea write alike."""
    org, _, name = reviewer.removeprefix("@").rpartition("/")
    # Only the team's own name is sent, so another organisation's would pass for the owner's team of that name.
    if org and org.casefold() != repo.partition("/")[0].casefold():
        raise TrackerError(TrackerFault.REFUSED, f"only a team of the owner of {repo} can review there.")
    return {"team_reviewers" if org else "reviewers": [name]}


def _is_rate_limit(response: httpx2.Response) -> bool:
    headers = response.headers
    if response.status_code == 403:
        return "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0" or "rate limit" in response.text
    return response.status_code == 429 or (response.status_code == 503 and "retry-after" in headers)


def _stated_reset_time(headers: Mapping[str, str], now: float) -> float | None:
    try:
        if wait := headers.get("retry-after"):
            return now + int(wait) if wait.isdigit() else parsedate_to_datetime(wait).timestamp()
        return float(int(headers["x-ratelimit-reset"])) if headers.get("x-ratelimit-remaining") == "0" else None
    except (KeyError, ValueError):
        return None
