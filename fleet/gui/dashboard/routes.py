"""The dashboard's routes. `/` is an empty frame, into which its script puts the HTML of `/pages/...`.

None of them needs a supervisor.
"""

import traceback
from collections.abc import Callable
from functools import partial

from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from fleet.gui.app import page
from fleet.gui.dashboard import actions, pages
from fleet.gui.dashboard.address import DEFAULT_PERIOD, PERIODS, Address
from fleet.gui.dashboard.cache import Cache
from fleet.gui.dashboard.reading import Reader
from fleet.gui.dashboard.rendering import render
from fleet.gui.dashboard.run import pages as run_pages
from fleet.model.config import Sources
from fleet.model.errors import FleetError, UsageError, explain
from fleet.model.secrets import redact

SMOKE_PATHS = ("/", "/static/dashboard.js", "/pages/", "/pages/tasks", "/pages/repos", "/pages/report")

_Pick = Callable[..., pages.Context]
_PAGES: dict[str, tuple[str, _Pick]] = {
    "/pages/": ("pages/inbox", pages.inbox),
    "/pages/tasks": ("pages/tasks", pages.tasks),
    "/pages/tasks/{repo:path}/{key}": ("pages/task", run_pages.task),
    "/pages/runs/{run_id}": ("pages/task", run_pages.run),
    "/pages/new": ("pages/new_task", pages.new_task),
    "/pages/campaigns": ("pages/campaigns", pages.campaigns),
    "/pages/campaigns/{name}": ("pages/campaign", pages.campaign),
    "/pages/repos": ("pages/repos", pages.repos),
    "/pages/activity": ("pages/activity", pages.activity),
    "/pages/report": ("pages/report", pages.report),
    "/pages/{rest:path}": ("pages/problem", pages.unknown),
    "/parts/diff/{run_id}": ("parts/diff", run_pages.diff),
    "/parts/log/{run_id}/{name}": ("parts/log", run_pages.log),
}


def routes(sources: Sources) -> list[Route]:
    readings = {name: Cache(Reader(sources, seconds).read) for name, seconds in PERIODS.items()}
    readings[DEFAULT_PERIOD].refresh()

    def show(template: str, pick: _Pick, request: Request) -> Response:
        address = Address(request.scope["path"].removeprefix("/pages/"), dict(request.query_params))
        reading, cache = None, readings[DEFAULT_PERIOD]
        try:
            reading = (cache := readings[address.period]).get()
            html = render(template, address=address, reading=reading, **pick(reading, address, **request.path_params))
            status = 200
        except Exception as error:  # Whatever went wrong, there must be a page, since that has Stop on it.
            problem, status = redact(explain(error)), 404 if isinstance(error, UsageError) else 503
            if not isinstance(error, FleetError | OSError):
                traceback.print_exc()
                reading, problem, status = None, "The dashboard's server failed. Its own output says why.", 500
            html = render(f"{template.partition('/')[0]}/problem", address=address, reading=reading, problem=problem)
        # Only once the answer is on its way, since the two would take turns at one core.
        return HTMLResponse(html, status, background=BackgroundTask(cache.refresh))

    async def act(request: Request) -> Response:
        form = QueryParams(await request.body())
        try:
            done = await run_in_threadpool(actions.perform, sources, request.path_params["action"], form)
        except (FleetError, OSError) as error:
            status = 400 if isinstance(error, UsageError) else 503
            return HTMLResponse(render("parts/problem", problem=redact(explain(error))), status)
        finally:
            for cache in readings.values():
                cache.clear()
        return HTMLResponse(render("parts/done", done=done))

    return [
        Route("/", lambda _: page("dashboard.html")),
        *(Route(path, partial(show, template, pick)) for path, (template, pick) in _PAGES.items()),
        Route("/actions/{action}", act, methods=["POST"]),
    ]
