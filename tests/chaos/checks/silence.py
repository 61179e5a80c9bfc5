"""No silence: whatever is not moving has a reason that is true, and every command and issue gives the same one."""

from tests.chaos.checks.observation import CHARGED, SUCCESSFUL, Finding
from tests.chaos.checks.spending import was_interrupted
from tests.chaos.testbed import MAX_ATTEMPTS, MAX_ROUNDS

_LABELS = {
    "published": {"fleet:published"},
    "rounds_used": {"fleet:published"},
    "parked": {"fleet:parked"},
    "branch_taken": {"in-progress-by-bot"},  # Its work is done and waits to be pushed, so no other worker may take it.
}
"""The fleet's labels on an issue, by the code of its task's reason."""


def no_silence(seen):
    yield from _standstill(seen, seen.claims.answers)
    for name, answer in seen.claims.answers.items():
        reported = seen.claims.reported.get(name) or {}
        yield Finding("tasks of which `why` and `report` say the same", name, answer["code"] == reported.get("code"))
    for task, starts in seen.starts.items():
        is_recorded = all(seen.runs.get(entry.run, {}).get("outcome") for entry in starts)
        yield Finding("tasks with every agent's run on record", task, is_recorded)
    for what, is_right in seen.log.answers:
        yield Finding("right answers from `status` during a fault", what, is_right)
    for node in seen.bed.nodes:
        for path in node.logs():
            yield Finding("logs without a traceback", path, b"Traceback" not in path.read_bytes())


def is_at_rest(seen):
    """Whether nothing more is to be expected of the fleet. `report` is asked first, since that takes one command."""

    def explains_all(answers):
        return all(finding.is_as_promised for finding in _standstill(seen, answers))

    return explains_all(seen.claims.reported) and explains_all(seen.claims.answers)


def _standstill(seen, answers):
    """The findings that hold only once the fleet has done all that it can."""
    tasks = seen.claims.tasks
    for name in seen.workload.tasks:
        yield Finding("accepted tasks that the fleet lists", name, name in tasks)
    unfinished = {name: answers.get(name) for name, task in tasks.items() if task["state"] != "done"}
    for name, why in unfinished.items():
        which = f"{name}: {why and (why['code'], why['reason'])}"
        yield Finding("unfinished tasks with a true reason", which, why and why["reason"] and _is_true(seen, name, why))
    if remote := seen.bed.of_kind("suite"):
        is_empty = not any((seen.bed.shared / "suite-queue").iterdir())
        yield Finding("queues that the suite emptied", remote.name, is_empty)

    for name, why in unfinished.items():
        remote, number = seen.bed.remote_of(name), name.partition("#")[2]
        if why and remote.kind.is_on_forge and number.isdigit() and seen.runs_of(name):
            labels = remote.forge.labels(number) - {"auto-implement"}
            is_shown = labels == _LABELS.get(why["code"], set()) and name in seen.comments
            yield Finding("issues that show their task's state", f"{name} {why['code']} {labels}", is_shown)
    for word, name in seen.log.reviews.items():
        if tasks[name]["state"] == "published":
            is_answered = _is_answered(seen, name, word, answers[name])
            yield Finding("reviews that got a round, or a reason why not", f"{name} {word}", is_answered)


def _is_true(seen, name, why):
    """Whether the reason is one that only a person can clear, and the facts bear it out."""
    remote, runs, pulls = seen.bed.remote_of(name), seen.runs_of(name), seen.pull_states(name)
    match why["code"]:
        case "published":
            return seen.pushes_of(name, ours=True) and pulls in ([], ["open"])
        case "rounds_used":
            return pulls == ["open"] and sum(run["kind"] == "follow_up" for run in runs) >= MAX_ROUNDS
        case "parked" | "max_usd":
            max_usd = remote.settings.get("max_usd")
            is_leaky = any(entry.detail == "leaky" for entry in seen.starts.get(name, ()))
            is_spent = len(seen.runs_of(name, CHARGED)) >= MAX_ATTEMPTS or (max_usd and len(runs) >= max_usd)
            return is_spent or pulls == ["closed"] or (is_leaky and ".env" in why["reason"])
        case "budget":
            return sum(run["profile"] == "metered" for run in seen.runs.values()) >= seen.bed.daily_usd
        case "branch_taken":
            return seen.pushes_of(name, ours=False)
        case "pr_limit":
            return _changes_for_people(seen, remote) >= remote.settings["max_open_prs"]
        case "interrupted":
            return sum(was_interrupted(seen, run["id"]) for run in runs) > MAX_ATTEMPTS
    return False


def _changes_for_people(seen, remote):
    """How many of the repo's changes are open pull requests, or are finished and kept back by a person's branch."""
    return sum(
        seen.pull_states(name) == ["open"]
        or bool(name not in seen.pulls and seen.runs_of(name, SUCCESSFUL) and seen.pushes_of(name, ours=False))
        for name in seen.claims.tasks
        if seen.bed.remote_of(name) is remote
    )


def _is_answered(seen, name, word, why):
    if any(entry.detail == word for entry in seen.journal.entries("read")) or why["code"] == "rounds_used":
        return True
    # A round that fails is not tried again, even if that was before its agent could read anything.
    silent = [run for run in seen.runs_of(name) if run["id"] not in seen.journal.runs("read")]
    has_failed_unread = any(run["kind"] == "follow_up" and run["outcome"] not in SUCCESSFUL for run in silent)
    return has_failed_unread or (seen.pushes_of(name, ours=False) and "only on request" in why["reason"])
