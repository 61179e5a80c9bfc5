import pytest

from tests.support.fleet import SCRIPTED_AGENT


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


def test_dry_run_plans_and_creates_nothing(fleet):
    plan = fleet.run("init", "--dry-run", "--workspace", "ws", "git@github.com:org/api.git").stdout
    assert plan == f"fleet: plan clone org/api -> {fleet.folder}/ws/org__api\n"
    assert list(fleet.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("ftp://127.0.0.1/org/web", "not supported"),
        ("https://me:hunter2@127.0.0.1/org/web", "credential"),
        ("/elsewhere/org/api.git", "would both be org/api"),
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


def test_short_names_and_a_file_of_repos_are_understood(fleet):
    (fleet.folder / "repos.txt").write_text("# Mine\r\norg/web\tA description\r\n\r\n- org/cli  # why\r\n", "utf-16")
    plan = fleet.json("init", "--dry-run", "org/api", "--from", "repos.txt")["repos"]
    assert [row["repo"] for row in plan] == ["org/api", "org/web", "org/cli"]
    assert "no repo was given" in fleet.run("init", code=2).stderr


def test_verify_is_suggested_from_the_checkout_but_never_written(fleet):
    node = fleet.remote("org/web", {"package.json": '{"scripts": {"test": "vitest run"}}'})
    said = fleet.run("init", node.path, fleet.remote("org/go", {"go.mod": ""}).path, fleet.remote().path).stderr
    assert [line.split("`")[1] for line in said.splitlines() if "`verify:" in line] == [
        "verify: npm test",
        "verify: go test ./...",
    ]
    assert "\nverify" not in fleet.file.read_text()
