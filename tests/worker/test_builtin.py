"""What one run makes of an agent's behaviour."""

import json
import os
import shutil

import pytest

from tests.support.waiting import is_alive


def only_run(fleet, script, *, code=0, **settings):
    remote = fleet.with_repo(max_attempts=1, **settings)
    fleet.add(remote, script)
    (run,) = fleet.drain(code=code)
    return remote, run


def test_verified_work_arrives_on_the_remote_and_leaves_nothing_behind(fleet):
    remote, run = only_run(fleet, "echo fixed > README", verify="grep -q fixed README && touch artefact")
    assert (run["outcome"], run["branch"], run["rescue_ref"]) == ("verified", "fleet/task-1", None)
    assert remote.git("rev-parse", "fleet/task-1") == run["commit"]
    assert remote.git("log", "--format=%s", "fleet/task-1") == "Do it\nBy a person"
    assert remote.files("fleet/task-1") == ["README"]
    assert remote.local("status", "--porcelain") == ""
    assert remote.local("branch", "--format=%(refname:short)") == "main"
    assert len(remote.local("worktree", "list").splitlines()) == 1


def test_without_verify_the_work_is_published_as_unverified(fleet):
    _, run = only_run(fleet, "date > work", verify=None)
    assert (run["outcome"], run["branch"]) == ("unverified", "fleet/task-1")


@pytest.mark.parametrize(
    ("script", "settings", "outcome", "is_rescued"),
    [
        ("date > work; echo All tests pass", {"verify": "test ! -e work"}, "verify_failed", True),
        ("echo Done", {}, "no_change", False),
        ("git commit -q --allow-empty -m Done", {}, "no_change", True),
        ("echo Done", {"setup": "date > from-setup; date >> README"}, "no_change", False),
        ("git add -A; git commit -qm Wip", {"setup": "date > from-setup"}, "no_change", True),
        ("git stash -u; git stash pop", {"setup": "date > from-setup; date >> README"}, "no_change", False),
        ("mkdir empty; date > work", {"verify": "test ! -e work -o -d empty"}, "verify_failed", True),
        (
            "echo out > .gitignore; date > out/lib",
            {"setup": "mkdir out", "verify": "test ! -e .gitignore || ls out/lib"},
            "verify_failed",
            True,
        ),
        ("date > broken; mkdir litter", {"setup": "test ! -e broken"}, "verify_failed", True),
        ("date > work; exit 3", {}, "agent_failed", True),
        ("date > work; kill -9 0", {}, "agent_failed", True),
        ("date > work; no-such-tool", {}, "agent_failed", True),
        ("date > work; gate never", {"stall_timeout": "3s"}, "stalled", True),
        (
            "date > work; while echo busy; do sleep 0.1; done",
            {"run_timeout": "5s", "stall_timeout": "3s"},
            "timed_out",
            True,
        ),
        ("date > work", {"run_timeout": "5s", "verify": "sleep 600"}, "timed_out", True),
        (
            "echo needed > .gitignore; date > needed",
            {"verify": "test ! -e .gitignore -o -e needed"},
            "verify_failed",
            True,
        ),
    ],
)
def test_failed_run_is_charged_and_never_published(fleet, script, settings, outcome, is_rescued):
    remote, run = only_run(fleet, script, code=1, **settings)
    assert (run["outcome"], bool(run["rescue_ref"])) == (outcome, is_rescued)
    assert remote.branches() == []
    assert fleet.task("org/api#1")["state"] == "parked"


@pytest.mark.parametrize("script", ["", "date > deps/cache; rm deps/lib"])
def test_what_setup_made_serves_verify_but_is_never_pushed(fleet, script):
    remote = fleet.remote(files={".gitignore": "deps/\n"})
    setup = "mkdir deps; date > deps/lib; echo local > .env; echo >> ~/setups"
    fleet.configure(remote, setup=setup, verify="test -e deps/lib -a -e .env -a ! -e deps/cache")
    fleet.add(remote, f"date > work; git add -A; git commit -qm Everything; {script}")
    assert fleet.drain()[0]["outcome"] == "verified"
    assert remote.git("log", "--format=", "--name-only", "main..fleet/task-1") == "work"
    assert len((fleet.home / "setups").read_text()) == 3  # For the agent, the change and the base.


@pytest.mark.parametrize(
    "aside",
    [
        "git checkout -q --detach; git commit -qam Aside; git checkout -q -",
        "git commit -qam Aside; git reset -q --hard HEAD^",
        "git stash",
    ],
)
def test_work_that_the_agent_put_aside_is_rescued_too(fleet, aside):
    remote, run = only_run(fleet, f"echo precious > README; {aside}", code=1)
    assert run["outcome"] == "no_change"
    assert remote.local("show", f"{run['rescue_ref']}^2:README") == "precious"


@pytest.mark.parametrize("verify", [["no-such-npm", "test"], "no-such-npm test"])
def test_missing_verify_program_holds_the_repo_before_any_agent_runs(fleet, verify):
    _, run = only_run(fleet, "date > work", verify=verify)
    assert (run["outcome"], fleet.journal()) == ("setup_failed", [])
    assert "no-such-npm" in fleet.status()["holds"][0]["detail"]


@pytest.mark.parametrize(("seconds", "outcome"), [(0, "unavailable"), (15, "agent_failed")])
def test_shell_that_cannot_find_a_program_is_free_only_if_it_says_so_at_once(fleet, seconds, outcome):
    _, run = only_run(fleet, f"sleep {seconds}; no-such-tool", code=int(outcome == "agent_failed"))
    assert run["outcome"] == outcome


def test_clones_ignore_rules_and_usual_litter_hide_a_file_and_the_users_rules_do_not(fleet):
    (fleet.home / ".config" / "git").mkdir(parents=True)
    (fleet.home / ".config" / "git" / "ignore").write_text("*.sql\n")
    remote, _ = only_run(fleet, "echo notes >> .git/info/exclude; touch notes work.sql work.swp")
    assert remote.files("fleet/task-1") == ["README", "work.sql"]


def test_folder_replaced_by_a_link_is_committed(fleet):
    remote = fleet.remote(files={"old/file": ""})
    fleet.configure(remote)
    fleet.add(remote, "mv old new; ln -s new old")
    fleet.drain()
    assert remote.files("fleet/task-1") == ["new/file", "old"]


@pytest.mark.parametrize(
    "mischief",
    [
        'touch "$(git rev-parse --git-dir)/index.lock"',
        "git update-index --assume-unchanged README",
        "git checkout -q --detach",
        "git checkout -q --orphan other",
        "git commit -q --amend -m Rewritten",
        "rm -rf .git",
        "rm -rf .git; git init -q; git add -A; git commit -qm Anew",
        "echo damaged > .git/index",
        "git config remote.origin.url /nowhere/org/api.git",
        'cd "$(git rev-parse --git-common-dir)"; mkdir -p hooks; echo false > hooks/pre-push; chmod +x hooks/*; cd -',
    ],
)
def test_what_is_pushed_is_what_was_verified_whatever_the_agent_did_to_git(fleet, mischief):
    remote, run = only_run(fleet, f"{mischief}; echo fixed > README", verify="grep -q fixed README")
    assert run["outcome"] == "verified"
    assert remote.git("show", "fleet/task-1:README") == "fixed"
    assert remote.git("merge-base", "main", "fleet/task-1") == remote.git("rev-parse", "main")


def test_odd_names_links_and_a_file_turned_folder_are_all_committed(fleet):
    script = r"rm README; mkdir README; date > README/inner; ln -s nowhere link; date > ./-rf; date > ':(glob)*'"
    remote, _ = only_run(fleet, script + r"""; date > "$(printf 'a\nb\377')" """)
    assert remote.files("fleet/task-1") == ["-rf", ":(glob)*", "README/inner", r'"a\nb\377"', "link"]


def test_nested_repository_cannot_be_published_so_its_clone_is_kept(fleet):
    remote, run = only_run(fleet, "git init -q inner; date > inner/precious; date > work", code=1)
    assert run["outcome"] == "agent_failed"
    assert "inner/ is a git repository of its own" in run["detail"]
    assert (fleet.clone_of(run) / "inner" / "precious").exists()
    assert remote.branches() == []


def with_submodule(fleet, **settings):
    library, remote = fleet.remote("org/library", {".gitignore": "built\n"}), fleet.remote()
    (fleet.home / ".gitconfig").write_text('[protocol "file"]\nallow = always\n')
    fleet.git(library.clone, "submodule", "add", fleet.remote("org/inner").path, "inner")
    library.push({})
    fleet.git(remote.clone, "submodule", "add", library.path, "lib")
    remote.push({})
    fleet.configure(remote, max_attempts=1, **settings)
    return remote


@pytest.mark.parametrize(
    ("setup", "script"),
    [
        (None, "date > lib/precious"),
        ("git submodule update --init", "date > lib/precious"),
        ("git submodule update --init", "date > lib/inner/precious"),
        ("git submodule update --init", "date > lib/precious; git -C lib stash -u"),
        ("git submodule update --init", "git -C lib commit --allow-empty -m Mine; git submodule update"),
        ("git submodule update --init --recursive", "cd lib/inner; date > README; git stash; cd ../.."),
    ],
)
def test_work_in_a_submodule_cannot_be_published_so_its_clone_is_kept(fleet, setup, script):
    remote = with_submodule(fleet, setup=setup)
    fleet.add(remote, f"{script}; date > work")
    (run,) = fleet.drain(code=1)
    assert (run["outcome"], remote.branches()) == ("agent_failed", [])
    assert "because lib" in run["detail"]
    assert any((fleet.clone_of(run) / "lib").iterdir())


def test_verify_sees_a_submodule_as_setup_makes_it(fleet):
    setup = "git submodule update --init; echo >> ~/setups"
    remote = with_submodule(fleet, setup=setup, verify="test -e lib/.gitignore -a ! -e lib/built")
    fleet.add(remote, "date > work; date > lib/built")
    assert fleet.drain()[0]["outcome"] == "verified"
    assert len((fleet.home / "setups").read_text()) == 3  # For the agent, the change and the base.


def test_read_only_folders_do_not_keep_the_clone_from_being_cleaned(fleet):
    remote = fleet.remote(files={".gitignore": "cache\n", "src/file": ""})
    fleet.configure(remote, verify="test ! -e cache -a ! -e src/cache")
    fleet.add(remote, "date > work; mkdir -p cache/a/b; touch cache/a/b/c src/cache; chmod 555 src; chmod -R 555 cache")
    heeding_modes = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"] if os.geteuid() == 0 else []
    assert fleet.spawn([*heeding_modes, "autospec-fleet", "run", "--drain"]).wait() == 0
    assert (fleet.outcomes(), fleet.clones()) == (["verified"], [])


@pytest.mark.parametrize(
    ("script", "outcome"),
    [("kill $PPID; gate never", "stopped"), ("date > work$$; touch ~/no-clones", "setup_failed")],
)
def test_task_whose_agent_brings_about_a_free_failure_every_time_is_held(fleet, script, outcome):
    (git := fleet.home / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *--shared*) rm ~/no-clones 2>&- && exit 1; esac\nexec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    fleet.env["PATH"] = f"{fleet.home}:{fleet.env['PATH']}"
    task = fleet.add(fleet.with_repo(max_attempts=1), script)
    for _ in range(3):
        fleet.drain()
        fleet.outwait_holds()
    assert (fleet.outcomes(), fleet.task(task)["state"]) == ([outcome] * 2, "held")
    assert f"retry {task}" in fleet.task(task)["reason"]


def test_agent_gets_the_task_as_text_and_only_the_allowed_variables(fleet):
    fleet.env |= {"GH_TOKEN": "hidden", "WANTED": "yes"}
    title = "$(touch ~/owned); `touch ~/owned` --amend"
    record = "import json, os, sys; json.dump([dict(os.environ), sys.stdin.read()], open('seen', 'w'))"
    remote = fleet.with_repo(model_profiles={"p": {"command": ["python", "-c", record], "pass_env": ["WANTED"]}})
    body = "x" * 300_000
    fleet.add(remote, body, title=title)
    (run,) = fleet.drain()

    env, prompt = json.loads(remote.git("show", "fleet/task-1:seen"))
    assert title in prompt
    assert body in prompt
    assert remote.git("log", "-1", "--format=%s", "fleet/task-1") == title
    assert not (fleet.home / "owned").exists()
    assert (env["WANTED"], "GH_TOKEN" in env) == ("yes", False)
    assert [env[f"FLEET_{name}"] for name in ("RUN_ID", "REPO", "TASK", "PROFILE")] == [
        run["id"],
        "org/api",
        "org/api#1",
        "p",
    ]
    assert {"FLEET_WORKFLOW", "FLEET_ROLE", "FLEET_TIER", "FLEET_THINKING"} <= env.keys()


ESCAPE_ARTISTS = """
(trap '' TERM; exec sleep 600) & mark deaf $!
python -c 'import os; os.setsid(); os.execvp("sleep", ["sleep", "600"])' & mark session $!
(env -i "$(command -v python)" -c '
import os, time
os.setsid(); os.closerange(0, 256); time.sleep(600)' & mark orphan $!)
date > work
"""


@pytest.mark.parametrize("ending", ["verified", "timed_out", "stopped"])
def test_every_descendant_is_ended_and_no_stranger(fleet, ending):
    stranger = fleet.spawn(["sleep", "600"], env={**fleet.env, "FLEET_RUN_ID": "another-run"})
    remote = fleet.with_repo(max_attempts=1, run_timeout="6s" if ending == "timed_out" else "1h")
    fleet.add(remote, f"{ESCAPE_ARTISTS} gate go")
    fleet.run("run", "--once")
    descendants = [fleet.marked(name) for name in ("deaf", "session", "orphan")]
    if ending == "stopped":
        fleet.run("stop", "--immediate")
    elif ending == "verified":
        assert all(map(is_alive, descendants))
        fleet.open_gate("go")
    fleet.run("stop")

    assert fleet.outcomes() == [ending]
    assert not any(map(is_alive, descendants))
    assert stranger.poll() is None


def test_commits_work_with_no_git_identity_and_use_the_users_when_there_is_one(fleet):
    remote, _ = only_run(fleet, "date > a; git add a; git commit -qm Mine || exit; date > b")
    assert remote.git("log", "-2", "--format=%an", "fleet/task-1") == "autospec-fleet\nautospec-fleet"
    (fleet.home / ".gitconfig").write_text("[user]\nname = configured\nemail = c@localhost\n")
    fleet.add(remote)
    fleet.drain()
    assert remote.git("log", "-1", "--format=%an", "fleet/task-2") == "configured"


def test_branches_and_worktrees_from_earlier_attempts_do_not_block_a_retry(fleet):
    remote, first = only_run(fleet, "date > work; [ -e ~/again ] || { git init -q inner; date > inner/work; }", code=1)
    remote.local("worktree", "add", "-q", "-b", "fleet/task-1", fleet.root / "left-over")
    (fleet.home / "again").touch()
    fleet.run("retry", "org/api#1")
    assert fleet.drain()[-1]["outcome"] == "verified"
    assert (fleet.clone_of(first) / "work").exists()


def test_dirty_checkout_is_left_alone_while_runs_start_from_the_fetched_base(fleet):
    remote = fleet.with_repo()
    fleet.sync()
    old = remote.local("rev-parse", "HEAD")
    (remote.checkout / "README").write_text("a person's edit")
    new = remote.push({"newer": ""})
    fleet.add(remote)
    fleet.drain()
    assert remote.git("rev-parse", "fleet/task-1^") == new
    assert (remote.local("rev-parse", "HEAD"), (remote.checkout / "README").read_text()) == (old, "a person's edit")
