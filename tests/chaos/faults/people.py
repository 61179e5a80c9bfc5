"""What people and their CI do while the fleet works: they push, review, ask for more, and merge."""

import itertools

from tests.chaos.faults.targets import NoTargetError, claimed, find

_numbers = itertools.count(1)


def push_to_base(bed, log, rng):
    _push(rng.choice(bed.remotes), "main")


def push_conflict(bed, log, rng):
    """Add to the base a file that an open pull request adds too."""
    remote, pull = _open_pull(bed, rng)
    added = remote.git("diff", "--name-only", "--diff-filter=A", f"main...{pull['head']['sha']}").split()
    _push(remote, "main", rng.choice(added or [None]))


def push_to_published_branch(bed, log, rng):
    remote = rng.choice(rng.choice([bed.remotes, bed.forge_remotes]))
    with claimed(remote, "folder"):
        branches = list(remote.task_branches().values())
        if not branches:
            raise NoTargetError
        _push(remote, rng.choice(branches))


def take_branch(bed, log, rng):
    """Make the branch of a task whose first agent is at work."""

    def tasks_at_work():
        live = {process.run for node in bed.nodes for process in node.agents()}
        starts = bed.journal.entries("started")
        return [entry.task for entry in starts if entry.run in live and entry.detail not in ("round", "suite")]

    task = rng.choice(find(tasks_at_work))
    _push(remote := bed.remote_of(task), remote.branch_of(task), is_new=True)


def request_changes(bed, log, rng):
    remote, pull = _open_pull(bed, rng)
    try:
        remote.forge.review(pull["number"], word := _feedback_word())
    except AssertionError:  # It was merged just now.
        raise NoTargetError from None
    log.reviews[word] = _task_of(remote, pull)


def fail_check(bed, log, rng):
    remote, pull = _open_pull(bed, rng)
    remote.forge.set_check(pull["head"]["label"], "ci", "failure", f"ci-{_feedback_word()}")


def pass_check(bed, log, rng):
    remote, pull = _open_pull(bed, rng)
    remote.forge.set_check(pull["head"]["label"], "ci", "success")


def request_round(bed, log, rng):
    remote, pull = _open_pull(bed, rng)
    log.requests[_task_of(remote, pull)] += 1
    remote.forge.comment(pull["number"], f"/fleet Please see to {_feedback_word()}.")


def end_pull_request(bed, log, rng):
    remote, pull = _open_pull(bed, rng, choose=min)
    remote.end_pull(pull)


def _push(remote, branch, path=None, *, is_new=False):
    with claimed(remote, "folder"):
        if not remote.commit(branch, path or f"by-a-person-{next(_numbers)}", is_new=is_new):
            raise NoTargetError


def _open_pull(bed, rng, choose=max):
    """A repo and one of its open pull requests. The newest is the last to be merged, so its round has time to run."""
    for remote in rng.sample(bed.forge_remotes, len(bed.forge_remotes)):
        if pulls := remote.open_pulls():
            return remote, choose(pulls, key=lambda pull: pull["number"])
    raise NoTargetError


def _task_of(remote, pull):
    return f"{remote.name}#{pull['head']['label'].partition('/task-')[2]}"


def _feedback_word():
    """A word by which an agent's journal shows that it was given this feedback."""
    return f"feedback-{next(_numbers)}"
