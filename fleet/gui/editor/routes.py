"""The config editor's routes. Their shapes are those of the autospec suite's GUI; see docs/gui.md."""

import json
from collections.abc import Callable

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fleet.gui.app import page, reply
from fleet.gui.editor.file import RefusedError, describe, save
from fleet.gui.editor.repos import list_repos
from fleet.model.config import Sources


def routes(sources: Sources, on_saved: Callable[[], None]) -> list[Route]:
    async def repos(_: Request) -> Response:
        try:
            return reply(await list_repos())
        except RefusedError as refusal:
            return reply(refusal.body, refusal.status)

    async def save_config(request: Request) -> Response:
        try:
            posted = json.loads(await request.body())
        except (ValueError, RecursionError) as error:
            return reply({"error": "invalid_json", "detail": str(error)}, 400)
        if not isinstance(posted, dict):
            return reply({"error": "invalid_json", "detail": "The body is not an object of config keys."}, 400)
        revision = request.headers.get("If-Match", "").strip('"') or None
        try:
            answer = await to_thread.run_sync(save, sources, posted, revision)
        except RefusedError as refusal:
            return reply(refusal.body, refusal.status)
        on_saved()
        return reply(answer)

    return [
        Route("/", lambda _: page("editor.html")),
        Route("/api/repos", repos),
        Route("/api/config", lambda _: reply(describe(sources))),
        Route("/api/config", save_config, methods=["POST"]),
    ]
