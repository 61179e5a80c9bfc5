"""What the agents did, by their own account. `agent.sh` writes it, outside the fleet's folders."""

import threading
from typing import NamedTuple


class Entry(NamedTuple):
    event: str
    run: str
    task: str
    """A task's name, or for a run of the suite the repo's."""
    node: str
    detail: str = ""

    @property
    def repo(self):
        return self.task.partition("#")[0]


class Journal:
    def __init__(self, path):
        path.touch()
        self._path = path
        self._entries = []
        self._size = 0
        self._lock = threading.Lock()

    def entries(self, event=None):
        with self._lock, self._path.open("rb") as file:
            file.seek(self._size)
            whole_lines = b"".join(line for line in file if line.endswith(b"\n"))
            self._size += len(whole_lines)
            self._entries += [Entry(*line.split()) for line in whole_lines.decode().splitlines()]
            return [entry for entry in self._entries if event in (None, entry.event)]

    def runs(self, event):
        """The ids of the runs whose agents noted that event."""
        return {entry.run for entry in self.entries(event)}
