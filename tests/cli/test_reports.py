"""`status`, `task`, `runs`, `logs`, `check` and the command itself."""

import os
import re
import subprocess
from importlib.metadata import version

import click
import pytest

from fleet.cli.main import COMMANDS, cli
from fleet.model.folders import RunFolder
from fleet.process.locks import Lock
from fleet.reporting.runlog import RunLog
from tests.support.terminal import on_terminal
from tests.support.waiting import until

RUN_KEYS = "id repo task node profile pid started_at ended_at outcome exit_code branch rescue_ref cost_usd route"
REPO_KEYS = "repo path enabled ready blocked claimed conflicts batch open_prs state reason observed_at"


def test_status_counts_tasks_and_says_unknown_where_it_cannot_know(fleet):
    api = fleet.remote()
    fleet.configure(api, "https://github.com/org/web", ("/srv/org/off", {"enabled": False}))
    fleet.add(api, "gate never"), fleet.add(api), fleet.add(api)
    fleet.run("run", "--once")
    status = fleet.status()

    assert set(status) >= {"node_id", "supervisor", "stop", "repos", "workers", "failures", "holds", "nodes"}
    assert set(status["repos"][0]) == set(REPO_KEYS.split())
    assert [(row["ready"], row["claimed"], row["state"]) for row in status["repos"]] == [
        (2, 1, "running"),
        (None, None, "unknown"),
        (0, 0, "disabled"),
    ]
    (worker,) = status["workers"]
    assert set(worker) >= set(RUN_KEYS.split())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", worker["started_at"])
    assert "fleet: org/api ready=2 blocked=0 claimed=1" in fleet.run("status").stdout
    assert re.search(r"Repo.*Ready.*Blocked.*\n.*org/api", on_terminal(fleet, "status")[1])


def test_status_with_a_current_snapshot_imports_nothing_heavy(fleet):
    fleet.add(fleet.with_repo(), "mark agent; gate never")
    fleet.daemon()
    fleet.marked("agent")
    fleet.env["PYTHONPROFILEIMPORTTIME"] = "1"

    def imported():
        return set(re.findall(r"\| +(\w+)", fleet.run("status", "--json").stderr))

    assert not imported() & {"pydantic", "anyio", "git", "rich", "yaml"}
    fleet.run("stop", "--immediate")
    fleet.file.write_text(fleet.file.read_text() + "poll_interval: 5m\n")
    assert "pydantic" in imported()


def test_status_uses_the_node_file_that_the_supervisor_was_given(fleet):
    fleet.with_repo()
    (fleet.root / "node.yml").write_text("node_id: mini\n")
    fleet.run("run", "--once", "--node-config", fleet.root / "node.yml")
    assert fleet.status()["node_id"] == "mini"


def test_task_text_and_agent_output_cannot_drive_the_terminal(fleet):
    remote = fleet.with_repo(max_attempts=1)
    task = fleet.add(
        remote, r"printf '\033]0;owned\007 \033[31mred\n'; exit 1", title="[bold]\x1b]0;owned\x07[/]\nfake"
    )
    said = fleet.run("run", "--drain", code=1).stderr
    for command in (["status"], ["task", "list"], ["logs", task]):
        said += fleet.run(*command).stdout + on_terminal(fleet, *command)[1]
    assert "\x1b]0;" not in said
    assert "\nfake" not in said
    assert "[bold]" in on_terminal(fleet, "task", "list")[1]


def test_unfinished_line_waits_though_the_base_was_checked_before_the_agent(tmp_path):
    folder = RunFolder(tmp_path)
    folder.log("base").write_text("mended\n")
    os.utime(folder.log("base"), (0, 0))
    folder.log("agent").write_text("whole\nhal")
    with Lock.take(folder.lock):
        assert list(RunLog(folder).raw()) == [("agent", b"whole\n"), ("base", b"mended\n")]


def test_logs_finds_a_run_by_id_task_or_repo_and_can_follow_it(fleet):
    remote = fleet.with_repo(setup="echo setting up", verify="echo checking; until [ -e ~/seen ]; do sleep 0.05; done")
    task = fleet.add(remote, "echo early; gate go; printf late; date > work")
    assert "no run yet" in fleet.run("logs", task, code=1).stderr
    fleet.run("run", "--once")
    follower = fleet.start("logs", "-f", task)
    until(lambda: "early" in follower.log.read_text())
    fleet.open_gate("go")
    until(lambda: "checking" in follower.log.read_text())
    (fleet.home / "seen").touch()
    assert follower.wait() == 0

    followed = follower.log.read_text()
    checks = "".join(f"== {name}\nsetting up\nchecking\n" for name in ("verify", "base"))
    assert f"== setup\nsetting up\n== agent\nearly\nlate\n{checks}== verified" in followed
    assert {fleet.run("logs", name).stdout for name in (fleet.runs()[0]["id"], task, "ORG/api", "api")} == {followed}


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (["task", "add", "org/apj", "Title"], 'Did you mean "org/api"?'),
        (["task", "add", "org/web", "Title"], "file an issue there"),
        (["task", "add", "org/api", "  "], "a title has 1 to"),
        (["task", "add", "org/api", "Title", "--body-file", "absent"], "absent"),
        (["task", "cancel", "org/api#9"], "there is no task"),
        (["task", "cancel", "9"], "owner/name#7"),
        (["retry", "org/api#9"], "there is no task"),
        (["logs", "nonsense"], "not a run's id either"),
        (["runs", "--repo", "nonsense"], "unknown repo"),
        (["resume", "--profile", "scrip"], 'Did you mean "script"?'),
        (["run", "--once", "--drain"], "Choose one"),
        (["run", "--parallel", "0"], "--parallel"),
        (["stop", "--graceful", "--immediate"], "Choose one"),
        (["status", "--node-config", "absent.yml"], "absent.yml"),
        (["status", "--config", "absent.yml"], "autospec-fleet init"),
        (["stats"], 'Did you mean "status"?'),
    ],
)
def test_bad_usage_is_exit_2_with_a_way_out(fleet, command, says):
    fleet.configure("/srv/org/api.git", ("https://github.com/org/web", {"worker": "autospec-run"}))
    assert says in fleet.run(*command, code=2).stderr
    assert fleet.json("task", "list")["tasks"] == []


def test_config_that_was_never_good_is_exit_2_in_text_and_json(fleet):
    fleet.save("repos: [/srv/org/api]\nparallel_repos: 0\n")
    assert "autospec-fleet.yml:2" in fleet.json("check", code=2)["errors"][0]
    assert "autospec-fleet.yml:2" in fleet.run("run", "--once", code=2).stderr
    assert not fleet.state.exists()


def test_missing_git_is_said_plainly(fleet):
    fleet.with_repo()
    fleet.env["PATH"] = fleet.env["PATH"].partition(":")[0]
    assert "git is not on PATH" in fleet.run("sync", code=1).stderr


def test_no_summary_of_a_command_is_cut_short_in_the_help():
    root = click.Context(cli)
    commands = [cli.get_command(root, name) for name in COMMANDS]
    commands += [each for group in commands for each in getattr(group, "commands", {}).values()]
    summaries = [command.get_short_help_str(limit=64) for command in commands]
    assert [text for text in summaries if text.endswith("...")] == []


def test_version_and_help(fleet):
    as_module = subprocess.check_output(
        ["python", "-m", "fleet", "--version"], cwd=fleet.folder, env=fleet.env, text=True
    )
    assert as_module == fleet.run("--version").stdout == f"autospec-fleet {version('autospec-fleet')}\n"
    assert set(COMMANDS) <= set(fleet.run("--help").stdout.split())


@pytest.mark.parametrize(("typed", "offered"), [("st", "status stop store"), ("logs org/", "org/api org/api#1")])
def test_bash_completes_commands_repos_and_tasks(fleet, typed, offered):
    fleet.add(fleet.with_repo())
    script = f"""
        eval "$(autospec-fleet completion bash)"
        COMP_WORDS=(autospec-fleet {typed}) COMP_CWORD={len(typed.split())}
        _autospec_fleet_completion autospec-fleet
        echo "${{COMPREPLY[@]}}"
    """
    assert (
        subprocess.check_output(["bash", "-c", script], cwd=fleet.folder, env=fleet.env, text=True).strip() == offered
    )
