"""No runaway spending: agents start within their attempts, rounds and budgets, and only a failure is charged."""

from collections import Counter

from tests.chaos.checks.observation import CHARGED, SUCCESSFUL, Finding
from tests.chaos.faults.log import Effect
from tests.chaos.testbed import MAX_ATTEMPTS, MAX_ROUNDS


def no_runaway_spending(seen):
    counted = [entry for entry in seen.journal.entries("started") if not was_interrupted(seen, entry.run)]
    yield from _tasks(seen, counted)
    yield from _rounds(seen, counted)
    yield from _repos(seen, counted)

    failing = seen.journal.runs("failing")
    for run in (run for run in seen.runs.values() if run["outcome"] in CHARGED):
        has_cause = run["id"] in failing | seen.log.killed or seen.met(run, Effect.KILLS)
        # Only one repo has a short `stall_timeout`, which a busy machine can pass too.
        has_cause |= run["outcome"] == "stalled" and "stall_timeout" in seen.bed.remote_of(run["repo"]).settings
        which = f"{run['id']} {run['outcome']}: {run['detail']}"
        yield Finding("charged runs that failed or were killed", which, has_cause)


def was_interrupted(seen, run_id):
    """Whether a fault cut the run short in a way that costs no attempt. The fleet's word alone is not enough."""
    run = seen.runs.get(run_id)
    if run is None or run["outcome"] in (*CHARGED, *SUCCESSFUL):
        return False
    # A lease can also lapse while one supervisor after another is killed.
    has_lapsed = seen.bed.database and "lease" in (run["detail"] or "") and seen.met(run, Effect.NO_SUPERVISOR)
    return bool(has_lapsed) or seen.met(run, Effect.INTERRUPTS)


def _tasks(seen, counted):
    attempts = Counter(entry.task for entry in counted if entry.detail not in ("round", "suite"))
    for task, count in attempts.items():
        allowed = min(MAX_ATTEMPTS, seen.bed.remote_of(task).settings.get("max_usd", MAX_ATTEMPTS))
        yield Finding("tasks within `max_attempts` and `max_usd`", f"{task}: {count} agents", count <= allowed)
        # A node that was out may finish a run that another has already taken over.
        successes = [run for run in seen.runs_of(task, SUCCESSFUL) if run["kind"] == "task"]
        repeats = [run["id"] for run in successes[:-1] if not (seen.bed.database and seen.met(run, Effect.KILLS))]
        yield Finding("tasks whose finished work was not paid for again", f"{task} {repeats}", not repeats)


def _rounds(seen, counted):
    requests = seen.log.requests
    for task, count in Counter(entry.task for entry in counted if entry.detail == "round").items():
        allowed = MAX_ROUNDS + requests[task] * (1 + MAX_ROUNDS)  # A request is a round, and refills the others.
        yield Finding("pull requests within `max_rounds`", f"{task}: {count} rounds", count <= allowed)

    runs = {entry.run for entry in counted}
    readings = Counter((entry.task, entry.detail) for entry in seen.journal.entries("read") if entry.run in runs)
    for (task, word), count in readings.items():  # A request brings back what a failed round left open.
        yield Finding("pieces of feedback that started one round", f"{task} {word}", count <= 1 + requests[task])

    for task, pulls in seen.pulls.items():
        comments = sum(len(seen.comments.get(f"{task.partition('#')[0]}#{pull['number']}", ())) for pull in pulls)
        rounds = sum(run["kind"] == "follow_up" for run in seen.runs_of(task))
        yield Finding("pull requests with only the replies that were due", task, comments <= rounds + requests[task])


def _repos(seen, counted):
    bed = seen.bed
    if remote := bed.of_kind("budgeted"):
        count = sum(entry.repo == remote.name for entry in counted)
        yield Finding("accounts within `daily_usd`", f"{count} agents for ${bed.daily_usd}", count <= bed.daily_usd)
    if remote := bed.of_kind("branch-in-the-way"):
        early = seen.journal.entries("started")[: seen.workload.starts_before_new_prefix]
        has_paid = any(entry.repo == remote.name for entry in early)
        yield Finding("repos that could take no push, and paid no agent", remote.name, not has_paid)
    needless = seen.journal.runs("found-nothing")
    for entry in (entry for entry in counted if entry.detail == "suite"):
        yield Finding("runs of the suite that had an issue", entry.run, entry.run not in needless)
