"""What the sandbox costs: a small task's time with it and without, and the worker's memory during a large download."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.rig import Fleet, Row, high_water_mark, interleaved, wait_until

_ROUNDS = 21
_MEGABYTE = bytes(1_000_000)
_TEST = "import app\n\n\ndef test():\n    assert app.OK\n"
_DOWNLOAD = """
import http.client, os, sys
proxy = http.client.HTTPConnection(os.environ["HTTP_PROXY"].removeprefix("http://"))
proxy.set_tunnel("127.0.0.1", int(sys.argv[1]))
proxy.request("GET", "/" + sys.argv[2])
response = proxy.getresponse()
assert sum(map(len, iter(lambda: response.read(65536), b""))) == int(sys.argv[2]) * 1_000_000
"""


def sandbox(root: Path) -> Iterator[Row]:
    inside, outside = interleaved(
        _ROUNDS, *(_small_task(root / str(each), is_sandboxed=each) for each in (True, False))
    )
    yield Row("A small task in the sandbox, from `run --drain` to its end", "s", inside, 1.2, outside, "ours without")
    small, large = (_peak_memory(root / f"download-{size}", size) for size in (10, 200))
    yield Row("The worker's peak RSS with 200 MB through the proxy", "MB", large, 1.1, small, "ours with 10 MB")


def _small_task(root: Path, *, is_sandboxed: bool) -> Callable[[], float]:
    """A measure of one task: an agent that adds a line at once, and a check with one pytest test."""
    fleet = Fleet(root, 1, "date +'# %N' >> app.py", verify="python -m pytest -q", sandbox=is_sandboxed)
    seed = fleet.root / "seeds" / "seed" / "seed"
    (seed / "app.py").write_text("OK = True\n")
    (seed / "test_app.py").write_text(_TEST)
    fleet.run("git", "add", "-A", cwd=seed)
    fleet.run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qm", "Test", cwd=seed)
    fleet.run("git", "push", "-q", fleet.urls[0], "main", cwd=seed)

    def measure() -> float:
        fleet.add_tasks(1)
        began = time.perf_counter()
        fleet.run("sh", "-c", "autospec-fleet run --drain 2>/dev/null")
        seconds = time.perf_counter() - began
        assert {(run["outcome"], run["sandboxed"]) for run in fleet.ask("runs")["runs"]} == {("verified", is_sandboxed)}
        return seconds

    measure()  # The first clone, the trial push and the base's check are paid once.
    return measure


def _peak_memory(root: Path, megabytes: int) -> float:
    with _download_server() as port:
        setup = ["python", "-c", _DOWNLOAD, str(port), str(megabytes)]
        agent = "echo downloaded; exec sleep 3600"
        fleet = Fleet(root, 1, agent, setup=setup, sandbox={"allow_hosts": [f"127.0.0.1:{port}"]})
        fleet.add_tasks(1)
        with fleet.running(1) as (_, (worker,)):
            wait_until(lambda: next(fleet.state.runs.glob("*/agent.log")).read_text(), "the agent")
            return high_water_mark(Path(f"/proc/{worker}/status").read_text())


class _Download(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        for _ in range(int(self.path[1:])):
            self.wfile.write(_MEGABYTE)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _download_server() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Download) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
