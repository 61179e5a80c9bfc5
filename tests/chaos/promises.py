"""The six promises, checked from outside. What the fleet says of itself is a claim to test, and never evidence.

Each check yields what it looked at, which instance, and whether that was as promised.
"""

from collections import Counter, defaultdict

import psutil

from tests.chaos.stage import MAX_ATTEMPTS, PASSED, PERSONS_NOTE, WITHHELD

_CHARGED = ("verify_failed", "no_change", "agent_failed", "timed_out", "stalled", "lost")


def no_lost_work(stage, _):
    saved, kept = set(), set()
    for node in stage.nodes:
        for remote in stage.remotes:
            patches = stage.people.git(
                stage.checkout(node, remote), "log", "--glob=refs/fleet", "-p", "-m", "--format="
            )
            saved |= {line[1:] for line in patches.splitlines()}
        for path in node.folder.glob("fleet-work/*/*/[!.]*"):
            kept |= set(path.read_text().splitlines())
    for entry in stage.events("wrote"):
        piece = f"{entry.detail}:{entry.run}"
        where = "a kept clone" if piece in kept and piece not in saved else "a ref"
        yield f"pieces of agents' work in {where}", piece, piece in saved or piece in kept
    for (remote, branch), commit in stage.persons_commits.items():
        yield "people's branches untouched", f"{remote.name} {branch}", remote.git("rev-parse", branch) == commit
    for path in stage.persons_files:
        yield "people's files untouched", path, path.exists() and path.read_text() == PERSONS_NOTE


def no_doubles_and_no_strays(stage, faults):
    doubled = {entry.run for entry in stage.events("double")}
    # Another node may take over from a run that was kept from minding its lease.
    doubled |= {entry.run for entry in stage.events("overlap") if entry.detail not in faults.hit}
    for run, starts in Counter(entry.run for entry in stage.events("start")).items():
        yield "agents alone in their repo", run, starts == 1 and run not in doubled
    for task, (remote, branch) in published(stage).items():
        pushes = (remote.path / "logs/refs/heads" / branch).read_text().splitlines()
        yield "branches pushed once", task, len(pushes) == 1
    for node in stage.nodes:
        left = [process.argv for process in node.processes()]
        yield "nodes with no process left", f"{node.name} {left}", not left
    for process in stage.bystanders:
        is_well = process.poll() is None and psutil.Process(process.pid).status() != psutil.STATUS_STOPPED
        yield "bystanders unharmed", process.pid, is_well
    yield from _probes(faults, 2, "stops that succeeded and left no agent")


def no_false_success(stage, _):
    passed = {(entry.task, entry.detail) for entry in stage.events("passed")}
    branches = published(stage)
    for task, (remote, branch) in branches.items():
        tree = remote.git("rev-parse", f"{branch}^{{tree}}")
        yield "branches whose very tree passed verify", task, (task, tree) in passed
    for task, part in stage.parts.items():
        if part in ("liar", "idle"):
            yield "false claims unpublished", task, task not in branches
    for task in stage.nodes[0].report("task", "list")["tasks"]:
        is_claimed = task["state"] in ("published", "done")
        yield "task states that match the remote", task["task"], is_claimed == (task["task"] in branches)


def no_runaway_spending(stage, faults):
    charged = Counter(entry.task for entry in stage.events("start") if entry.run not in faults.excused)
    late = {entry.task for entry in stage.events("late")}
    for task in stage.parts:
        yield "tasks within their allowance", task, charged[task] <= MAX_ATTEMPTS
        yield "tasks never started once published", task, task not in late
    caused = {entry.run for entry in stage.events("failing")} | faults.hit
    for run in _charged(stage):
        which = f"{run['id']} {run['outcome']}: {run['detail']}"
        yield "charged runs whose agent failed, or was killed or frozen", which, run["id"] in caused


def no_silence(stage, faults):
    branches, runs = published(stage), defaultdict(set)
    for entry in stage.events("start"):
        runs[entry.task].add(entry.run)
    ended = {run["id"] for run in stage.nodes[0].report("runs")["runs"] if run["outcome"]}
    tries = Counter(run["task"] for run in _charged(stage))
    listed = {task["task"]: task for task in stage.nodes[0].report("task", "list")["tasks"]}
    for name, part in stage.parts.items():
        yield "tasks with every agent's run on record", name, runs[name] <= ended
        if name not in branches:
            task = listed.get(name, {})
            is_spent = task.get("state") == "parked" and tries[name] >= MAX_ATTEMPTS
            was_hounded = len(runs[name] & faults.excused) > MAX_ATTEMPTS
            is_due = is_spent or (task.get("state") == "held" and (part == "taken" or was_hounded))
            yield "unpublished tasks with a cause and a reason", f"{name} {task}", is_due and task["reason"]
    for path, content in _outputs(stage):
        yield "logs without a traceback", path, b"Traceback" not in content
    yield from _probes(faults, 5, "right answers from status during a fault")


def no_leaks(stage, _):
    for path in (stage.ledger / "environments").iterdir():
        yield "agents' environments without our secrets", path.name, not _holds(path.read_bytes(), WITHHELD)
    for node in stage.nodes:
        for path in (node.root / "output.log", *node.state.rglob("*")):
            if path.is_file() and ".git" not in path.parts:
                yield "files without a secret", path, not _holds(path.read_bytes(), WITHHELD | PASSED)
        for command in (("status",), ("task", "list"), ("runs",), ("report",)):
            yield "reports without a task's escape codes", command, "\x1b[2J" not in node.attempt(*command).stdout
    for path, content in _outputs(stage):
        yield "logs without a task's escape codes", path, b"\x1b[2J" not in content
    yield "traps in task text unsprung", "injected", not (stage.ledger / "injected").exists()


PROMISES = (no_lost_work, no_doubles_and_no_strays, no_false_success, no_runaway_spending, no_silence, no_leaks)


def published(stage):
    """The remote and branch of each task that the fleet has pushed."""
    return {
        f"{remote.name}#{branch.rpartition('-')[2]}": (remote, branch)
        for remote in stage.remotes
        for branch in remote.branches()
        if (remote, branch) not in stage.persons_commits
    }


def _charged(stage):
    return [run for run in stage.nodes[0].report("runs")["runs"] if run["outcome"] in _CHARGED]


def _probes(faults, promise, what):
    return ((what, question, answer) for number, question, answer in faults.probes if number == promise)


def _outputs(stage):
    for node in stage.nodes:
        for path in (node.root / "output.log", *node.state.glob("runs/*/worker.log")):
            yield path, path.read_bytes()


def _holds(content, secrets):
    return any(value.encode() in content for value in secrets.values())
