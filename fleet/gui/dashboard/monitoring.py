"""`/healthz` and `/metrics`. They need no token, so they give numbers and our own words, and name no task or repo."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fleet.gui.app import reply
from fleet.model.config import Sources
from fleet.model.errors import FleetError
from fleet.model.runs import Outcome
from fleet.model.tasks import TaskState
from fleet.model.units import show_time
from fleet.observe.heartbeat import Health, check_supervisor
from fleet.reporting.view import View, open_view

_PREFIX = "autospec_fleet_"


def routes(sources: Sources) -> list[Route]:
    def healthz(_: Request) -> Response:
        supervisor = check_supervisor(sources.state)
        last_tick_at = show_time(supervisor.heartbeat.at if supervisor.heartbeat else None)
        is_healthy = supervisor.health is Health.RUNNING
        return reply({"state": supervisor.health, "last_tick_at": last_tick_at}, 200 if is_healthy else 503)

    def metrics(_: Request) -> Response:
        try:
            with open_view(sources) as view:
                return Response(generate_latest(_Metrics(view)), media_type=CONTENT_TYPE_LATEST)
        except (FleetError, OSError):
            return reply({"error": "unavailable", "detail": "`autospec-fleet status` says why."}, 503)

    return [Route("/healthz", healthz), Route("/metrics", metrics)]


class _Metrics(Collector):
    def __init__(self, view: View) -> None:
        self._store = view.store
        self._status = view.status()

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield _gauge("healthy", "1 if the supervisor has ticked recently.", status.health is Health.RUNNING)
        if beat := status.supervisor.heartbeat:
            yield _gauge("last_tick_timestamp_seconds", "When the supervisor last ticked.", beat.at)
        yield _gauge("stopped", "1 while a stop is in force.", status.stop is not None)
        yield _gauge("problems", "Problems of the node, as `status` lists them.", len(status.problems))
        yield _gauge("slots", "How many runs this node may have at once.", status.config.slots)
        yield _gauge("live_runs", "Runs under way on this node.", status.here.in_use)
        yield _gauges("repos", "Repos, by state.", "state", Counter(repo.state for repo in status.repos()))
        tasks = Counter(status.task(task).state for task in status.snapshot.tasks)
        open_states = (state for state in TaskState if state not in (TaskState.DONE, TaskState.CANCELLED))
        yield _gauges("tasks", "Open tasks, by state.", "state", {state: tasks[state] for state in open_states})
        yield _gauges(
            "holds",
            "Holds in force, by cause.",
            "cause",
            Counter(hold.cause for hold in status.holds if hold.in_force(status.now)),
        )
        runs = CounterMetricFamily(f"{_PREFIX}runs", "Ended runs, by outcome.", labels=["outcome"])
        counts = self._store.runs.count_by_outcome()
        for outcome in Outcome:
            runs.add_metric([outcome], counts.get(outcome, 0))
        yield runs
        yield from self._spending()

    def _spending(self) -> Iterator[Metric]:
        accounts = self._status.config.accounts
        usd: dict[str, float] = dict.fromkeys(accounts, 0)
        tokens = usd.copy()
        for entry in self._store.runs.spent(self._status.now):
            usd[entry.account] = usd.get(entry.account, 0) + entry.usd
            tokens[entry.account] = tokens.get(entry.account, 0) + entry.tokens
        yield _gauges("spent_usd", "Dollars spent in the last 24 hours, estimates included.", "account", usd)
        yield _gauges("spent_tokens", "Tokens used in the last 24 hours, estimates included.", "account", tokens)
        yield _gauges(
            "budget_usd",
            "The account's daily_usd limit.",
            "account",
            {name: a.daily_usd for name, a in accounts.items()},
        )
        yield _gauges(
            "budget_tokens",
            "The account's daily_tokens limit.",
            "account",
            {n: a.daily_tokens for n, a in accounts.items()},
        )


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(_PREFIX + name, meaning, value=value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> Metric:
    family = GaugeMetricFamily(_PREFIX + name, meaning, labels=[label])
    for key, value in sorted(values.items()):
        if value is not None:
            family.add_metric([key], value)
    return family
