"""What goes on around a fleet in any case: a service manager, the passing of time, and maintainers who merge."""

import time

from tests.chaos.testbed import MAX_OPEN_PULLS

_INTERVAL = 4


class Upkeep:
    def __init__(self, bed):
        self._bed = bed
        self._done_at = self._news_at = time.monotonic()
        self._entries = 0

    @property
    def silence(self):
        """The seconds since an agent last wrote to the journal."""
        return time.monotonic() - self._news_at

    def step(self, *, is_calm):
        """Call this often. Most of the work is done only every few seconds, and it then returns True."""
        bed = self._bed
        for node in bed.nodes:
            node.keep_supervised()
        if (entries := len(bed.journal.entries())) != self._entries:
            self._entries, self._news_at = entries, time.monotonic()
        if time.monotonic() - self._done_at < _INTERVAL:
            return False

        bed.nodes[0].end_back_offs(even_on_issues=is_calm)
        for node in bed.nodes:
            if node.locks["stop"].acquire(blocking=False):
                if (node.state / "stop").exists():  # A fault made the `resume` after a stop fail.
                    node.attempt("resume")
                node.locks["stop"].release()
        for remote in bed.forge_remotes:
            if len(pulls := remote.open_pulls()) >= MAX_OPEN_PULLS:
                remote.end_pull(min(pulls, key=lambda pull: pull["number"]))
        self._done_at = time.monotonic()
        return True
