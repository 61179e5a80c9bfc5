"""Keeps a copy of the queued issues, so that a poll of many repos takes few of Linear's 2,500 requests an hour.

Each poll lists the queued issues of all teams at once, with little more than a stamp for each. Those whose stamp has
changed are then read in full, many to a request, with their history, comments and blockers. The listing is whole each
time, so no deletion or move can be missed.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from fleet.model.frozen import frozen
from fleet.model.tasks import is_issue_key
from fleet.model.units import HOUR, MINUTE
from fleet.trackers.linear import queries
from fleet.trackers.linear.people import LinearPeople
from fleet.trackers.linear.records import Listed, Place, Record, listed_of, record_of
from fleet.trackers.linear.teams import Teams
from fleet.trackers.linear.transport import Transport, paged_connections
from fleet.trackers.protocols import TrackerError, TrackerFault

UNRECORDED = 3 * MINUTE
"""Linear keeps no history of an issue's first minutes."""
SETTLING = UNRECORDED + MINUTE
"""After so long a change is taken to be in the history, if it ever will be. Our clock may differ from Linear's."""

_BLOCKED_MAX_AGE = 10 * MINUTE
"""Neither the closing of a blocker nor the removal of its relation need change the stamp of the blocked issue."""


@frozen
class Reading:
    record: Record
    at: float


class Backlog:
    def __init__(self, transport: Transport, teams: Teams, people: LinearPeople) -> None:
        self._transport = transport
        self._teams = teams
        self._people = people
        self._clock = transport.api.clock
        self._listed: dict[str, Listed] = {}
        self._readings: dict[str, Reading] = {}
        """The last reading of each issue, by the key that it was asked for."""

    async def queued(self, teams: Collection[str], labels: Iterable[str]) -> list[Listed]:
        """Return the teams' open issues that have any of the labels. A few with a similar label may be among them."""
        names = sorted({part for label in labels for part in (label, label.partition(":")[2]) if part})
        filters = [{"name": {"eqIgnoreCase": name}} for name in names]
        data = await self._transport.read(queries.QUEUE, teams=sorted(teams), labels=filters)
        found = {node["identifier"]: listed_of(node) for node in data["issues"]["nodes"]}
        gone = {key for key, each in self._listed.items() if each.place.team in teams} - found.keys()
        self._listed = {key: each for key, each in self._listed.items() if key not in gone} | found
        self._readings = {
            key: reading
            for key, reading in self._readings.items()
            if key in self._listed and gone.isdisjoint(blocker.key for blocker in reading.record.blockers)
        }
        return list(found.values())

    async def version(self, issue: Listed, now: float) -> str:
        """Return the stamp, changed again when the issue's creation has settled and, among guests, its last edit."""
        is_new = now < issue.created_at + SETTLING
        is_settling = now < issue.updated_at + SETTLING and (await self._teams.of(issue.place)).has_guests
        return issue.stamp + "~" * (is_new + is_settling)

    async def readings(self, wanted: Sequence[Listed], others: Iterable[Listed]) -> list[Reading]:
        """Return the issues in full. Room that is left in a request is used for `others`, which will be wanted next."""
        stale = [each.place for each in wanted if not await self._is_current(each)]
        found = {each.place.key: self._readings.get(each.place.key) for each in wanted}
        for each in others if stale else ():
            if len(stale) % queries.ISSUES_AT_ONCE == 0:
                break
            if each.place.key not in found and not await self._is_current(each):
                stale.append(each.place)
        for start in range(0, len(stale), queries.ISSUES_AT_ONCE):
            batch = stale[start : start + queries.ISSUES_AT_ONCE]
            read = await self._read_many(batch, found.keys())
            found |= {place.key: read.get(place.key) for place in batch if place.key in found}
        return list(filter(None, found.values()))

    async def read(self, key: str) -> Reading | None:
        """Read one issue afresh, by its present key or an earlier one. Return None if it is deleted or hidden."""
        if not is_issue_key(key):
            return None
        now = self._clock()
        try:
            data = await self._transport.read(queries.ISSUE, key=key)
        except TrackerError as error:
            if error.fault is TrackerFault.NOT_FOUND:
                return None
            raise
        return None if data["issue"]["trashed"] else self._keep(key, data["issue"], now)

    async def last(self, key: str) -> Reading:
        """Return the reading that the issue was last given from, so that its history fits that very text."""
        if reading := self._readings.get(key) or await self.read(key):
            return reading
        raise TrackerError(TrackerFault.NOT_FOUND, f"Linear has no issue {key!r} that the token can see.")

    async def _read_many(self, places: Sequence[Place], wanted: Collection[str]) -> dict[str, Reading | None]:
        now = self._clock()
        data = await self._transport.ask(queries.ISSUES, ids=[place.id for place in places], count=len(places))
        found: dict[str, Reading | None] = {}
        for node in data["issues"]["nodes"]:
            key = node["identifier"]
            if not any(each["pageInfo"]["hasNextPage"] for _, each in paged_connections(node)):
                found[key] = self._keep(key, node, now)
            elif key in wanted:
                found[key] = await self.read(key)
        return found

    def _keep(self, key: str, node: Any, now: float) -> Reading:
        self._readings[key] = reading = Reading(record_of(node, self._people), now)
        return reading

    async def _is_current(self, listed: Listed) -> bool:
        if not (reading := self._readings.get(listed.place.key)):
            return False
        record, now = reading.record, self._clock()
        if not 0 <= now - reading.at < (_BLOCKED_MAX_AGE if record.blockers else HOUR) or record.place != listed.place:
            return False
        return await self.version(record, reading.at) == await self.version(listed, now)
