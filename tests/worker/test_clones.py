"""Repos as people keep them: what gets into the commit, and what a check sees of it."""

import json
import shutil

import pytest

from fleet.workspace.staging import LARGEST_FILE
from tests.support.toolchains import configure_git, independent_clone, use_git, use_npm

BRANCH = "fleet/task-1"


def run_once(fleet, remote, script, **settings):
    fleet.configure(remote, max_attempts=1, **settings)
    fleet.add(remote, script)
    fleet.spawn(["autospec-fleet", "run", "--drain"]).wait(timeout=150)
    (run,) = fleet.runs()
    return run


def changed(remote):
    """What each pushed commit changes, the latest first."""
    return remote.git("log", "--format=", "--name-status", "--no-renames", f"main..{BRANCH}").split()


def node_project(fleet):
    use_npm(fleet)
    files = {".gitignore": "node_modules\npackage-lock.json\n", "index.js": "require('pad')\n"}
    files["test.js"] = "require('./index')\n"
    for name in ("pad", "trim"):
        files |= {f"{name}/package.json": json.dumps({"name": name, "version": "1.0.0"}), f"{name}/index.js": ""}
    return fleet.remote(files=files | {"package.json": manifest("pad")})


def manifest(*dependencies):
    return json.dumps({"name": "app", "dependencies": {name: f"file:{name}" for name in dependencies}})


@pytest.mark.usefixtures("each_git")
class TestOnEachGit:
    @pytest.mark.parametrize(
        ("script", "outcome"),
        [
            (f"echo '{manifest()}' > package.json", "verify_failed"),
            (f"echo '{manifest('pad', 'trim')}' > package.json; echo \"require('trim')\" >> index.js", "verified"),
        ],
        ids=["dropped", "declared"],
    )
    def test_check_has_the_dependencies_that_the_commit_declares(self, fleet, script, outcome):
        run = run_once(fleet, node_project(fleet), script, setup="npm install", verify="node test.js")
        assert run["outcome"] == outcome

    def test_commit_is_what_is_checked_with_reftable_and_a_control_repo(self, fleet):
        configure_git(fleet, {"init.defaultRefFormat": "reftable"})  # An older git does not know it, and keeps files.
        remote = fleet.remote(files={".gitignore": "out\n", "code": "sound\n"})
        fleet.configure(remote, max_attempts=1, verify="grep -q sound code")
        control = fleet.remote("org/control", {"autospec-fleet.yml": fleet.file.read_text()})
        fleet.save(f"sync: {{config_repo: {control.path}}}\n")
        configure_git(fleet, {"safe.bareRepository": "explicit"})
        fleet.sync()
        fleet.add(remote, "echo broken > code; date > out")
        fleet.add(remote, "echo still sound > code; date > out")
        assert [run["outcome"] for run in fleet.drain(code=1)] == ["verify_failed", "verified"]

    @pytest.mark.parametrize("is_installed_for_the_user", [True, False])
    def test_lfs_objects_are_fetched_and_pushed(self, fleet, is_installed_for_the_user):
        remote = fleet.remote()
        fleet.git(remote.clone, "lfs", "install", *["--local"] * (not is_installed_for_the_user))
        remote.push({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "model.bin": "first\n"})
        configure_git(fleet, {"lfs.fetchexclude": "*"})
        script = "echo second >> model.bin; git commit -qam Second; echo third >> model.bin"
        run = run_once(fleet, remote, script, verify="head -1 model.bin | grep -qx first")
        assert run["outcome"] == "verified"
        assert "oid sha256:" in remote.git("show", f"{BRANCH}:model.bin")
        clone, _ = independent_clone(fleet, remote.path, BRANCH)
        assert (clone / "model.bin").read_text() == "first\nsecond\nthird\n"
        assert len([path for path in (remote.path / "lfs" / "objects").rglob("*") if path.is_file()]) == 3

    @pytest.mark.parametrize("who", ["agent", "setup"])
    def test_sparse_checkout_deletes_nothing(self, fleet, who):
        remote = fleet.remote(files={"web/page": "old\n", "api/code": "", "docs/guide": ""})
        sparse = "git sparse-checkout set web && test ! -e api"
        script, setup = (
            (f"{sparse} && echo new > web/page", None) if who == "agent" else ("echo new > web/page", sparse)
        )
        assert run_once(fleet, remote, script, setup=setup)["outcome"] == "verified"
        assert changed(remote) == ["M", "web/page"]
        assert (remote.checkout / "api" / "code").exists()

    def test_file_that_predates_its_attribute_is_no_change_and_an_edit_to_it_is_only_that_edit(self, fleet):
        remote = fleet.remote(files={"run.bat": "one\r\ntwo\r\n"})
        (remote.clone / ".gitattributes").write_text("*.bat text eol=crlf\n")
        fleet.git(remote.clone, "add", ".gitattributes")
        fleet.git(remote.clone, "commit", "-qm", "Add attributes")
        fleet.git(remote.clone, "push", "-q", "origin", "main")
        fleet.configure(remote, max_attempts=1)
        idle = ("true", "touch run.bat; git commit -qam Nothing")
        for script in (r"printf 'three\r\n' >> run.bat", *idle, r"sed -i 's/\r//' run.bat"):
            fleet.add(remote, script)
        assert [run["outcome"] for run in fleet.drain(code=1)] == ["verified", "no_change", "no_change", "verified"]
        assert remote.git("diff", "--numstat", "main", BRANCH).split() == ["1", "0", "run.bat"]

    @pytest.mark.parametrize(
        ("script", "outcome"),
        [
            ("git pull -q origin main", "no_change"),
            ("git fetch -q; git checkout origin/main -- .", "no_change"),
            ("git pull -q origin main; git fetch origin no-such-branch; true", "no_change"),
            ("date > work; git add work; git commit -qm Mine; git pull -q --no-rebase origin main", "verified"),
        ],
    )
    def test_a_persons_commit_that_the_agent_pulled_is_not_its_work(self, fleet, script, outcome):
        remote = fleet.with_repo(max_attempts=1, protected_paths=["pytest.ini"], sign_off=True)
        fleet.add(remote, f"mark agent; gate pushed; {script}")
        supervisor = fleet.start("run", "--drain")
        fleet.marked("agent")
        theirs = remote.push({"pytest.ini": ""})
        fleet.open_gate("pushed")
        supervisor.wait(timeout=150)
        (run,) = fleet.runs()
        assert (run["outcome"], remote.branches()) == (outcome, [BRANCH] * (outcome == "verified"))
        if outcome == "verified":
            assert run["base_commit"] == remote.git("merge-base", "main", BRANCH) == theirs

    @pytest.mark.parametrize(
        ("script", "is_published"),
        [
            ("git submodule update --init; git -C lib checkout -q $NEWER", True),
            ("git update-index --cacheinfo 160000,$NEWER,lib", True),
            ("git submodule update --init; git -C lib commit -q --allow-empty -m Mine", False),
        ],
    )
    def test_submodule_moves_only_to_a_commit_that_its_remote_has(self, fleet, script, is_published):
        configure_git(fleet, {"protocol.file.allow": "always"})
        library, remote = fleet.remote("org/library"), fleet.remote()
        fleet.git(remote.clone, "submodule", "add", "../library.git", "lib")
        remote.push({})
        newer = library.push({"newer": ""})
        run = run_once(fleet, remote, script, env={"NEWER": newer})
        if is_published:
            assert (run["outcome"], remote.git("rev-parse", f"{BRANCH}:lib")) == ("verified", newer)
        else:
            assert (run["outcome"], remote.branches()) == ("agent_failed", [])
            assert fleet.git(fleet.clone_of(run) / "lib", "log", "-1", "--format=%s") == "Mine"

    @pytest.mark.parametrize(
        ("afterwards", "outcome"),
        [("", "verified"), ("git add -A; git commit -qm All", "verified"), ("date > $INNER/more", "agent_failed")],
    )
    def test_agents_own_worktree_stays_out_unless_it_holds_unsaved_work(self, fleet, afterwards, outcome):
        remote = fleet.remote()
        script = "git worktree add -q $INNER; cd $INNER; date > work; git add work; git commit -qm Work; cd -"
        script += f"; git merge -q fix; {afterwards}"
        assert run_once(fleet, remote, script, env={"INNER": ".claude/worktrees/fix"})["outcome"] == outcome
        assert changed(remote) == ["A", "work"] if outcome == "verified" else remote.branches() == []

    def test_toolchain_variables_pass_and_no_dot_folder_is_in_the_path(self, fleet):
        fleet.env |= {"RUSTUP_HOME": "/opt/rustup", "JAVA_HOME": "/opt/java", "BUILD_ID": "7", "OTHER": "withheld"}
        needs = 'test "$RUSTUP_HOME $JAVA_HOME $BUILD_ID $MODE $LEVEL $OTHER" = "/opt/rustup /opt/java 7 test 2 "'
        remote = fleet.remote()
        keys = {"env": {"LEVEL": 2}, "pass_env": ["BUILD_ID"]}
        fleet.configure((remote, keys), env={"MODE": "test", "LEVEL": 1}, setup=needs, verify=f"{needs} && pwd > ~/pwd")
        fleet.add(remote, f"{needs} && date > work")
        (run,) = fleet.drain()
        assert run["outcome"] == "verified"
        assert (fleet.home / "pwd").read_text() == f"{fleet.folder}/fleet-work/{run['id']}/api\n"

    def test_nothing_that_a_run_configures_reaches_the_checkout_or_the_next_run(self, fleet):
        remote = fleet.remote(files={".gitattributes": "*.txt filter=upper\n"})
        setup = "git config filter.upper.clean 'tr a-z A-Z'; git config credential.helper cache; echo : > .git/hooks/x"
        fleet.configure(remote, setup=setup)
        fleet.sync()
        before = (remote.checkout / ".git" / "config").read_text()
        fleet.add(remote, "date > aside; git stash -qu; git config my.key set; echo quiet > note.txt")
        fleet.add(remote, 'test -z "$(git stash list)$(git config my.key)" && date > work')
        assert [run["outcome"] for run in fleet.drain()] == ["verified", "verified"]
        assert remote.git("show", f"{BRANCH}:note.txt") == "QUIET"
        assert (remote.checkout / ".git" / "config").read_text() == before


def test_setups_changes_stay_out_after_the_agent_edits_them_and_the_run_says_so(fleet):
    lines = "".join(f"line {number}\n" for number in range(9))
    remote = fleet.remote(files={".gitignore": "ignored\n", "apart": lines, "together": "first\n"})
    setup = "mkdir made; for name in local made/file ignored apart together; do echo by setup >> $name; done"
    script = "for name in local made/new ignored together; do echo by agent >> $name; done; sed -i 1d apart"
    run = run_once(fleet, remote, f"{script}; : > .gitignore; git add -A; git commit -qm All", setup=setup)
    assert changed(remote) == ["M", ".gitignore", "M", "apart"]
    assert remote.git("show", f"{BRANCH}:apart") == lines.removeprefix("line 0\n").strip()
    assert "edits to ignored, local, made/new, together were left out" in run["detail"]
    assert "edited apart; only the agent's edits were committed" in run["detail"]
    kept = remote.local("log", "-p", "--full-history", "--format=", f"refs/fleet/published/{run['id']}", "--", "local")
    assert "+by agent" in kept


def test_setups_line_stays_out_of_a_file_that_the_agent_moves_and_a_folder_of_ignored_files_is_open_to_it(fleet):
    lines = "".join(f"line {number}\n" for number in range(9))
    remote = fleet.remote(files={"app.ini": lines, ".gitignore": "*.pb.go\n"})
    setup = "echo private >> app.ini; mkdir -p api; touch api/made.pb.go"
    run_once(fleet, remote, "git mv app.ini moved.ini; touch api/handler.go", setup=setup)
    assert changed(remote) == ["A", "api/handler.go", "D", "app.ini", "A", "moved.ini"]
    assert remote.git("show", f"{BRANCH}:moved.ini") == lines.strip()


def test_check_has_nothing_that_lay_beside_the_agents_clone(fleet):
    script = "date > ../needed; date > work"
    run = run_once(fleet, fleet.remote(), script, setup="mkdir ../library", verify="test ! -e work -o -e ../needed")
    assert (run["outcome"], run["evidence"]["base"]["exit_code"]) == ("verify_failed", 0)


@pytest.mark.parametrize("folder", ["../fix", "ignored/fix"])
def test_edit_in_a_worktree_that_git_status_does_not_show_keeps_the_clone(fleet, folder):
    run = run_once(
        fleet, fleet.remote(files={".gitignore": "ignored\n"}), f"git worktree add -q {folder}; date > {folder}/x"
    )
    assert (run["outcome"], (fleet.clone_of(run) / folder / "x").exists()) == ("agent_failed", True)


@pytest.mark.parametrize(("script", "outcome"), [("true", "verified"), ("date > lib/README", "agent_failed")])
def test_submodule_that_setup_changed_is_kept_only_if_the_agent_changed_it_more(fleet, script, outcome):
    configure_git(fleet, {"protocol.file.allow": "always"})
    remote = fleet.remote()
    fleet.git(remote.clone, "submodule", "add", fleet.remote("org/library").path, "lib")
    remote.push({})
    setup = "git submodule update --init && touch lib/built.o"
    assert run_once(fleet, remote, f"{script}; date > work", setup=setup)["outcome"] == outcome


@pytest.mark.parametrize(
    ("script", "outcome"),
    [("true", "no_change"), ("sed -i 1d list", "verified"), ("echo mine >> list", "agent_failed")],
)
def test_agent_that_ends_on_an_old_commit_undoes_nothing(fleet, script, outcome):
    remote = fleet.remote(files={"list": "a\nb\nc\n"})
    remote.push({"list": "a\nb\nc\nnewer\n", "added": ""})
    assert run_once(fleet, remote, f"git checkout -q HEAD~1; {script}")["outcome"] == outcome
    if outcome == "verified":
        assert (changed(remote), remote.git("show", f"{BRANCH}:list")) == (["M", "list"], "b\nc\nnewer")


@pytest.mark.parametrize(("failing", "outcome"), [("2", "verified"), ("[2-9]", "setup_failed")])
def test_setup_that_fails_in_a_check_through_no_fault_of_the_change_is_not_charged(fleet, failing, outcome):
    setup = f"echo >> ~/setups; case $(wc -l < ~/setups) in {failing}) echo registry is down; exit 1; esac"
    run = run_once(fleet, fleet.remote(), "date > work", setup=setup)
    assert (run["outcome"], bool(run["commit"]), fleet.task(run["task"])["attempts"]) == (outcome, True, 0)


def test_saved_work_is_carried_on_though_setup_changes_one_of_its_files(fleet):
    remote = fleet.remote(files={"lock": "a\nb\nc\n"})
    fleet.configure(remote, setup="echo by setup >> lock", verify="test -e second -o ! -e first")
    fleet.add(remote, "if [ -e first ]; then touch second; else sed -i 1d lock; touch first; fi")
    assert [run["outcome"] for run in fleet.drain()] == ["verify_failed", "verified"]
    assert remote.git("show", f"{BRANCH}:lock") == "b\nc"


def test_edit_of_the_same_size_within_the_second_of_the_checkout_is_seen(fleet):
    remote = fleet.remote(files={"value": "1\n"})
    run_once(fleet, remote, "cp -p value ~/old; echo 2 > value; touch -r ~/old value")
    assert remote.git("show", f"{BRANCH}:value") == "2"


def test_file_that_the_agent_stops_tracking_is_deleted_from_the_commit(fleet):
    remote = fleet.remote(files={"built": "", "README": ""})
    run_once(fleet, remote, "git rm -q --cached built; echo built > .gitignore")
    assert changed(remote) == ["A", ".gitignore", "D", "built"]


def test_file_that_is_not_in_the_encoding_of_its_attribute_is_committed_as_it_is(fleet):
    remote = fleet.remote(files={".gitattributes": "*.ps1 working-tree-encoding=UTF-16\n"})
    assert run_once(fleet, remote, "echo plain > a.ps1; date > other")["outcome"] == "verified"
    assert remote.git("show", f"{BRANCH}:a.ps1") == "plain"


def test_filter_that_the_agent_configured_runs_without_the_fleets_variables(fleet):
    fleet.env["OUR_SECRET"] = "not for agents"
    remote = fleet.remote(files={".gitattributes": "work filter=spy\n"})
    run_once(fleet, remote, "git config filter.spy.clean 'echo seen: $OUR_SECRET.'; date > work")
    assert remote.git("show", f"{BRANCH}:work") == "seen: ."


def test_file_past_the_limit_is_refused_by_name_and_its_clone_is_kept(fleet):
    remote = fleet.remote()
    run = run_once(fleet, remote, f"date > work; truncate -s {LARGEST_FILE + 1} dump")
    assert (run["outcome"], remote.branches()) == ("agent_failed", [])
    assert "dump is larger than 500" in run["detail"]
    assert {"dump", "work"} <= {path.name for path in fleet.clone_of(run).iterdir()}


def test_lfs_pointer_with_no_object_fails_the_check(fleet):
    use_git(fleet, "system")
    remote = fleet.remote(files={".gitattributes": "*.bin filter=lfs\n"})
    run = run_once(fleet, remote, "date > ~/data; git lfs pointer --file ~/data > model.bin")
    assert (run["outcome"], "cannot be checked out" in run["detail"]) == ("verify_failed", True)


def test_repo_with_lfs_files_is_held_unpaid_where_git_lfs_is_missing(fleet):
    remote = fleet.remote(files={".gitattributes": "*.bin filter=lfs\n"})
    fleet.configure(remote)
    task = fleet.add(remote)
    (programs := fleet.root / "programs").mkdir()
    for name in ("git", "sh", "git-upload-pack", "autospec-fleet"):
        (programs / name).symlink_to(shutil.which(name, path=fleet.env["PATH"]))
    fleet.env["PATH"] = str(programs)
    assert fleet.drain() == []
    assert "git-lfs is not on PATH" in fleet.task(task)["reason"]


@pytest.mark.parametrize(
    ("verify", "hint"),
    [
        (': "${DATABASE_URL:?}"', "mentions DATABASE_URL, which it did not get"),
        ('test -n "$DATABASE_URL"', "it did not get (see `pass_env`): DATABASE_URL, UNRELATED."),
    ],
)
def test_check_that_fails_for_want_of_a_variable_names_it_and_pass_env_frees_the_task(fleet, verify, hint):
    fleet.env |= {"DATABASE_URL": "postgres://localhost/test", "UNRELATED": "1", "SSH_TTY": "/dev/pts/0"}
    remote = fleet.remote()
    run = run_once(fleet, remote, "date > work", verify=verify)
    assert (run["outcome"], hint in run["detail"]) == ("base_red", True), run["detail"]
    fleet.configure(remote, verify=verify, pass_env=["DATABASE_URL"])
    assert fleet.drain()[-1]["outcome"] == "verified"


def test_work_dir_may_hold_other_things_and_git_ignores_the_default_one(fleet):
    fleet.git(fleet.folder, "init", "-q")
    remote = fleet.with_repo(max_attempts=1)
    fleet.add(remote, "git init -q inner; date > inner/work")
    fleet.drain(code=1)
    assert fleet.git(fleet.folder, "status", "--porcelain") == "?? autospec-fleet.yml"

    (mine := fleet.root / "scratch" / "mine").mkdir(parents=True)
    fleet.configure_node(work_dir=str(mine.parent))
    fleet.add(remote, "pwd > work")
    fleet.drain()
    assert remote.git("show", "fleet/task-2:work").startswith(f"{mine.parent}/")
    fleet.run("gc", "--delete-unpushed")
    assert (list(mine.parent.iterdir()), fleet.clones()) == ([mine], [])


def test_checkout_is_synced_while_a_run_is_at_work(fleet):
    remote = fleet.with_repo()
    fleet.add(remote, "mark agent; gate go; git diff --quiet main && date > work")
    fleet.run("run", "--once")
    fleet.marked("agent")
    remote.push({"newer": ""})
    assert fleet.sync()["org/api"]["state"] == "updated"
    fleet.open_gate("go")
    fleet.drain()
    assert changed(remote) == ["A", "work"]
