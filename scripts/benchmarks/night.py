"""A night's work in an npm project and a Python project, beside release 0.1.0 doing the same."""

import json
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from scratch import Scratch

from benchmarks.rig import Row

_RELEASE = "469ced8"
_TASKS, _SLOTS = 12, 4
_COUNT = 'echo "$FLEET_REPO" >> ~/setups'
# A typical fix: a new function, and a test of it.
_AGENT = """sleep 5; n=${FLEET_TASK#*#}
if [ -e package.json ]; then
  echo "exports.fix$n = () => $n;" >> index.js
  echo "test('fix $n', () => expect(require('..').fix$n()).toBe($n));" > test/fix$n.test.js
else
  echo "FIX_$n = $n" >> src/app/__init__.py
  printf 'import app\\n\\ndef test_fix():\\n    assert app.FIX_%s == %s\\n' $n $n > tests/test_fix_$n.py
fi"""
_NPM_FILES = {
    "package.json": json.dumps({"name": "web", "scripts": {"test": "jest"}, "devDependencies": {"jest": "30.5.2"}}),
    "index.js": "exports.one = () => 1;\n",
    "test/one.test.js": "test('one', () => expect(require('..').one()).toBe(1));\n",
    ".gitignore": "node_modules\n",
}
_PYTHON_FILES = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n\n[project]\nname = "app"\nversion = "1"\n',
    "src/app/__init__.py": "ONE = 1\n",
    "tests/test_one.py": "import app\n\n\ndef test_one():\n    assert app.ONE == 1\n",
    ".gitignore": ".venv\n*.egg-info\n__pycache__\n",
}


def night(root: Path) -> Iterator[Row]:
    lock_file = _download_packages(root / "packages")
    ours, setups = _work(root / "ours", root / "packages", lock_file, None)
    theirs, _ = _work(root / "theirs", root / "packages", lock_file, _install_release(root / "release"))
    yield Row(f"A night of {2 * _TASKS} tasks in two projects, wall time", "s", ours, 0.4, theirs, "release 0.1.0")
    yield Row("Most runs of `setup` for one project in that night", "", setups, 2 * _SLOTS)


def _download_packages(folder: Path) -> str:
    """Fetch both projects' dependencies with your own settings, so that no run needs a network. Returns npm's lock."""
    folder.mkdir()
    (folder / "package.json").write_text(_NPM_FILES["package.json"])
    npm = ("npm", "install", "--cache", "npm", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
    subprocess.run((*npm, "--omit-lockfile-registry-resolved=false"), cwd=folder, check=True, capture_output=True)
    pip = (sys.executable, "-m", "pip", "download", "--dest", "wheels", "pytest", "setuptools")
    subprocess.run(pip, cwd=folder, check=True, capture_output=True)
    return (folder / "package-lock.json").read_text()


def _install_release(folder: Path) -> Path:
    """Give the release's code an environment that borrows our libraries, and return the folder with its command."""
    subprocess.run((sys.executable, "-m", "venv", "--without-pip", folder), check=True)
    (libraries,) = folder.glob("lib/*/site-packages")
    code = subprocess.check_output(("git", "archive", _RELEASE, "fleet"), cwd=Path(__file__).parents[2])
    subprocess.run(("tar", "-x", "-C", libraries), input=code, check=True)
    (libraries / "ours.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run((folder / "bin" / "python", "-m", "compileall", "-q", libraries / "fleet"), check=True)
    command = folder / "bin" / "autospec-fleet"
    command.write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -m fleet "$@"\n')
    command.chmod(0o755)
    return command.parent


def _work(root: Path, packages: Path, lock_file: str, release: Path | None) -> tuple[float, int]:
    """The seconds that a drain takes from a cold start, and the most runs of `setup` in one project."""
    scratch = Scratch(root)
    if release:
        scratch.env["PATH"] = f"{release}:{scratch.env['PATH']}"
    pip = f".venv/bin/pip install --quiet --no-index --find-links {packages}/wheels --editable . pytest"
    web = {
        "url": str(scratch.remote("night/web", _NPM_FILES | {"package-lock.json": lock_file})),
        "setup": f"{_COUNT}; npm ci --offline --cache {packages}/npm --ignore-scripts --no-audit --no-fund",
        "verify": "npm test",
    }
    app = {
        "url": str(scratch.remote("night/app", _PYTHON_FILES)),
        "setup": f"{_COUNT}; python -m venv .venv && {pip}",
        "verify": ".venv/bin/python -m pytest -q",
    }
    repos: list[dict[str, object]] = [{**web}, {**app}]
    if not release:
        repos[0] |= {"parallel_tasks": _SLOTS, "setup_inputs": ["package.json", "package-lock.json"]}
        repos[1] |= {"parallel_tasks": _SLOTS, "setup_inputs": ["pyproject.toml"]}
    profiles = {"agent": {"harness": "command", "command": _AGENT}}
    config = {"version": 1, "worker": "builtin", "parallel_repos": _SLOTS, "model_profiles": profiles, "repos": repos}
    (scratch.folder / "autospec-fleet.yml").write_text(json.dumps(config, indent=1))
    for _ in range(_TASKS):
        for name in ("night/web", "night/app"):
            scratch.run("autospec-fleet", "task", "add", name, "Fix the crash")

    began = time.perf_counter()
    scratch.run("sh", "-c", "autospec-fleet run --drain 2>/dev/null")
    seconds = time.perf_counter() - began

    assert [run["outcome"] for run in scratch.ask("runs")["runs"]] == ["verified"] * 2 * _TASKS
    setups = Path(scratch.env["HOME"], "setups").read_text().split()
    return seconds, max(map(setups.count, set(setups)))
