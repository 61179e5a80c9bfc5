"""The web application that serves both the dashboard and the config editor."""

import json
from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from fleet.gui.guard import STATIC, Guard
from fleet.model.errors import FleetError, UsageError, explain
from fleet.model.secrets import redact


def make_app(routes: Sequence[BaseRoute], guard: Guard) -> ASGIApp:
    files = [Mount("/static", StaticFiles(directory=STATIC)), Route("/favicon.ico", lambda _: page("icon.svg"))]
    handlers = {HTTPException: _no_such_route, FleetError: _failed, OSError: _failed}
    return guard.wrap(Starlette(routes=[*routes, *files], exception_handlers=handlers))


def page(name: str) -> Response:
    return FileResponse(STATIC / name)


def reply(document: object, status: int = 200) -> Response:
    """A JSON response. It has a space after each colon, as scripts written for the autospec suite expect."""
    return Response(json.dumps(document, default=str), status, media_type="application/json")


def _no_such_route(_: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 500
    return reply({"error": {404: "not_found", 405: "method_not_allowed"}.get(status, "bad_request")}, status)


def _failed(_: Request, error: Exception) -> Response:
    name, status = ("bad_request", 400) if isinstance(error, UsageError) else ("failed", 500)
    return reply({"error": name, "detail": redact(explain(error))}, status)
