"""A state folder as a release wrote it, kept as text in a folder named after that release.

`scripts/record-state` writes the one for the current version. Those of earlier releases are never edited.
"""

import hashlib
import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from fleet.model.units import show_time
from fleet.process.locks import is_held
from fleet.store.migrate import MIGRATIONS
from tests.support.fleet import Fleet
from tests.support.waiting import until

RELEASES = Path(__file__).with_name("written-by")
QUESTIONS = {
    "status": ("status",),
    "runs": ("runs",),
    "tasks": ("task", "list"),
    "report": ("report",),
    "stats": ("route", "stats"),
    "campaigns": ("campaign", "list"),
}
CORRECTED = "Tidy the quarterly ledger"
SENTENCES = {"reason", "reasons", "detail", "headline", "clears_when", "command"}
BY_THE_CLOCK = {"since", "until", "observed_at"}

_ROOT = "@ROOT@"
_EPOCH_TIME = re.compile(r"\b(\d{10}\.\d+|\d\.\d+e\+09)\b")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z")
# Snapshots are named after a hash of absolute paths, so no other folder would read them.
_STATE_FILES = ("stop", "supervisor.json", "runs/*/*", "bases/*/*")
_VERIFY = """echo '<testsuite><testcase name="totals"/></testsuite>' > results.xml; test ! -e broken"""


def record(folder):
    with tempfile.TemporaryDirectory() as root, Fleet(Path(root)) as fleet:
        remote = _do_some_work(fleet)
        texts = {name: text.replace(str(fleet.root), _ROOT) for name, text in _as_text(fleet, remote)}
    for name, text in texts.items():
        for private in (root, sys.prefix, str(RELEASES.parents[2]), f"@{socket.gethostname()}\n"):
            assert private not in text, f"{name} would give away {private!r}"
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in texts.items():
        _write(folder / name, text)


class Restored:
    """A recording laid out under a test's root. Its times are moved up to now, or it would age out of every report."""

    def __init__(self, folder, fleet):
        self._folder = folder
        self._root = str(fleet.root)
        recorded_at = json.loads((folder / "answers" / "report.json").read_text())["until"]
        self._age = max(0, int(time.time() - _seconds(recorded_at)) - 1)

        self.remote = remote = fleet.remote(files={})
        for path in filter(Path.is_file, (folder / "state").rglob("*")):
            _write(fleet.state / path.relative_to(folder / "state"), self._read(path))
        fleet.save(self._read(folder / "autospec-fleet.yml"))
        with closing(sqlite3.connect(fleet.state / "fleet.db")) as database:
            database.executescript(self._read(folder / "fleet.sql"))
        _import(fleet, remote.path, folder / "remote.fast-export")
        fleet.git(fleet.root, "clone", "-q", remote.path, remote.checkout)
        _import(fleet, remote.checkout, folder / "checkout.fast-export")

    def questions(self):
        """Those that the release could be asked."""
        return {path.stem: QUESTIONS[path.stem] for path in self._folder.glob("answers/*.json")}

    def answer(self, question):
        """What the release itself printed."""
        return json.loads(self._read(self._folder / "answers" / f"{question}.json"))

    def _read(self, path):
        text = _EPOCH_TIME.sub(lambda found: repr(float(found[0]) + self._age), path.read_text())
        text = _ISO_TIME.sub(lambda found: show_time(_seconds(found[0]) + self._age), text)
        return text.replace(_ROOT, self._root)


def assert_kept(then, now, place):
    """A later release may add fields, and reword sentences."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), place
        for key in then.keys() - SENTENCES - BY_THE_CLOCK:
            assert_kept(then[key], now[key], f"{place}.{key}")
    elif isinstance(then, list):
        assert len(then) == len(now), place
        for index, pair in enumerate(zip(then, now, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    else:
        assert then == now, place


def migration_digests():
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(MIGRATIONS.glob("*.sql"))}


def _do_some_work(fleet):
    agent = {"harness": "command", "command": r"""eval "$(sed -n '/^#!/,$p' | sed '$d')" """}
    remote = fleet.with_repo(
        setup="echo Installing",
        verify=_VERIFY,
        test_reports=["results.xml"],
        accounts={"team": {"daily_usd": 100}},
        max_attempts=1,
        default_profile="script",
        model_profiles={"script": agent | {"account": "team"}, "spare": dict(agent)},
    )
    remote.git("branch", "fleet/task-3", remote.push({"theirs": "x\n"}, branch="aside"))
    fleet.add(remote, "echo Adding the totals; echo done >> totals; exit", title="Fix the totals")
    fleet.add(remote, "echo oops > broken", title="Add an export")
    fleet.add(remote, "echo done > taken", title="Fix the dates")
    fleet.run("task", "cancel", fleet.add(remote, title=CORRECTED))
    fleet.run("route", "correct", "org/api#4", "--workflow", "tdd")
    fleet.run("campaign", "add", "licence", "Add a licence", "--body-file", "-", stdin="#!\necho MIT > LICENSE\n")
    fleet.drain(code=1)
    fleet.run("task", "follow-up", "org/api#1", "Add the taxes too.")
    fleet.drain()

    late = 'while [ ! -e "$HOME/late.gate" ]; do sleep 0.05; done; echo Ending late; echo done > late'
    fleet.add(remote, late, title="Fix the footer")
    fleet.run("run", "--once")
    fleet.add(remote, "echo done > next", "--label", "priority:high", title="Fix the header")
    fleet.run("pause", "--profile", "spare")
    fleet.run("stop", "--no-wait")
    fleet.open_gate("late")
    until(lambda: not any(map(is_held, fleet.state.glob("runs/*/.lock"))))
    return remote


def _as_text(fleet, remote):
    yield "autospec-fleet.yml", fleet.file.read_text()
    yield "migrations.json", json.dumps(migration_digests(), indent=1) + "\n"
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database:
        yield "fleet.sql", "\n".join(database.iterdump()) + "\n"

    stop = fleet.state / "stop"
    stop.write_text(f"{stop.read_text().rsplit(maxsplit=1)[0]} user@host\n")
    for path in (path for pattern in _STATE_FILES for path in fleet.state.glob(pattern)):
        yield f"state/{path.relative_to(fleet.state)}", path.read_text()

    # Importing these gives the same commit ids, which the database and the results name.
    yield "remote.fast-export", remote.git("fast-export", "--all") + "\n"
    yield "checkout.fast-export", remote.local("fast-export", "--glob=refs/fleet") + "\n"
    for question, arguments in QUESTIONS.items():
        yield f"answers/{question}.json", json.dumps(fleet.json(*arguments), indent=1) + "\n"


def _import(fleet, repository, stream):
    command = ["git", "fast-import", "--quiet"]
    subprocess.run(command, cwd=repository, env=fleet.env, input=stream.read_bytes(), check=True)


def _seconds(iso_time):
    return datetime.fromisoformat(iso_time).timestamp()


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


if __name__ == "__main__":
    record(RELEASES / version("autospec-fleet"))
