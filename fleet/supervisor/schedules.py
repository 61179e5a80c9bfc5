"""Starting the campaigns whose time has come."""

import logging
from datetime import datetime, timedelta

from fleet.model.campaigns import Campaign, matches
from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.schedules import Schedule, wall_clock
from fleet.model.settings import WorkerKind
from fleet.model.text import count
from fleet.store.store import Store
from fleet.supervisor.campaigns import add_campaign

log = logging.getLogger(__name__)

_FURTHEST_AHEAD = timedelta(days=2)
"""No time zone is this far ahead of another, so a later record was made by a clock that was wrong."""


def due_schedules(store: Store, config: Config, now: float) -> list[tuple[Schedule, datetime]]:
    """Take note of new schedules, and return each one that is due with its latest occurrence."""
    if not config.database:  # Another node may not have read the same fleet file yet.
        store.schedules.keep_only(config.schedules)
    clock, due = wall_clock(now), []
    for schedule in config.schedules:
        handled, occurrence = store.schedules.handled_until(schedule), schedule.latest(clock)
        if handled is None or handled > clock + _FURTHEST_AHEAD:  # What came before we knew of it was not missed.
            store.schedules.mark_handled(schedule, clock)
        elif occurrence and occurrence > handled:
            due.append((schedule, occurrence))
    return due


def fire_due_schedules(store: Store, config: Config, now: float) -> None:
    """Start one campaign for each schedule that has had an occurrence, however many it has missed."""
    for schedule, occurrence in due_schedules(store, config, now):
        try:
            with store.transaction():
                handled = store.schedules.handled_until(schedule)
                if handled and occurrence > handled:  # Or another node has just done it.
                    store.schedules.mark_handled(schedule, occurrence)
                    _fire(store, config, schedule, occurrence, now)
        except UsageError as error:  # Nothing was recorded, so a later tick tries again.
            log.warning("the schedule %s cannot start: %s", schedule.name, error, extra={"event": "error"})


def _fire(store: Store, config: Config, schedule: Schedule, occurrence: datetime, now: float) -> None:
    name, still_open = schedule.campaign_name(occurrence), store.schedules.repos_still_open(schedule)
    chosen = [
        repo
        for repo in config.repos.values()
        if repo.enabled and repo.worker is WorkerKind.BUILTIN
        if any(matches(glob, repo.name) for glob in schedule.repos or ("*",))
    ]
    repos = [repo for repo in chosen if repo.name not in still_open]
    if repos:
        campaign = Campaign(
            name, schedule.title, schedule.body, schedule.profile, created_at=now, schedule=schedule.name
        )
        add_campaign(store, config, campaign, repos)
    started = f"started {name} in {count(len(repos), 'repo')}" if repos else "started nothing"
    skipped = len(chosen) - len(repos)
    remark = f", and skipped {count(skipped, 'repo')} whose last task is still open" if skipped else ""
    log.info("the schedule %s %s%s.", schedule.name, started, remark, extra={"event": "scheduled"})
