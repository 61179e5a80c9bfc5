"""Fills a fleet's store with a made-up history of ten tasks in each repo, for timing what reads it."""

import json
import time
from dataclasses import replace

from scratch import Scratch

from fleet.model.agent_report import AgentReport
from fleet.model.campaigns import Campaign
from fleet.model.evidence import Check, Evidence, FileStat, Results
from fleet.model.folders import StateFolder
from fleet.model.routing import Routing, TaskText
from fleet.model.runs import Outcome, Result, Run, RunKind, Usage
from fleet.model.tasks import Change, Task, TaskState
from fleet.model.units import DAY, HOUR
from fleet.store.store import Store
from fleet.supervisor.intake.routers import RouterCache

CAMPAIGN = "node-22"
_TITLE = "Fix the crash on an empty cart"
_LOG = "".join(
    f"tests/test_cart.py::test_{number} {'FAILED' if number == 90 else 'PASSED'}\n" for number in range(5200)
)


def fill(scratch: Scratch, repos: int, *, attempts_last_night: int = 2) -> None:
    """Each repo has six merged tasks, one published, one parked, one ready and one in a campaign.

    The merged tasks had two runs each. Those of the published and the parked task were last night.
    """
    names = [f"org/repo-{number:04}" for number in range(repos)]
    config = {
        "version": 1,
        "worker": "builtin",
        "parallel_repos": 8,
        "model_profiles": {"script": {"harness": "command", "command": "true"}},
        "accounts": {"script": {"daily_usd": 10_000}},
        "repos": [{"url": str(scratch.root / "remotes" / f"{name}.git")} for name in names],
    }
    (scratch.folder / "autospec-fleet.yml").write_text(json.dumps(config))
    state, now = StateFolder(scratch.folder / ".autospec-fleet"), time.time()
    state.create()
    base, commit = _checkout_with_a_large_change(scratch, names[0])
    with Store.open(state.database) as store, store.transaction():
        route = RouterCache(store, store.now).router(Routing()).route(TaskText(_TITLE, ""), Task("", "", _TITLE))
        store.campaigns.add(Campaign(CAMPAIGN, "Move to Node 22", created_at=now))
        store.tasks.add_all([Task(name, CAMPAIGN, "Move to Node 22", campaign=CAMPAIGN) for name in names], now)
        for place, name in enumerate(names):
            tasks = [Task(name, str(number), _TITLE, route=route) for number in range(1, 10)]
            store.tasks.add_all(tasks, now - 60 * DAY)
            for task, ending in zip(
                tasks, [TaskState.DONE] * 6 + [TaskState.PUBLISHED, TaskState.PARKED], strict=False
            ):
                ago, runs = (int(task.key) * 9 * DAY, 2) if ending is TaskState.DONE else (HOUR, attempts_last_night)
                _add_history(store, task, ending, runs, now - ago - 10 * HOUR * place / repos, base, commit)
        store.tasks.date_endings(now - 9 * DAY)
        for task in store.tasks.of(names[0]):
            if task.run_id:
                state.run(task.run_id).path.mkdir(parents=True)
                state.run(task.run_id).log("verify").write_text(_LOG)


def _add_history(
    store: Store, task: Task, ending: TaskState, runs: int, ended_at: float, base: str, commit: str
) -> None:
    is_pushed = ending is not TaskState.PARKED
    for number, passes in enumerate([False] * (runs - 1) + [is_pushed]):
        run_id, began = f"{task.id}-{number}", ended_at - 20 * (runs - number)
        run = Run(run_id, task.repo, RunKind.TASK, "local", "script", began, task.id, task.key, base)
        store.runs.add(replace(run, route=task.route, account="script"))
        store.runs.finish(run_id, replace(_result(run_id, base, commit, passes=passes), ended_at=began + 15))
    change = Change(f"fleet/task-{task.key}", commit, is_merged=ending is TaskState.DONE) if is_pushed else None
    if change:
        store.runs.mark_published(run_id, change.branch)
    reason = (
        "verified, and pushed." if is_pushed else f"parked after {runs} attempts. Its last run ended as verify_failed."
    )
    store.tasks.advance(task, replace(task, state=ending, run_id=run_id, change=change, reason=reason))


def _result(run_id: str, base: str, commit: str, *, passes: bool) -> Result:
    def check(name: str, of: str, code: int) -> Check:
        return Check(of, code, 12.0, f".autospec-fleet/runs/{run_id}/{name}.log", is_reported=True)

    tests = tuple(f"tests/test_cart.py::test_{number}" for number in range(3))
    evidence = Evidence(
        "pytest",
        check("verify", commit, int(not passes)),
        check("base", base, 0),
        ("tests/test_cart.py",),
        check("before", base, 1),
        results=Results(5200, now_pass=tests) if passes else Results(5200, now_fail=tests),
    )
    return Result(
        Outcome.VERIFIED if passes else Outcome.VERIFY_FAILED,
        "verify passed." if passes else f"verify failed in {tests[0]}.",
        commit_id=commit,
        usage=Usage(0.4, 90_000, 4_000),
        evidence=evidence,
        report=AgentReport(title=_TITLE, summary="The total now handles an empty cart. " * 10),
        changes=tuple(FileStat(f"src/part_{number}.py", 20, 3) for number in range(5)),
        files_changed=5,
    )


def _checkout_with_a_large_change(scratch: Scratch, name: str) -> tuple[str, str]:
    """Returns the base, and a commit that adds 5,000 lines in 50 files."""
    checkout = scratch.folder / ".autospec-fleet" / "repos" / name.replace("/", "__")
    scratch.run("git", "clone", "-q", scratch.remote(name, {"README": "hello\n"}), checkout)
    for number in range(50):
        lines = (f"    total_{line} = price(cart, {line}) + tax(cart, {line})\n" for line in range(100))
        (checkout / f"part_{number}.py").write_text("".join(lines))
    scratch.run("git", "add", ".", cwd=checkout)
    scratch.run("git", "-c", "user.name=demo", "-c", "user.email=demo@localhost", "commit", "-qm", "Add", cwd=checkout)
    base, commit = scratch.run("git", "rev-parse", "HEAD^", "HEAD", cwd=checkout).split()
    return base, commit
