"""One reading of the whole fleet, from which every page is drawn."""

import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from fleet.gui.dashboard.charts import Chart, chart_of
from fleet.model.config import Sources
from fleet.model.frozen import frozen
from fleet.operations.retries import stuck
from fleet.reporting.formats.outline import Outline
from fleet.reporting.formats.report_outline import outline_of
from fleet.reporting.report import CampaignReport, Report, build_campaign_report, build_report
from fleet.reporting.status import RepoStatus, Status
from fleet.reporting.task_report import Group, TaskReport, task_reports
from fleet.reporting.view import View, open_view
from fleet.store.store import Store
from fleet.store.tasks import TaskVersion

_OLD_AFTER = 15.0


@frozen
class Reading:
    """Everything that takes longer as the fleet grows. A page only picks from it."""

    status: Status
    report: Report
    outline: Outline
    chart: Chart
    tasks: tuple[TaskReport, ...]
    """Every task on record, in the order of the report's groups, and within each the latest to have run first."""
    repos: tuple[RepoStatus, ...]
    campaigns: dict[str, CampaignReport]
    stuck: int
    """How many tasks and repos `retry --all` would free."""
    _view: View
    _began_at: float

    @property
    def age(self) -> float:
        return time.time() - self._began_at

    @property
    def is_old(self) -> bool:
        return self.age > _OLD_AFTER

    @contextmanager
    def open_view(self) -> Iterator[View]:
        """Open the store with the config of this reading, which saves loading that again."""
        with Store.of(self._view.state, self._view.config, create=False) as store:
            yield replace(self._view, store=store)


class Reader:
    """Reads the fleet for one period, again and again."""

    def __init__(self, sources: Sources, period: float) -> None:
        self._sources = sources
        self._period = period
        self._older: dict[TaskVersion, TaskReport] = {}

    def read(self) -> Reading:
        began_at = time.time()
        with open_view(self._sources) as view:
            store, status = view.store, view.status()
            report = build_report(store, status, status.now - self._period)
            recent = {each.campaign.name: each for each in report.campaigns}
            campaigns = {
                each.name: recent.get(each.name) or build_campaign_report(store, status, each)
                for each in reversed(store.campaigns.all())
            }
            rows = {row.task.id: row for row in chain(*(each.tasks for each in campaigns.values()), report.tasks)}
            older = self._older_tasks(store, status, rows)
        order = {group: place for place, group in enumerate(Group)}
        tasks = sorted([*rows.values(), *older], key=lambda row: (order[row.group], -row.last_started_at))
        return Reading(
            status=status,
            report=report,
            outline=outline_of(report),
            chart=chart_of(report),
            tasks=tuple(tasks),
            repos=tuple(status.repos()),
            campaigns=campaigns,
            stuck=len(stuck(status)),
            _view=view,
            _began_at=began_at,
        )

    def _older_tasks(self, store: Store, status: Status, but_for: Container[str]) -> list[TaskReport]:
        """The tasks that ended before the period. They are most of a fleet, so each version of one is read once."""
        known, versions = self._older, {each.id: each for each in store.tasks.versions() if each.id not in but_for}
        unread = store.tasks.get_all([each.id for each in versions.values() if each not in known])
        known = known | {versions[row.task.id]: row for row in task_reports(store, status, unread)}
        self._older = older = {each: known[each] for each in versions.values() if each in known}
        return list(older.values())
