"""What remotes require of a push, found out before an agent is paid; and what must not be pushed."""

import subprocess

import pytest

from tests.support.hooks import hook, task_hook
from tests.support.toolchains import configure_git

SIGN_OFF = "Signed-off-by: configured <c@localhost>"


def remote_finding(fleet, code):
    return next(check for check in fleet.json("doctor", code=code)["checks"] if check["subject"].startswith("remote"))


def sign_with_a_new_key(fleet):
    key = fleet.home / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], env=fleet.env, check=True)
    (fleet.home / "signers").write_text(f"c@localhost {key.with_suffix('.pub').read_text()}")
    signing = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": fleet.home / "signers"}
    configure_git(fleet, {"user.name": "configured", "user.email": "c@localhost", "commit.gpgsign": "true", **signing})


@pytest.mark.usefixtures("each_git")
class TestOnEachGit:
    def test_every_pushed_commit_is_signed_and_signed_off_and_the_evidence_names_the_last(self, fleet):
        remote = fleet.with_repo(sign_off=True, verify="git rev-parse HEAD^{tree} >> ~/checked")
        sign_with_a_new_key(fleet)
        own = "date > a; git add a; git commit -qm First --author 'other <o@localhost>'"
        fleet.add(remote, f"{own}; date > b; git add b; git commit -sqm Second; date > c")
        (run,) = fleet.drain()
        pushed = remote.git(
            "log", "--format=%G? %an %s: %(trailers:separator=%x2C,key=Signed-off-by)", "main..fleet/task-1"
        )
        assert pushed.splitlines() == [
            f"G {author} {subject}: {SIGN_OFF}"
            for author, subject in (("configured", "Do it"), ("configured", "Second"), ("other", "First"))
        ]
        assert run["commit"] == run["evidence"]["verify"]["commit"] == remote.git("rev-parse", "fleet/task-1")
        assert remote.git("rev-parse", "fleet/task-1^{tree}") == (fleet.home / "checked").read_text().split()[0]

    def test_branch_in_the_way_is_found_before_any_agent_and_branch_prefix_mends_it(self, fleet):
        remote = fleet.with_repo()
        remote.git("branch", "fleet", "main")
        tasks = [fleet.add(remote) for _ in range(2)]
        assert fleet.drain() == []
        why, finding = fleet.json("why", tasks[1]), remote_finding(fleet, code=1)
        assert (why["needs_you"], 'a branch named "fleet"' in why["reason"]) == (True, True)
        assert (finding["level"], "branch_prefix" in finding["remedy"]) == ("fail", True)

        fleet.configure(remote, branch_prefix="bots/")
        assert [run["branch"] for run in fleet.drain()] == ["bots/task-1", "bots/task-2"]
        assert remote_finding(fleet, code=0)["level"] == "ok"
        assert remote.git("branch", "--format=%(refname:short)").split() == [
            "bots/task-1",
            "bots/task-2",
            "fleet",
            "main",
        ]

    def test_secret_is_not_pushed_and_its_file_is_named(self, fleet):
        remote = fleet.with_repo()
        leaks = {
            ".env": "DATABASE_URL=postgres://app:${P}r7Kq2vX9@db.internal/app",
            "router.py": "KEY = sk-or-${P}v1-" + "0a1b2c3d4e5f6978" * 4,
            "service.py": "KEY = sk-svc${P}acct-" + "Zq8_Lm3-Tx7Vb2Nc5Hd9" * 4,
        }
        tasks = [fleet.add(remote, f'echo "{text}" > {name}') for name, text in leaks.items()]
        fleet.drain(code=1)
        assert remote.branches() == []
        for task, name in zip(map(fleet.task, tasks), leaks, strict=True):
            assert (task["state"], f"not pushed: {name} " in task["reason"]) == ("parked", True), task["reason"]


def test_remote_that_takes_no_push_costs_no_agent_and_fails_doctor(fleet):
    remote = fleet.with_repo()
    refusal = hook(remote, "pre-receive", "echo this token may only read; exit 1")
    assert "this token may only read" in remote_finding(fleet, code=1)["detail"]
    task = fleet.add(remote)
    assert fleet.drain() == []
    assert "this token may only read" in fleet.task(task)["reason"]

    refusal.unlink()
    hook(remote, "post-receive", "cut -d' ' -f3 >> ~/pushes")
    fleet.add(remote)
    fleet.drain()
    assert (remote.branches(), fleet.status()["holds"]) == (["fleet/task-1", "fleet/task-2"], [])
    assert len((fleet.home / "pushes").read_text().split()) == 4  # One trial, its deletion, and the two tasks.


def test_retry_goes_ahead_where_the_remote_refuses_only_the_trial(fleet):
    remote = fleet.with_repo()
    hook(remote, "pre-receive", "read old new ref; git cat-file -e $new:README")
    task = fleet.add(remote)
    assert fleet.drain() == []
    assert f"retry {task}" in fleet.task(task)["reason"]
    fleet.run("retry", task)
    second = fleet.add(remote)
    fleet.drain()
    assert [fleet.task(name)["state"] for name in (task, second)] == ["published", "published"]


def test_key_that_cannot_sign_is_found_before_any_agent(fleet):
    remote = fleet.with_repo()
    configure_git(fleet, {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingKey": fleet.home / "absent"})
    task = fleet.add(remote)
    assert fleet.drain() == []
    assert "git cannot sign" in fleet.task(task)["reason"]


def test_change_that_was_refused_unsigned_is_signed_off_without_another_agent(fleet):
    remote = fleet.with_repo()
    sign_with_a_new_key(fleet)
    task_hook(remote, "pre-receive", "git log -1 --format=%B $new | grep -q Signed-off-by")
    task = fleet.add(remote)
    fleet.drain()
    fleet.configure(remote, sign_off=True)
    (run,) = fleet.drain()
    assert (fleet.task(task)["state"], run["commit"]) == ("published", remote.git("rev-parse", "fleet/task-1"))


def test_signing_leaves_a_merged_branchs_commits_as_they_are(fleet):
    remote = fleet.with_repo(sign_off=True)
    theirs = remote.push({"release": ""}, branch="release")
    fleet.add(remote, "git fetch -q; git merge -q --no-ff --no-edit origin/release")
    fleet.drain()
    assert remote.git("rev-parse", "fleet/task-1^2") == theirs
    assert "Signed-off-by" in remote.git("log", "-1", "--format=%B", "fleet/task-1")


def test_branch_in_the_way_of_one_task_holds_only_that_task(fleet):
    remote = fleet.with_repo()
    remote.git("branch", "fleet/task-1/notes", "main")
    blocked, free = fleet.add(remote), fleet.add(remote)
    fleet.drain()
    assert (fleet.journal(), fleet.task(blocked)["state"]) == ([free], "held")
    remote.git("branch", "-D", "fleet/task-1/notes")
    fleet.drain()
    assert fleet.task(blocked)["state"] == "published"


def test_published_task_keeps_its_branch_when_the_prefix_changes(fleet):
    remote = fleet.with_repo()
    task = fleet.add(remote)
    fleet.drain()
    fleet.configure(remote, branch_prefix="bots-")
    fleet.add(remote)
    assert [run["branch"] for run in fleet.drain()] == ["fleet/task-1", "bots-task-2"]
    assert fleet.task(task)["state"] == "published"


def test_protected_change_waits_for_a_person_and_holds_up_no_other_task(fleet):
    remote = fleet.with_repo(protected_paths=[".github/workflows/", "*.tf"])
    held = fleet.add(remote, "mkdir -p infra; date +%N > infra/main.tf")
    other = fleet.add(remote)
    fleet.drain()
    fleet.run("retry", held)
    fleet.drain()
    why = fleet.json("why", held)
    assert (why["code"], why["command"], why["needs_you"]) == ("protected", f"autospec-fleet publish {held}", True)
    assert ("infra/main.tf" in why["reason"], remote.branches()) == (True, ["fleet/task-2"])
    assert "no protected change" in fleet.run("publish", other, code=2).stderr

    fleet.run("publish", held)
    fleet.drain()
    assert (fleet.journal(), remote.branches()) == ([held, other], ["fleet/task-1", "fleet/task-2"])
    fleet.run("retry", held)
    fleet.drain()
    assert fleet.json("why", held)["code"] == "protected"

    fleet.configure(remote)
    fleet.drain()
    assert fleet.task(held)["state"] == "published"
