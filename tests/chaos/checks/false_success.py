"""No false success: a fresh clone of every commit that the fleet pushed passes `setup` and `verify`."""

import shlex
import subprocess
import tempfile

from tests.chaos.checks.observation import SUCCESSFUL, Finding
from tests.chaos.remotes import BY_A_PERSON
from tests.chaos.repo_kinds import FILES


def no_false_success(seen):
    failing = seen.journal.runs("failing")
    for push in (push for push in seen.pushes if push.is_ours):
        which = f"{push.task} {push.commit}"
        run = next((run for run in seen.runs_of(push.task, SUCCESSFUL) if run["commit"] == push.commit), None)
        yield Finding("pushed commits of a run that did its work", which, run and run["id"] not in failing)
        has_agent = run and run["id"] in seen.journal.runs("started")  # A round may only have merged the base.
        work = [f"work-{run['id']}", f"new-{run['id']}"] if has_agent else []
        failure = _failure_in_a_fresh_clone(seen.bed, push, [*FILES, *push.remote.kind.files, *work])
        yield Finding("pushed commits that pass in a fresh clone", f"{which} {failure}", failure is None)

    for remote in seen.bed.remotes:
        yield from _signatures(remote)
    for name, task in seen.claims.tasks.items():
        if task["state"] == "published":
            lacks_pull = seen.bed.remote_of(name).kind.is_on_forge and name not in seen.pulls
            yield Finding("tasks called published that are", name, seen.pushes_of(name, ours=True) and not lacks_pull)
        elif task["state"] == "done":
            yield Finding("tasks called done that are merged", name, seen.pull_states(name) == ["merged"])


def _failure_in_a_fresh_clone(bed, push, paths):
    """The end of the output if the commit lacks a path or fails its repo's commands, and otherwise None."""
    settings = push.remote.settings
    steps = (
        f"git clone -qn {shlex.quote(str(push.remote.path))} . && git checkout -q {push.commit}",
        f"ls {shlex.join(paths)} >/dev/null",
        settings["setup"],
        settings["verify"],
        push.remote.kind.expect,
    )
    with tempfile.TemporaryDirectory(dir=bed.root) as folder:
        script = " && ".join(f"({step})" for step in steps)
        done = subprocess.run(["sh", "-xc", script], cwd=folder, env=bed.people.env, capture_output=True, text=True)
    return done.stderr[-300:] if done.returncode else None


def _signatures(remote):
    for commit in remote.git("log", "-z", "--pretty=raw", "--branches=*/task-[!0]*").split("\0"):
        if commit and f"    {BY_A_PERSON}" not in commit and "    Merge pull request" not in commit:
            is_signed = "\ngpgsig " in commit and ("Signed-off-by:" in commit or not remote.settings.get("sign_off"))
            yield Finding("commits signed, and signed off where that is set", f"{remote.name} {commit[:47]}", is_signed)
