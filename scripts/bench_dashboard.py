"""Time the dashboard with 1,000 repos, 1,000 ready tasks and 300 ended runs. It needs `chromium` on PATH."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright
from scratch import Scratch

from fleet.model.folders import StateFolder
from fleet.model.runs import Outcome, Result, Run, RunKind, Usage
from fleet.store.store import Store

OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
KEYSTROKE = """text => {
  const search = document.querySelector("input"), began = performance.now();
  search.value = text;
  search.dispatchEvent(new Event("input"));
  document.body.offsetHeight;
  return performance.now() - began;
}"""


def fill(scratch: Scratch) -> None:
    names = [f"org/repo-{number:03}" for number in range(1000)]
    config = {
        "version": 1,
        "worker": "builtin",
        "parallel_repos": 8,
        "model_profiles": {"script": {"harness": "command", "command": "true"}},
        "repos": [{"url": str(scratch.root / f"{name}.git")} for name in names],
    }
    (scratch.folder / "autospec-fleet.yml").write_text(json.dumps(config))
    state = StateFolder(scratch.folder / ".autospec-fleet")
    state.create()
    with Store.open(state.database) as store, store.transaction():
        for name in names:
            store.tasks.add(name, "Fix the crash", "", (), time.time())
        for number, name in enumerate(names[:300]):
            began = time.time() - 40_000 + 130 * number
            task = store.tasks.of(name)[0]
            store.runs.add(
                Run(str(number), name, RunKind.TASK, "node", "script", began, task_id=task.id, task_key=task.key)
            )
            store.runs.finish(str(number), Result(Outcome.NO_CHANGE, "", began + 900, usage=Usage(cost_usd=1)))


def median_time(action: Callable[[], object]) -> str:
    took = []
    for _ in range(9):
        began = time.perf_counter()
        action()
        took.append(time.perf_counter() - began)
    return f"{1000 * statistics.median(took):.0f} ms"


def time_requests(url: str) -> None:
    address = urlsplit(url)

    def get(path: str) -> bytes:
        with closing(HTTPConnection(address.netloc)) as connection:
            connection.request("GET", f"/api/{path}", headers={"X-Autospec-Token": address.query.removeprefix("t=")})
            return connection.getresponse().read()

    known = json.loads(get("queues"))["version"]
    for path in ("overview", "queues", f"queues?known={known}", "report", "runs/0"):
        print(f"{path}: {median_time(partial(get, path))}, {len(get(path)) / 1000:.1f} kB")


def time_browser(url: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()

        def load() -> None:
            page.goto("about:blank")
            page.goto(f"{url}#/repos")
            page.wait_for_function("() => document.querySelector('tbody')")

        print(f"opening the repos page: {median_time(load)}")
        texts = ("r", "repo-9", "repo-99", "repo-999", "", "repo-5", "slot")
        typed = [page.evaluate(KEYSTROKE, text) for text in texts]
        print(f"a search, with layout: {statistics.median(typed):.0f} ms, at most {max(typed):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        scratch = Scratch(Path(root))
        fill(scratch)
        argv = ["autospec-fleet", "dashboard", "--no-browser", "--print-url"]
        with subprocess.Popen(argv, cwd=scratch.folder, env=scratch.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = server.stdout.readline().strip()
                time_requests(url)
                time_browser(url)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
