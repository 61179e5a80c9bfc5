"""A file that lists hosts, one on each line. Several runs may add to it at once."""

from contextlib import suppress
from pathlib import Path

from fleet.process.files import sync_paths


class HostList:
    def __init__(self, path: Path, most: int) -> None:
        self._path = path
        self._most = most
        self.hosts = list(read_hosts(path))

    def add(self, host: str) -> None:
        if host not in self.hosts and len(self.hosts) < self._most:
            self.hosts.append(host)
            with suppress(OSError):  # A full disk is reported by whatever writes next.
                self._path.parent.mkdir(exist_ok=True)
                with self._path.open("a") as file:
                    file.write(f"{host}\n")
                sync_paths(self._path, self._path.parent)


def read_hosts(path: Path) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(path.read_text(errors="replace").split()))
    except OSError:
        return ()
