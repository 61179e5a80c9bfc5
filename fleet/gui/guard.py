"""Checks each request's host, origin, token and size, since any open web page can send requests to 127.0.0.1."""

import hmac
import re
import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STATIC = Path(__file__).with_name("static")
TOKEN_HEADER = "X-Autospec-Token"
LARGEST_BODY = 1_000_000

# With any port, so that an ssh tunnel works. A name that only resolves to this machine is refused: that is rebinding.
_OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_PUBLIC_PATH = re.compile(r"/healthz|/metrics|/favicon\.ico|/static/[\w./-]+")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",  # The token is in the URL.
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Guard:
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    used_at: float = field(default_factory=time.monotonic)
    """When the last authorised request came."""

    def wrap(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_HEADERS)
                await send(message)

            await (self._refusal(Request(scope)) or app)(scope, receive, send_with_headers)

        return guarded

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if not _OUR_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return _error("forbidden", 403)
        if _PUBLIC_PATH.fullmatch(path) and request.method in ("GET", "HEAD"):
            return None
        given = headers.get(TOKEN_HEADER) or request.query_params.get("t", "")
        if not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return _refused_page(request) if path == "/" else _error("unauthorized", 401)
        # The server reads no more than the stated length, so a body with none is the only way round the limit.
        if "transfer-encoding" in headers:
            return _error("length_required", 411)
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return _error("too_large", 413)
        self.used_at = time.monotonic()
        return None


def _refused_page(request: Request) -> Response:
    """An explanation for a browser. A script written for the autospec suite expects an empty body."""
    is_browser = "text/html" in request.headers.get("accept", "")
    return FileResponse(STATIC / "unauthorized.html", 401) if is_browser else Response(status_code=401)


def _error(name: str, status: int) -> Response:
    return Response(f'{{"error": "{name}"}}', status, media_type="application/json")
