"""The dashboard's routes. Each reads the store afresh, so none needs a supervisor."""

import json
from collections.abc import Callable, Mapping

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fleet.gui.app import page, reply
from fleet.gui.dashboard import actions
from fleet.gui.dashboard.log import log_chunk
from fleet.gui.dashboard.pages import overview_page, report_page, repos_page, run_page
from fleet.model.config import Sources
from fleet.model.errors import UsageError
from fleet.model.runs import Run
from fleet.model.units import DAY, parse_duration
from fleet.reporting.view import open_view
from fleet.store.store import Store

SMOKE_PATHS = ("/", "/static/dashboard.js", "/api/overview", "/api/queues", "/api/report")

_LONGEST_PERIOD = 31 * DAY


def routes(sources: Sources) -> list[Route]:
    def overview(request: Request) -> Response:
        with open_view(sources) as view:
            return reply(overview_page(view, _period(request)))

    def queues(request: Request) -> Response:
        with open_view(sources) as view:
            return reply(repos_page(view, request.query_params.get("known")))

    def report(request: Request) -> Response:
        with open_view(sources) as view:
            return reply(report_page(view, _period(request)))

    def run(request: Request) -> Response:
        with open_view(sources) as view:
            return reply(run_page(view, _run(view.store, request)))

    def log(request: Request) -> Response:
        with open_view(sources) as view:
            found = _run(view.store, request)
        chunk = log_chunk(sources.state.run(found.id), request.query_params.get("cursor"))
        return reply(chunk | {"elsewhere": view.elsewhere(found)})

    def button(path: str, act: Callable[[Sources, Mapping[str, str]], str]) -> Route:
        async def pressed(request: Request) -> Response:
            return reply({"message": await run_in_threadpool(act, sources, _fields(await request.body()))})

        return Route(path, pressed, methods=["POST"])

    return [
        Route("/", lambda _: page("dashboard.html")),
        Route("/api/overview", overview),
        Route("/api/queues", queues),
        Route("/api/report", report),
        Route("/api/runs/{id}", run),
        Route("/api/runs/{id}/log", log),
        button("/api/stop", actions.stop),
        button("/api/resume", actions.resume),
        button("/api/retry", actions.retry),
    ]


def _period(request: Request) -> float:
    text = request.query_params.get("since", "12h")
    try:
        seconds = parse_duration(text[:40])
    except ValueError:
        seconds = 0
    if not 0 < seconds <= _LONGEST_PERIOD:
        raise UsageError(f'since: "{text[:40]}" is not a length of time up to 31d. Write it like 90m, 12h or 7d.')
    return seconds


def _run(store: Store, request: Request) -> Run:
    """The run that the URL names, or a 404. Only an id that the store gave back may become a path."""
    if run := store.runs.get(request.path_params["id"]):
        return run
    raise HTTPException(404)


def _fields(body: bytes) -> dict[str, str]:
    try:
        fields = json.loads(body or "{}")
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not all(isinstance(v, str) and v.isprintable() for v in fields.values()):
        raise UsageError("the body must be a JSON object whose values are single lines of text.")
    return fields
