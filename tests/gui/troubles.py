"""A fleet after one night in which everything happened. Its runs are real, and its agents are scripts."""

import json
import shlex
import sqlite3
from contextlib import closing

from tests.support.agents import refused_by_claude
from tests.support.fleet import SCRIPTED_AGENT
from tests.support.hooks import task_hook
from tests.support.subtasks import THREE, proposes

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
SECRET = "ghp_" + "Zq8" * 12
UNITTEST = "python -B -m unittest"
APP = "def total(amounts):\n    return sum(amounts)\n"
TEST = """\
import unittest

from app import total


class {name}(unittest.TestCase):
    def test_{test}(self):
        self.assertEqual(total({given}), {wanted})
"""
FILES = {"app.py": APP, "test_app.py": TEST.format(name="Total", test="adds", given=[1, 2], wanted=3)}
SKIPS_NONE = "def total(amounts):\n    return sum(filter(None, amounts))\n"
NEW_TEST = TEST.format(name="Gaps", test="skips_missing_amounts", given=[1, None], wanted=1)


def writes(files, **report):
    lines = [f"printf %s {shlex.quote(text)} > {shlex.quote(name)}" for name, text in files.items()]
    return "\n".join([*lines, f'printf %s {shlex.quote(json.dumps(report))} > "$FLEET_REPORT"'])


def make_trouble(fleet):
    """Returns each task's name, by what becomes of it."""
    refused_by_claude(fleet, 401, "Not logged in.")
    red = FILES | {"app.py": "def total(amounts):\n    return 0\n"}
    keys = {
        "api": {"verify": UNITTEST},
        "billing": {"verify": UNITTEST},
        "ledger": {"verify": UNITTEST, "on_red_base": "hold"},
        "site": {"verify": None},
        "deploy": {"protected_paths": ["ci/**"]},
        "mobile": {"profile": "claude"},
        "search": {"setup": "echo 'error: no such package: lucene'; exit 1"},
    }
    remotes = {name: fleet.remote(f"example/{name}", red if name == "ledger" else FILES) for name in keys}
    task_hook(remotes["deploy"], "pre-receive", "! git cat-file -e $new:huge 2>/dev/null || { echo too big; exit 1; }")
    fleet.configure(
        *((remotes[name], {"verify": "true"} | keys[name]) for name in keys if name != "site"),
        remotes["site"],
        ("http://127.0.0.1:1/example/archive.git", {"tracker": "gitea"}),  # It has no token, so nothing is sent.
        verify=None,
        max_attempts=1,
        default_profile="script",
        routing={"on_doubt": "ask"},
        model_profiles={"script": {"harness": "command", "command": SCRIPTED_AGENT}, "claude": {"harness": "claude"}},
    )
    fix = writes({"app.py": SKIPS_NONE, "test_gaps.py": NEW_TEST}, title="Skip missing amounts", summary=MARKUP)
    skip = r"sed -i '/def test/i\    @unittest.skip(1)' test_app.py"
    ask = writes({}, status="question", summary="Day first, or month first?")
    scripts = {
        "proved": ("api", "Fix the crash on a missing amount", fix),
        "passing": ("api", f"Fix the comment {MARKUP}", f"echo '{MARKUP}' | tee '<b>notes.txt'"),
        "doubtful": ("billing", "Fix the failing rounding test", skip),
        "failed": ("billing", "Fix the tax on each line", writes({"app.py": "def total(amounts):\n    return 4\n"})),
        "red base": ("ledger", "Fix the export of totals", "echo '# Totals' >> app.py"),
        "unchecked": ("site", "Fix the broken link in the footer", "seq 5000 > links.txt; git mv app.py 'ä b.py'"),
        "secret": ("site", "Fix the release script", f"echo 'token = {SECRET[:9]}''{SECRET[9:]}' > release.cfg"),
        "question": ("site", "Fix the date format", ask),
        "split": ("site", "Fix the parser, and add a CLI", proposes(THREE)),
        "route": ("site", "Odds and ends", "true"),
        "protected": ("deploy", "Fix the cache key in CI", "mkdir ci; echo key > ci/cache"),
        "refused": ("deploy", "Fix the missing fixture", "echo data > huge"),
        "login": ("mobile", "Fix the crash at launch", "true"),
        "setup": ("search", "Fix the ranking of old results", "true"),
    }
    names = {what: fleet.add(remotes[repo], script, title=title) for what, (repo, title, script) in scripts.items()}
    campaign = ("campaign", "add", "licence", "Add the licence", "--repo", "*/api", "--repo", "*/site", "--canary", "1")
    fleet.ask(*campaign, "--body-file", "-", stdin="#!\necho MIT > LICENSE\n")
    fleet.drain(code=1)
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
        database.execute("UPDATE holds SET until = until + 3600")  # So that no reason changes while a test reads it.
    return names
