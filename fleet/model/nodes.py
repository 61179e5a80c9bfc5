"""The nodes that share a database, as each last described itself."""

from fleet.model.frozen import frozen
from fleet.model.units import DAY, show_duration

RETIRED_AFTER = 7 * DAY
"""A node that has not ticked for so long is no longer listed."""


@frozen
class Node:
    name: str
    instance: str
    """An id that tells apart two state folders that were given one `node_id`."""
    place: str
    """Its host and state folder, for a person."""
    last_tick_at: float
    lease: float
    patience: float
    """How long after the last tick the next is overdue."""
    slots: int
    profiles: tuple[str, ...]
    """The profiles that it may run."""
    is_ticking: bool = True
    """Whether a supervisor is ticking. It is not between passes from cron, nor after it has left."""
    has_left: bool = False
    """Whether its supervisor exited on purpose, so that no further tick is expected."""
    stop: str | None = None
    problems: tuple[str, ...] = ()

    def is_silent(self, now: float) -> bool:
        return not self.has_left and now - self.last_tick_at > self.patience

    def describe_silence(self, now: float) -> str:
        return (
            f"node {self.name} has been silent for {show_duration(now - self.last_tick_at)}. "
            f"Check its supervisor, at {self.place}."
        )

    def is_gone(self, now: float) -> bool:
        """Whether it has not ticked for so long that its runs' leases have ended."""
        return now - self.last_tick_at > self.lease

    def takes_work(self, now: float) -> bool:
        return not (self.has_left or self.stop or self.is_gone(now))


@frozen
class Broadcast:
    """A `stop` or a `resume` for every node, or for one from another."""

    number: int
    stop: str | None
    """The text of the stop file. None resumes."""
    at: float
