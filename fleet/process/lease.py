"""A run's lease as its worker sees it: a moment on this machine's own clock, which needs no database to be read."""

from fleet.model.folders import RunFolder
from fleet.model.frozen import frozen
from fleet.process.clock import uptime
from fleet.process.files import read_record, write_record

_SHUTDOWN_SHARE = 1 / 4
"""The share at the end of a lease that is kept for ending the agent and saving its work."""
_BETWEEN_READS = 0.5


@frozen
class _Lease:
    stop_at: float
    grace: float


def copy_lease(folder: RunFolder, asked_at: float, length: float) -> None:
    """Write a run's lease into its folder, for the worker to read.

    `asked_at` is the uptime from before the database was asked, so the copy can only end too early.
    """
    margin = length * _SHUTDOWN_SHARE
    write_record(folder.lease, _Lease(asked_at + length - margin, grace=margin / 2), durable=False)


class LeaseWatch:
    """Tells a worker when its lease has lapsed. For a run that has no lease, that never happens."""

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.lease
        self._lease = read_record(self._path, _Lease)
        self._read_at = uptime()

    def has_lapsed(self) -> bool:
        now = uptime()
        # Not only at its end: a renewal brings the end nearer if `lease` has been lowered.
        if self._lease and now >= min(self._lease.stop_at, self._read_at + _BETWEEN_READS):
            self._lease, self._read_at = read_record(self._path, _Lease) or self._lease, now
        return self._lease is not None and now >= self._lease.stop_at

    def limit(self, grace: float) -> float:
        return min(grace, self._lease.grace) if self._lease and self.has_lapsed() else grace
