"""Routers that know what the store has learned."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from fleet.model import codec
from fleet.model.routing import Routing, TaskText
from fleet.model.tasks import Task
from fleet.process.clock import Clock
from fleet.store.store import Store

if TYPE_CHECKING:
    from fleet.routing.classifier import KindModel
    from fleet.routing.policy import Router


class RouterCache:
    """Builds routers, and caches the trained model. Rules load on first use, since most cron ticks route nothing."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._trained_at: float | None = None
        self._model: KindModel | None = None

    def router(self, routing: Routing) -> "Router":
        from fleet.routing.classifier import KindModel
        from fleet.routing.corrections import in_force
        from fleet.routing.policy import Router

        learning = self._store.learning
        if (trained_at := learning.trained_at()) != self._trained_at:
            self._trained_at, self._model = trained_at, None
            with suppress(ValueError):  # The rules serve until it is trained again.
                self._model = codec.loads(KindModel, learning.model() or "")
        return Router(routing, in_force(learning.corrections(), self._clock()), self._model)

    def route_local(self, task: Task, routing: Routing) -> Task:
        """Work out and save the route of a task whose text is in the store."""
        text = TaskText(task.title, self._store.tasks.body(task), task.labels, task.repo)
        routed = replace(task, route=self.router(routing).route(text, task))
        if routed != task:
            self._store.tasks.save_issue(routed, self._clock())
        return routed
