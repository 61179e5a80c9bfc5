"""What it costs to read the results of a very large suite."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Row

_TESTS = 100_000
_READER = f"""
import os, sys
from pathlib import Path
from types import SimpleNamespace
from fleet.evidence.reports.collector import ReportCollector

source, destination, *globs = sys.argv[1:]
collector = ReportCollector(SimpleNamespace(verify=(), test_reports=globs), Path("clone"), Path("scratch"), {{}})
os.rename(source, destination)
report = collector.finish()
assert len(report.verdicts) == {_TESTS} and report.is_complete
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
_WHY = "AssertionError: the total is wrong. " * 20


def results(root: Path) -> Iterator[Row]:
    forms = (("JUnit XML", _junit(), "clone/report.xml", ("*.xml",)), ("pytest", _events(), "scratch/events/run", ()))
    for form, lines, destination, globs in forms:
        folder = root / form
        for name in ("clone", "scratch"):
            (folder / name).mkdir(parents=True)
        with (folder / "results").open("w") as file:
            file.writelines(lines)
        kibibytes = subprocess.check_output([sys.executable, "-c", _READER, "results", destination, *globs], cwd=folder)
        yield Row(f"Peak RSS to read {_TESTS:,} test results from {form}", "MB", int(kibibytes) * 1024 / 1e6, 100)


def _tests() -> Iterator[tuple[str, str, bool]]:
    """Each test's file, its name, and whether it fails."""
    for number in range(_TESTS):
        name = f"test_the_total_includes_tax_and_shipping[customer-{number}]"
        yield f"tests/checkout/test_cart_{number // 100}.py", name, number % 10 == 0


def _junit() -> Iterator[str]:
    yield "<testsuite>"
    for file, name, fails in _tests():
        failure = f'<failure message="{_WHY}">{_WHY}</failure>' if fails else ""
        yield f'<testcase classname="{file}" name="{name}">{failure}<system-out>{"." * 300}</system-out></testcase>\n'
    yield "</testsuite>"


def _events() -> Iterator[str]:
    for file, name, fails in _tests():
        yield f"failed\t{file}::{name}\t{_WHY}\n" if fails else f"passed\t{file}::{name}\t\n"
    yield "complete\t\t\n"
