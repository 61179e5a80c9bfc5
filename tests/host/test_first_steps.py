"""What `doctor` tells someone who is setting a fleet up."""

import shlex

import pytest

NODE = {"package.json": '{"scripts": {"test": "true && node t.js"}}', "pnpm-lock.yaml": ""}


def test_following_doctors_last_line_leads_from_nothing_to_a_service(fleet):
    def next_command(code=0):
        return fleet.run("doctor", code=code).stdout.splitlines()[-1].partition(": ")[2]

    assert next_command(code=1) == "autospec-fleet init URL"
    remote = fleet.with_repo(model_profiles={"p": {"command": ["no-such-program"]}})
    assert next_command(code=1) == "autospec-fleet doctor"
    fleet.configure(remote, model_profiles={"p": {"command": "echo done >work"}})
    for expected in ("task add org/api 'What to do'", "run --drain"):
        command = next_command()
        assert command == f"autospec-fleet {expected}"
        fleet.run(*shlex.split(command)[1:])
    assert remote.branches() == ["fleet/task-1"]
    assert next_command() == "autospec-fleet service install"
    fleet.run("stop")
    moved = fleet.file.rename(fleet.folder / "my fleet.yml")
    assert fleet.json("doctor", "--config", moved)["next"] == f"autospec-fleet resume --config '{moved}'"


@pytest.mark.parametrize(
    ("setup", "level", "words"),
    [
        (None, "warn", "pnpm-lock.yaml but no `setup`"),
        ("pnpm install", "fail", "pnpm is not on PATH"),
        ("./install.sh", None, None),
    ],
)
def test_a_project_with_a_lock_file_needs_a_setup_that_can_start(fleet, setup, level, words):
    fleet.configure(fleet.remote(files=NODE), setup=setup, env={"PATH": str(fleet.home)})
    fleet.sync()
    checks = fleet.json("doctor", code=int(level == "fail"))["checks"]
    found = [(each["level"], words in each["detail"]) for each in checks if each["subject"] == "setup of org/api"]
    assert found == ([(level, True)] if level else [])


def test_doctor_warns_of_a_profile_that_would_leave_every_plain_task_waiting(fleet):
    fleet.with_repo(model_profiles={"p": {"command": "true", "ctx": "32k"}})
    assert "warn profile p: it takes no task without labels" in fleet.run("doctor").stdout
