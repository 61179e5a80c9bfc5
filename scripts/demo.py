"""Five repositories with real faults, drained by the real daemon with ruff and codespell as the agents.

Three faults are within the tools' reach, and one only after an escalation. The fifth is not, and must not be published.
One of the published branches then gets a follow-up round.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from scratch import Scratch

from fleet.model.settings import SandboxSettings
from fleet.sandbox.availability import why_unavailable


@dataclass(frozen=True)
class Project:
    name: str
    task: str
    profile: str
    source: str
    assertion: str
    ends: str = "published"

    def files(self) -> dict[str, str]:
        test = (
            "import unittest\n\nimport app\n\n\nclass AppTest(unittest.TestCase):\n"
            f"    def test_app(self):\n        self.assertEqual({self.assertion})\n"
        )
        return {"app.py": self.source, "test_app.py": test, ".gitignore": "__pycache__/\n"}


PROJECTS = (
    Project(
        name="demo/greeter",
        task="Fix the spelling of the greeting",
        profile="spelling",
        source='def greet(name):\n    return f"Welcome, {name}. You will recieve a mesage."\n',
        assertion='app.greet("all"), "Welcome, all. You will receive a message."',
    ),
    Project(
        name="demo/geometry",
        task="Importing the module fails",
        profile="lint",
        source="import math\nimport removed_dependency\n\n\ndef diagonal(a, b):\n    return math.hypot(a, b)\n",
        assertion="app.diagonal(3, 4), 5",
    ),
    Project(
        name="demo/tally",
        task="Large counts never compare as equal",
        profile="lint",
        source="def is_thousand(text):\n    return int(text) is 1000\n",
        assertion='app.is_thousand("1000"), True',
    ),
    Project(
        name="demo/basket",
        task="A new basket holds the last one's items",
        profile="lint",
        source="def put(item, basket=[]):\n    basket.append(item)\n    return basket\n",
        assertion='(app.put("tea"), app.put("jam")), (["tea"], ["jam"])',
    ),
    Project(
        name="demo/ledger",
        task="The total is wrong",
        profile="lint",
        source="import os\n\n\ndef total(amounts):\n    return sum(amounts[1:])\n",
        assertion="app.total([1, 2, 3]), 6",
        ends="held",
    ),
)

SETTINGS = """\
version: 1
worker: builtin
sandbox: SANDBOX
parallel_repos: 2
max_attempts: 2
retry_backoff: 1s
verify: [python, -m, unittest]

model_profiles:
  lint: {harness: command, command: ruff check --isolated --no-cache --select F --fix, escalate_to: bolder}
  bolder: {harness: command, command: ruff check --isolated --no-cache --select B --fix --unsafe-fixes}
  spelling: {harness: command, command: [codespell, -w], max_parallel: 1}

repos:
"""


def main() -> int:
    began = time.monotonic()
    scratch = Scratch(Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(prefix="autospec-fleet-demo-")))

    def show(*arguments: str) -> None:
        print(f"\n$ autospec-fleet {shlex.join(arguments)}", flush=True)
        subprocess.run(["autospec-fleet", *arguments], cwd=scratch.folder, env=scratch.env, check=False)

    remotes = {project: scratch.remote(project.name, project.files()) for project in PROJECTS}
    entries = (f'  - {{url: "{remote}", profile: {project.profile}}}\n' for project, remote in remotes.items())
    obstacle = why_unavailable(SandboxSettings(), scratch.env)
    print(f"The demo runs without a sandbox, because {obstacle}" if obstacle else "Every run is in a sandbox.")
    settings = SETTINGS.replace("SANDBOX", "false" if obstacle else "true")
    (scratch.folder / "autospec-fleet.yml").write_text(settings + "".join(entries))

    show("sync")
    for project in PROJECTS:
        show("task", "add", project.name, project.task)
    show("run", "--drain")
    show("status")

    # A reviewer adds a line with a new typo to one of the branches, and asks for another round.
    greeter, branch = scratch.root / "review", "fleet/task-1"
    scratch.run("git", "clone", "--quiet", "--branch", branch, str(remotes[PROJECTS[0]]), str(greeter))
    (greeter / "README.md").write_text("Greets each visitor seperately.\n")
    scratch.run("git", "add", "README.md", cwd=greeter)
    scratch.run(
        "git",
        "-c",
        "user.name=Reviewer",
        "-c",
        "user.email=reviewer@localhost",
        "commit",
        "-q",
        "--message=Add a README",
        cwd=greeter,
    )
    scratch.run("git", "push", "--quiet", cwd=greeter)
    show("task", "follow-up", "demo/greeter#1", "Fix the spelling in the new README too")
    show("run", "--drain")
    scratch.run("git", "pull", "--quiet", "--ff-only", cwd=greeter)
    print(f"\nThe round added to the reviewer's commit:\n{scratch.run('git', 'log', '--oneline', cwd=greeter)}", end="")
    was_followed_up = "separately" in (greeter / "README.md").read_text()

    print("\nBranches on the remotes:")
    pushed = set()
    for project, remote in remotes.items():
        for branch in scratch.run(
            "git", "branch", "--format=%(refname:short)", "--list", "fleet/*", cwd=remote
        ).split():
            pushed.add(project.name)
            change = scratch.run("git", "diff", "--shortstat", "main", branch, cwd=remote).strip()
            print(f"  {project.name:14} {branch}  {change}")

    states = {task["task"]: task["state"] for task in scratch.ask("task", "list")["tasks"]}
    expected = {f"{project.name}#1": project.ends for project in PROJECTS}
    published = {project.name for project in PROJECTS if project.ends == "published"}
    escalated = [run["repo"] for run in scratch.ask("runs")["runs"] if run["profile"] == "bolder"]
    if (states, pushed, escalated) != (expected, published, ["demo/basket"]) or not was_followed_up:
        print(f"\nThe demo went wrong: expected {expected}, found {states}. See {scratch.folder}.")
        return 1
    print(f"\n{len(pushed)} verified branches in {time.monotonic() - began:.1f}s; demo/basket took an escalation.")
    print("demo/ledger fails its tests with and without the change, so nothing of it was pushed.")
    print(f"The fleet is in {scratch.folder}. Try `why demo/ledger` there, and delete it when you are done.")
    show("report")
    return 0


if __name__ == "__main__":
    sys.exit(main())
