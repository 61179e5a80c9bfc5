import shutil
from pathlib import Path

import pytest
import yaml

from fleet.config.load import load
from fleet.model.config import Sources
from tests.support.fleet import SCRIPTED_AGENT
from tests.support.servers import QuietHandler, serving
from tests.support.terminal import answering, on_terminal
from tests.support.waiting import missing

# Its tests pass only after `npm ci`, which needs no registry for a package in a folder.
NODE_PROJECT = {
    "package.json": '{"scripts": {"test": "node t.js"}, "devDependencies": {"same": "file:same"}}',
    "package-lock.json": """{"lockfileVersion": 3, "packages": {
        "": {"devDependencies": {"same": "file:same"}}, "same": {"version": "1.0.0", "dev": true},
        "node_modules/same": {"resolved": "same", "link": true}}}""",
    "same/package.json": '{"name": "same", "version": "1.0.0"}',
    "same/index.js": "module.exports = require('assert').strictEqual",
    "t.js": "require('same')(require('./sum.js')(1, 2), 3)",
    "sum.js": "module.exports = (a, b) => a + b",
    ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
}


def entries(fleet):
    return yaml.safe_load(fleet.file.read_text())["repos"]


def test_empty_folder_to_a_verified_branch(fleet):
    api, web = fleet.remote("org/api"), fleet.remote("org/web")
    init = fleet.run("init", api.path, "../remotes/org/web.git", f"{api.path}/")
    assert init.stdout == "org/api: cloned\norg/web: cloned\n"
    assert "model_profiles" in init.stderr
    task = fleet.add(web)
    assert "no profile" in fleet.task(task)["reason"]

    (fleet.folder / "agent.sh").write_text(SCRIPTED_AGENT)
    fleet.save(fleet.file.read_text().replace("sandbox: true", "sandbox: false"))  # This agent writes to HOME.
    with fleet.file.open("a") as file:
        file.write(f"verify: test -s work\nmodel_profiles:\n  agent: {{command: [sh, {fleet.folder}/agent.sh]}}\n")
    assert fleet.json("check") == {"schema": 1, "ok": True, "errors": [], "warnings": []}
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert web.git("show", "fleet/task-1:work") == "done"


@pytest.mark.parametrize(("encoding", "newline", "indent"), [("utf-8", "\n", ""), ("utf-16", "\r\n", "    ")])
def test_adding_keeps_the_file_as_it_was_written(fleet, encoding, newline, indent):
    api, web = fleet.remote("org/api"), fleet.remote("org/web")
    text = f"# Mine\nparallel_repos: '2'  # why\nrepos:\n{indent}- url: {api.path}  # first\n{indent}  enabled: Yes\n"
    fleet.file.write_text(text, encoding, newline=newline)
    fleet.file.chmod(0o640)
    for _ in range(2):
        fleet.run("init", web.path, api.path)
    assert fleet.file.read_bytes() == f"{text}{indent}- url: {web.path}\n".replace("\n", newline).encode(encoding)
    assert fleet.file.stat().st_mode & 0o777 == 0o640


def test_state_folder_is_private_although_the_first_clone_made_it(fleet):
    fleet.run("init", fleet.remote("org/api").path)
    assert (fleet.folder / ".autospec-fleet").stat().st_mode & 0o777 == 0o700


def test_dry_run_plans_and_creates_nothing(fleet):
    plan = fleet.run("init", "--dry-run", "--workspace", "ws", "git@github.com:org/api.git").stdout
    assert plan == f"fleet: plan clone org/api -> {fleet.folder}/ws/org__api\n"
    assert list(fleet.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("ftp://127.0.0.1/org/web", "not supported"),
        ("https://me:hunter2@127.0.0.1/org/web", "credential"),
        ("/elsewhere/org/api.git", "would both be named org/api"),
    ],
)
def test_one_bad_url_changes_nothing(fleet, url, says):
    error = fleet.run("init", fleet.remote().path, url, code=2).stderr
    assert says in error
    assert "hunter2" not in error
    assert list(fleet.folder.iterdir()) == []


def test_broken_file_is_never_overwritten(fleet):
    fleet.save("repos: [\n")
    fleet.run("init", fleet.remote().path, code=2)
    assert fleet.file.read_text() == "repos: [\n"


def test_failed_clone_is_exit_1_and_spares_the_others(fleet):
    rows = fleet.json("init", fleet.root / "no" / "such.git", fleet.remote().path, code=1)["repos"]
    assert [row["state"] for row in rows] == ["clone_failed", "cloned"]
    assert [row["repo"] for row in fleet.status()["repos"]] == ["org/api"]
    assert fleet.status()["holds"] == []


def test_a_repo_that_cannot_be_added_leaves_the_folder_and_the_file_as_they_were(fleet):
    absent = fleet.root / "no" / "such.git"
    assert "Not added to the fleet file: no/such." in fleet.run("init", absent, code=1).stderr
    assert list(fleet.folder.iterdir()) == []
    remote = fleet.with_repo()
    before = fleet.file.read_bytes()
    fleet.run("init", absent, "--workspace", "elsewhere", code=1)
    fleet.run("init", absent, remote.path, code=1)
    assert fleet.file.read_bytes() == before


def test_short_names_and_a_file_of_repos_are_understood(fleet):
    (fleet.folder / "repos.txt").write_text("# Mine\r\norg/web\tA description\r\n\r\n- org/cli  # why\r\n", "utf-16")
    plan = fleet.json("init", "--dry-run", "org/api", "--from", "repos.txt")["repos"]
    assert [row["repo"] for row in plan] == ["org/api", "org/web", "org/cli"]
    assert "no repo was given" in fleet.run("init", code=2).stderr


def test_a_node_project_gives_a_verified_branch_with_nothing_edited_but_the_profile(fleet):
    fleet.env["PATH"] += f":{Path(shutil.which('npm') or missing('npm is not installed')).parent}"
    remote = fleet.remote("org/web", NODE_PROJECT)
    said = fleet.run("init", remote.path, stdin="y\n").stderr
    assert "org/web uses npm (package-lock.json), so its entry has:\n  setup: npm ci\n" in said
    assert "?" not in said
    assert "package-lock.json" in entries(fleet)[0]["setup_inputs"]
    with fleet.file.open("a") as file:
        file.write("model_profiles:\n  agent: {command: \"echo '; exports.zero = 0' >>sum.js\"}\n")
    fleet.run("task", "add", "web", "Export zero")
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    assert remote.git("diff", "--name-only", "main", "fleet/task-1") == "sum.js"


def test_what_the_file_sets_already_is_kept_and_a_listed_repo_only_gets_advice(fleet):
    listed, new = fleet.remote("org/old", {"go.mod": ""}), fleet.remote("org/new", {"Gemfile": "", ".rspec": ""})
    python = fleet.remote("org/python", {"poetry.lock": "", "test_a.py": ""})
    fleet.configure(listed, verify="my-check")
    said = fleet.run("init", listed.path, new.path, python.path).stderr
    assert "org/old uses Go (go.mod), so you could give its entry:\n  setup: go mod download" in said
    assert "verify: poetry run python -m pytest\n  poetry is not on PATH" in said
    keys = [sorted(entry) for entry in entries(fleet)]
    assert keys == [["url"], ["env", "guessed", "setup", "setup_inputs", "url"], ["url"]]


def test_a_command_added_at_the_top_outranks_a_guess_until_that_is_edited(fleet):
    def commands():
        (repo,) = load(Sources(fleet.file, fleet.home / "node.yml", fleet.home / "profiles.yml")).repos.values()
        return repo.setup[-1], bool(repo.setup_inputs), repo.verify[-1]

    fleet.run("init", fleet.remote(files={"go.mod": ""}).path)
    fleet.save(fleet.file.read_text() + "verify: my-check\n")
    assert commands() == ("go mod download", True, "my-check")
    fleet.save(fleet.file.read_text().replace("go test", "go test -race") + "setup: my-setup\n")
    assert commands() == ("my-setup", False, "go test -race ./...")


def test_a_repo_that_was_taken_for_a_page_is_named_if_that_fails(fleet):
    with serving(QuietHandler) as url:
        said = fleet.run("init", f"{url}/platform/backend/security", code=1).stderr
    assert "was read as a web page of the repo platform/backend. If it is a repo itself, add .git" in said


def test_init_says_when_it_found_nothing(fleet):
    said = fleet.run("init", fleet.remote().path, fleet.remote("org/web", {"package.json": "{}"}).path).stderr
    assert "org/api has no lock file or manifest that init knows" in said
    assert "org/web has no tests" in said


def test_on_a_terminal_the_commands_are_tried_if_a_person_agrees(fleet):
    good = fleet.remote("org/good", {"Makefile": "test:\n\ttrue"})
    bad = fleet.remote("org/bad", {"Makefile": "test:\n\t@echo FAIL: totals; echo 1 of 2 passed; false"})
    code, output = on_terminal(fleet, "init", bad.path, on_output=answering("n"))
    assert (code, "Try setup and verify for org/bad now" in output, "rehearsal" in output) == (0, True, False)
    code, output = on_terminal(fleet, "init", good.path, bad.path, on_output=answering("y"))
    assert code == 1
    assert "ok   rehearsal of org/good: verify passed" in output
    assert "fail rehearsal of org/bad" in output
    assert 'verify exited 2, printing "FAIL: totals".' in output
    assert (len(entries(fleet)), fleet.runs()) == (2, [])
    assert "verify passed" in fleet.run("init", good.path, "--yes").stderr
