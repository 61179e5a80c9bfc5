"""Real test runners on tiny projects, with and without the collection of their results."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

from fleet.evidence.reports.collector import ReportCollector
from tests.support.builders import a_repo
from tests.support.waiting import missing

TOOLS = Path(__file__).parents[2] / ".test-tools"


class Project:
    """Its paths have spaces, and its environment is built from nothing."""

    def __init__(self, root):
        self.root = root
        self.clone = root / "the clone"
        self.clone.mkdir()
        (root / "home").mkdir()
        (root / "programs").mkdir()
        path = f"{root / 'programs'}:{Path(sys.executable).parent}:/usr/bin:/bin"
        self.env = {"HOME": str(root / "home"), "PATH": path, "LANG": "C.UTF-8", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.status = self.output = self.plain_output = None

    def use(self, tool, *programs, folder=None):
        for name in programs:
            found = shutil.which(name, path=folder)
            target = found or missing(f"{name} is not installed; run scripts/install-test-tools {tool}")
            (self.root / "programs" / name).symlink_to(target)

    def write(self, files):
        for name, text in files.items():
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            (self.clone / name).write_text(dedent(text).lstrip("\n"))

    def collector(self, verify="true", **settings):
        self.scratch = Path(tempfile.mkdtemp(prefix="scratch space ", dir=self.root))
        repo = a_repo(verify=("sh", "-c", verify), **settings)
        return ReportCollector(repo, self.clone, self.scratch, self.env)

    def collect(self, verify, **settings):
        collector = self.collector(verify, **settings)
        self.status, self.output = self._run(collector.command[2], collector.env)
        for line in self.output.splitlines(keepends=True):
            collector.read_line(line.encode())
        return collector.finish()

    def check(self, verify, **settings):
        """Collect the results, and assert that the exit code is the same without collecting."""
        plain_status, self.plain_output = self._run(verify, {})
        report = self.collect(verify, **settings)
        assert self.status == plain_status, self.output
        return report

    def _run(self, verify, overlay):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(["sh", "-c", verify], cwd=self.clone, env=self.env | overlay, text=True, **streams)
        print(done.stdout)
        return done.returncode, done.stdout
