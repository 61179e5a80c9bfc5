"""The config editor's routes. `/api/config` and `/api/repos` are public; `/api/form/` serves only the page."""

import json
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import Any, TypeVar

from anyio.to_thread import run_sync
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fleet.gui.app import page, reply
from fleet.gui.editor import config_api, form
from fleet.gui.editor.file import RefusedError
from fleet.gui.editor.repos import list_repos
from fleet.gui.editor.trial import Edits
from fleet.model.config import Sources

M = TypeVar("M", bound=BaseModel)


class Event(Enum):
    """What the command that serves the editor is told about."""

    SAVED_BY_SCRIPT = auto()
    SAVED_BY_PAGE = auto()
    CLOSED = auto()


def routes(sources: Sources, notify: Callable[[Event], None]) -> list[Route]:
    async def save_config(request: Request) -> object:
        revision = request.headers.get("If-Match", "").strip('"') or None
        answer = await run_sync(config_api.save, sources, await _object_in(request), revision)
        notify(Event.SAVED_BY_SCRIPT)
        return answer

    async def offers(_: Request) -> object:
        return await run_sync(form.offers, sources, await list_repos())

    async def check(request: Request) -> object:
        return await run_sync(form.check, sources, await _parsed(request, Edits))

    async def add(request: Request) -> object:
        return await run_sync(form.add, sources, await _parsed(request, form.Addition))

    async def save(request: Request) -> None:
        await run_sync(form.save, sources, await _parsed(request, Edits))
        notify(Event.SAVED_BY_PAGE)

    async def keep_alive(_: Request) -> None:
        """Do nothing. Any request with the token restarts the idle timeout."""

    async def close(_: Request) -> None:
        notify(Event.CLOSED)

    return [
        Route("/", lambda _: page("editor.html")),
        _json_route("GET", "/api/repos", lambda _: list_repos()),
        _json_route("GET", "/api/config", lambda _: run_sync(config_api.describe, sources)),
        _json_route("POST", "/api/config", save_config),
        _json_route("GET", "/api/form/file", lambda _: run_sync(form.read, sources)),
        _json_route("GET", "/api/form/offers", offers),
        _json_route("POST", "/api/form/check", check),
        _json_route("POST", "/api/form/add", add),
        _json_route("POST", "/api/form/save", save),
        _json_route("POST", "/api/form/keep-alive", keep_alive),
        _json_route("POST", "/api/form/close", close),
    ]


def _json_route(method: str, path: str, answer: Callable[[Request], Awaitable[object]]) -> Route:
    async def respond(request: Request) -> Response:
        try:
            document, status = await answer(request), 200
        except RefusedError as refusal:
            document, status = refusal.body, refusal.status
        return reply(to_jsonable_python(document), status)

    return Route(path, respond, methods=[method])


async def _object_in(request: Request) -> dict[str, Any]:
    try:
        posted = json.loads(await request.body())
    except (ValueError, RecursionError) as error:
        raise RefusedError(400, "invalid_json", str(error)) from None
    if not isinstance(posted, dict):
        raise RefusedError(400, "invalid_json", "The body is not an object of config keys.")
    return posted


async def _parsed(request: Request, model: type[M]) -> M:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError:
        raise RefusedError(400, "invalid_json", "The body is not what the editor's page sends.") from None
