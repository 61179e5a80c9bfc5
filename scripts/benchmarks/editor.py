"""Time opening the config editor with 100 and with 1,000 repos. It needs `chromium` on PATH."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from scratch import Scratch

from benchmarks.dashboard import OFFLINE

SIZES = (100, 1000)
ROUNDS = 9
TARGET = 2.0
TOOLS = Path(__file__).parents[2] / ".test-tools" / "gitea" / "bin"
# Each is the page's own clock at the first frame in which the selector matches.
MOMENTS = """() => Promise.all(["[role=switch]", "main[aria-busy=false]"].map((selector) => new Promise((resolve) => {
  const look = () => document.querySelector(selector) ? resolve(performance.now()) : requestAnimationFrame(look);
  look();
})))"""
EDITABLE = "page, until the list can be edited"
CHECKED = "page, until the file is validated too"
WHOLE = "command and page, until validated"


def fleet_of(root: Path, size: int) -> Scratch:
    scratch = Scratch(root / str(size))
    scratch.env["PATH"] += f":{TOOLS}"  # For gh. It has no login, so it asks no server.
    scratch.env |= {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"}
    entries = (f"  - url: https://github.com/org/repo-{number}.git\n    max_attempts: 2\n" for number in range(size))
    head = "worker: builtin\nverify: make test\nmodel_profiles: {sonnet: {model: sonnet}}\nrepos:\n"
    (scratch.folder / "autospec-fleet.yml").write_text(head + "".join(entries))
    return scratch


def open_once(browser: Browser, scratch: Scratch) -> dict[str, float]:
    """Start the command and open its page in a new tab. Return the milliseconds that each stage took."""
    argv = ["autospec-fleet", "gui", "--no-browser", "--print-url"]
    with browser.new_page() as page:
        began = time.perf_counter()
        with subprocess.Popen(argv, cwd=scratch.folder, env=scratch.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                page.goto(server.stdout.readline().strip(), wait_until="commit")
                editable, checked = page.evaluate(MOMENTS)
                return {EDITABLE: editable, CHECKED: checked, WHOLE: 1000 * (time.perf_counter() - began)}
            finally:
                server.terminate()


def main() -> int:
    with tempfile.TemporaryDirectory() as root, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        fleets = [fleet_of(Path(root), size) for size in SIZES]
        # The sizes take turns, so that other load on the machine slows both alike.
        rounds = [[open_once(browser, fleet) for fleet in fleets] for _ in range(ROUNDS)]
    print(f"Opening the editor with {SIZES[0]:,} and {SIZES[1]:,} repos, median of {ROUNDS}:")
    is_missed = False
    for stage in (EDITABLE, CHECKED, WHOLE):
        small, large = (statistics.median(each[stage] for each in runs) for runs in zip(*rounds, strict=True))
        is_met = large <= TARGET * small
        is_missed |= not is_met
        verdict = "within" if is_met else "MISSES"
        print(f"  {stage}: {small:.0f} ms and {large:.0f} ms, {large / small:.2f}x, {verdict} {TARGET:g}x")
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
