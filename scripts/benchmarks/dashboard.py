"""Time each page of the dashboard with 100 repos and 1,000 tasks, and with ten times as many. It needs `chromium`."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from scratch import Scratch

from benchmarks.history import CAMPAIGN, fill

OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
_SIZES = (100, 1_000)
_MOST_RATIO = 2
_SAMPLES = 15
_PAGES = {
    "Inbox": "",
    "Tasks": "tasks",
    "Tasks, searched": "tasks?q=crash+repo-001",
    "A task with a diff of 5,000 lines": "tasks/org/repo-0000/7",
    "A task that failed": "tasks/org/repo-0000/8",
    "Add a task": "new",
    "Campaigns": "campaigns",
    "A campaign in every repo": f"campaigns/{CAMPAIGN}",
    "Repos": "repos",
    "Activity": "activity",
    "Report": "report",
}
# The time from the start of the navigation until a frame has been drawn with the page and all its parts.
_OPENED = """async () => {
  const isThere = () => document.querySelector("main h1") && !document.querySelector("[data-src]:empty");
  while (!isThere()) await new Promise(requestAnimationFrame);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (document.querySelector("main .notice.bad")) throw new Error(document.querySelector("main").innerText);
  return performance.now();
}"""


@contextmanager
def dashboard(repos: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as root:
        scratch = Scratch(Path(root))
        fill(scratch, repos)
        argv = ["autospec-fleet", "dashboard", "--no-browser", "--print-url"]
        with subprocess.Popen(argv, cwd=scratch.folder, env=scratch.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                yield server.stdout.readline().strip()
            finally:
                server.terminate()


def time_to_open(page: Page, url: str) -> float:
    page.goto("about:blank")
    page.goto(url, wait_until="commit")
    return float(page.evaluate(_OPENED))


def time_after_a_button(page: Page, url: str) -> float:
    """A button makes the next page wait for a new reading of the whole fleet, as the first of all does."""
    time_to_open(page, url)
    began = time.perf_counter()
    page.get_by_role("button", name="Stop", exact=True).click()
    page.get_by_role("button", name="Resume", exact=True).first.wait_for()
    took = time.perf_counter() - began
    page.get_by_role("button", name="Resume", exact=True).first.click()
    page.get_by_role("button", name="Stop", exact=True).wait_for()
    return 1000 * took


def measure(page: Page, repos: int) -> dict[str, list[float]]:
    """Open the pages in turn, so that each is timed both while the fleet is being read again and between readings."""
    with dashboard(repos) as url:
        times = {"The first page after the start": [time_to_open(page, url)]}
        for _ in range(_SAMPLES):
            for name, path in _PAGES.items():
                times.setdefault(name, []).append(time_to_open(page, f"{url}#/{path}"))
        return times | {"The page after a button": [time_after_a_button(page, url) for _ in range(3)]}


def main() -> int:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        small, large = (measure(page, repos) for repos in _SIZES)
    print(f"| Page | {_SIZES[0]:,} repos | {_SIZES[1]:,} repos | Ratio | Slowest with {_SIZES[1]:,} |")
    ratios = {}
    for name in small:
        first, second = statistics.median(small[name]), statistics.median(large[name])
        ratios[name] = second / first
        print(f"| {name} | {first:,.0f} ms | {second:,.0f} ms | {ratios[name]:.1f} | {max(large[name]):,.0f} ms |")
    highest = max(ratios[name] for name in _PAGES)
    print(f"Of the pages that wait for no reading, the highest ratio is {highest:.2f}. The target is {_MOST_RATIO}.")
    return int(highest > _MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
