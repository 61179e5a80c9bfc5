"""Faults of harnesses and providers, with the real Claude Code against a scripted model."""

import json
import time

import pytest

from fleet.model.units import show_time
from tests.support import agents
from tests.support.model_server import Call, Refuse, Say, Shell, model_server
from tests.support.waiting import until

SUBSCRIPTION = {
    "pass_env": [*agents.PASS_ENV, "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_MAX_RETRIES"]
}
SONNET = {"harness": "claude", "model": "claude-sonnet-4-6", **SUBSCRIPTION}
OPUS = {"harness": "claude", "model": "claude-opus-4-6", **SUBSCRIPTION}
WORK = Shell("echo done > work")


@pytest.fixture
def model(fleet):
    with agents.loopback_only(), model_server() as model:
        agents.install(fleet, "claude", model.url)
        fleet.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_OAUTH_TOKEN": "made-up-login",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }
        yield model


def limit_until(reset):
    headers = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    error = {"type": "rate_limit_error", "message": "Limit reached."}
    return Refuse(429, error, {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()})


def one_task(fleet, **settings):
    remote = fleet.with_repo(**{"model_profiles": {"sonnet": SONNET}, "max_attempts": 1} | settings)
    return remote, fleet.add(remote, "")


def test_agent_that_hangs_after_its_result_is_ended_and_verified(fleet, model):
    model.script(WORK, Call("Bash", {"command": "sleep 600", "run_in_background": True}), Say())
    remote, _ = one_task(fleet)
    (run,) = fleet.drain()
    assert (run["outcome"], run["exit_code"], remote.branches()) == ("verified", None, ["fleet/task-1"])


def test_agent_that_goes_silent_is_stalled_with_its_work_saved(fleet, model):
    model.script(Shell("echo done > work; sleep 600"))
    remote, _ = one_task(fleet, stall_timeout="20s")  # It includes the time that Claude Code takes to start.
    (run,) = fleet.drain(code=1)
    assert (run["outcome"], run["input_tokens"], run["cost_usd"]) == ("stalled", 1200, None)
    assert remote.local("show", f"{run['rescue_ref']}:work") == "done"


def test_agent_that_reads_stdin_twice_finds_it_closed(fleet):
    fleet.add(fleet.with_repo(), "read -r answer || echo closed > work")
    assert fleet.drain()[0]["outcome"] == "verified"


def test_line_of_five_megabytes_is_read_whole(fleet, model):
    model.script(WORK, Say("word " * 1_000_000))
    _, task = one_task(fleet)
    (run,) = fleet.drain()
    assert (run["outcome"], run["output_tokens"]) == ("verified", 100)
    assert len(json.loads(fleet.run("logs", "--raw", task).stdout.splitlines()[-1])["result"]) >= 4_999_999


def test_success_with_an_api_error_publishes_nothing_and_charges_nothing(fleet, model):
    model.script(WORK, Refuse(500))
    remote, task = one_task(fleet)
    (run,) = fleet.drain()
    assert '"subtype":"success"' in fleet.run("logs", "--raw", task).stdout
    assert (run["outcome"], remote.branches(), fleet.task(task)["attempts"]) == ("unavailable", [], 0)


def test_agent_that_says_done_with_its_tools_denied_is_no_change(fleet, model):
    model.script(Call("Write", {"file_path": str(fleet.home / "outside"), "content": "x"}), Say("All done."))
    one_task(fleet)
    (run,) = fleet.drain(code=1)
    assert run["outcome"] == "no_change"
    assert 'It said: "All done." It was denied: Write.' in run["detail"]


def test_when_quota_returns_only_the_task_that_waited_for_it_starts(fleet, model):
    remote, parked = one_task(fleet)
    fleet.drain(code=1)
    waiting = fleet.add(remote, "")
    model.script(lambda: limit_until(int(time.time()) + 10), WORK, Say())
    fleet.daemon()
    fleet.await_state(waiting, "published")
    assert [(run["task"], run["outcome"]) for run in fleet.runs()] == [
        (parked, "no_change"),
        (waiting, "usage_limit"),
        (waiting, "verified"),
    ]
    assert (fleet.task(parked)["state"], fleet.status()["holds"]) == ("parked", [])


def test_harness_that_dies_alike_on_three_tasks_is_held_and_they_are_refunded(fleet):
    remotes = [fleet.remote(f"org/r{n}") for n in range(4)]
    fleet.configure(*remotes, max_attempts=1, model_profiles={"p": {"command": "echo Fault at $PWD $$; exit 3"}})
    for remote in remotes * 10:
        fleet.add(remote)
    runs = fleet.drain()
    assert 3 <= len(runs) <= 4, "three, and one that may have been in flight"
    assert {run["outcome"] for run in runs} == {"unavailable"}
    assert {(task["state"], task["attempts"]) for task in fleet.json("task", "list")["tasks"]} == {("ready", 0)}
    assert [(hold["scope"], hold["name"]) for hold in fleet.status()["holds"]] == [("profile", "p")]


def test_tasks_that_fail_each_in_its_own_way_do_not_hold_the_profile(fleet):
    remote = fleet.with_repo(max_attempts=1)
    for code in (1, 2, 3):
        fleet.add(remote, f"exit {code}")
    assert [run["outcome"] for run in fleet.drain(code=1)] == ["agent_failed"] * 3
    assert fleet.status()["holds"] == []


def test_limit_mid_task_saves_the_work_and_holds_only_that_account(fleet, model):
    reset = int(time.time()) + 7200
    model.script(Shell("echo first > half"), limit_until(reset))
    api, other = fleet.remote(), fleet.remote("org/other")
    profiles = {"sonnet": SONNET | {"fallback_to": "opus"}, "opus": OPUS, "tool": {"command": "date > work"}}
    fleet.configure(
        api, (other, {"profile": "tool"}), default_profile="sonnet", model_profiles=profiles, parallel_repos=1
    )
    task = fleet.add(api, "")
    fleet.add(other)

    limited, unaffected = fleet.drain()
    assert (limited["outcome"], unaffected["outcome"], limited["quota"]) == (
        "usage_limit",
        "verified",
        {"five_hour": 1},
    )
    assert api.local("show", f"{limited['rescue_ref']}:half") == "first"
    (hold,) = fleet.status()["holds"]
    assert (hold["scope"], hold["name"], hold["until"]) == ("account", "claude", show_time(reset))
    assert fleet.task(task)["attempts"] == 0

    model.script(WORK, Say())
    api.push({"newer": ""})
    assert "account claude" in fleet.run("resume", "--profile", "sonnet").stdout
    assert fleet.drain()[-1]["outcome"] == "verified"
    assert api.files("fleet/task-1") == ["README", "half", "newer", "work"]


def test_run_falls_up_with_its_saved_work_and_the_history_shows_it(fleet, model):
    model.script(Shell("echo first > half"), Refuse(529, {"type": "overloaded_error", "message": "Busy"}), WORK, Say())
    profiles = {"sonnet": SONNET | {"fallback_to": "opus"}, "opus": OPUS}
    remote, _ = one_task(fleet, default_profile="sonnet", model_profiles=profiles)
    first, second = fleet.drain()
    assert (first["outcome"], second["profile"], second["fallback_from"]) == ("unavailable", "opus", "sonnet")
    assert model.requests[-1].body["model"] == "claude-opus-4-6"
    assert remote.files("fleet/task-1") == ["README", "half", "work"]
    assert second["cost_usd"] > 0


def test_key_in_the_daemons_environment_reaches_the_agent_only_through_pass_env(fleet, model):
    fleet.env["ANTHROPIC_API_KEY"] = key = "made-up-key-that-bills"
    model.script(Shell("env > work"), Say())
    remote, _ = one_task(fleet)
    fleet.drain()
    assert "ANTHROPIC_API_KEY" not in remote.git("show", "fleet/task-1:work")
    assert key not in str([request.headers for request in model.requests])
    assert "ANTHROPIC_API_KEY is set, but the agent does not get it" in fleet.run("doctor").stdout

    fleet.configure(remote, model_profiles={"p": SONNET | {"pass_env": [*SONNET["pass_env"], "ANTHROPIC_API_KEY"]}})
    model.script(Shell("env; date > work"), Say())
    task = fleet.add(remote, "")
    fleet.drain()
    assert model.requests[-1].headers["x-api-key"] == key
    assert "billed to that key" in fleet.run("doctor").stdout
    assert "ANTHROPIC_API_KEY=[redacted]" in fleet.run("logs", "--raw", task).stdout
    assert not [path for path in fleet.state.glob("runs/*/*") if key.encode() in path.read_bytes()]


def test_lapsed_login_holds_the_profile_with_one_alert_that_has_the_remedy(fleet, model):
    model.script(Refuse(401, {"type": "authentication_error", "message": "The token has expired."}))
    remotes = [fleet.remote(f"org/r{n}") for n in range(3)]
    fleet.configure(*remotes, model_profiles={"sonnet": SONNET})
    tasks = [fleet.add(remote, "") for remote in remotes]
    assert fleet.run("run", "--drain").stderr.count("claude auth login") == 1
    assert set(fleet.outcomes()) == {"auth_failed"}
    (hold,) = fleet.status()["holds"]
    assert "renew that cloud's credentials instead" in hold["detail"]
    assert (hold["scope"], hold["name"], hold["cause"]) == ("profile", "sonnet", "auth_failed")
    assert [fleet.task(task)["attempts"] for task in tasks] == [0, 0, 0]


def test_with_no_profile_the_installed_harness_is_found_and_used_at_tier_b(fleet, model):
    # A login, as the harness would have stored it, since a built-in profile passes no variable on.
    (fleet.home / ".claude").mkdir()
    settings = {"env": {name: fleet.env[name] for name in SUBSCRIPTION["pass_env"]}}
    (fleet.home / ".claude" / "settings.json").write_text(json.dumps(settings))
    model.script(Refuse(500), WORK, Say())
    said = fleet.run("init", fleet.remote().path).stderr
    assert "The worker is builtin" in said
    assert "tier-b, which runs claude" in said
    fleet.save(fleet.file.read_text().replace("sandbox: true", "sandbox: false"))  # It would hide those settings.
    fleet.add("org/api", "")
    assert [(run["profile"], run["outcome"]) for run in fleet.drain()] == [
        ("tier-b", "unavailable"),
        ("tier-a", "unverified"),
    ]
    asked = [(request.body["model"].split("-")[1], request.effort) for request in model.requests]
    assert (asked[0], asked[-1]) == (("sonnet", "medium"), ("opus", "high"))


def test_missing_harness_holds_the_profile_and_fails_the_doctor(fleet):
    one_task(fleet)
    assert fleet.drain()[0]["outcome"] == "unavailable"
    assert "claude was not found" in fleet.status()["holds"][0]["detail"]
    assert fleet.json("doctor", code=1)["checks"][0]["level"] == "fail"


def test_pause_holds_a_profile_by_hand_and_is_not_got_round(fleet):
    profiles = {"cheap": {"command": "date > work", "fallback_to": "dear"}, "dear": {"command": "date > work"}}
    _, task = one_task(fleet, default_profile="cheap", model_profiles=profiles)
    fleet.run("pause", "--profile", "cheap")
    assert fleet.drain() == []
    assert (fleet.status()["holds"][0]["until"], "paused" in fleet.task(task)["reason"]) == (None, True)
    fleet.run("pause", "--profile", "cheap", "--for", "1s")
    fleet.daemon()
    until(lambda: fleet.outcomes() == ["verified"])
    assert "not a duration" in fleet.run("pause", "--profile", "cheap", "--for", "soon", code=2).stderr


def test_remainder_of_a_budget_is_passed_to_claude_and_the_work_goes_on_when_it_is_raised(fleet, model):
    model.script(WORK, Shell("true"))
    remote, name = one_task(fleet, accounts={"claude": {"daily_usd": 0.01}})
    (run,) = fleet.drain()
    assert (run["outcome"], len(model.requests), fleet.task(name)["attempts"]) == ("usage_limit", 3, 0)
    assert 0.01 <= run["cost_usd"] < 0.015
    assert [(hold["name"], hold["cause"]) for hold in fleet.status()["holds"]] == [("claude", "budget")]

    model.script(Say())
    fleet.configure(remote, model_profiles={"sonnet": SONNET}, accounts={"claude": {"daily_usd": 1}})
    assert fleet.drain()[1]["outcome"] == "verified"
    assert remote.git("show", "fleet/task-1:work") == "done"


def test_task_that_reaches_its_max_usd_is_parked(fleet, model):
    model.script(WORK)
    _, name = one_task(fleet, max_usd=0.005, max_attempts=3)
    (run,) = fleet.drain(code=1)
    assert fleet.task(name)["state"] == "parked"
    assert all(words in fleet.task(name)["reason"] for words in ("max_usd", run["rescue_ref"]))


def test_worker_ends_a_run_that_has_used_its_tokens(fleet, model):
    model.script(WORK, Shell("sleep 600"))
    remote, _ = one_task(fleet, accounts={"claude": {"daily_tokens": 2000}})
    (run,) = fleet.drain()
    assert (run["outcome"], run["input_tokens"]) == ("usage_limit", 2400)
    assert remote.local("show", f"{run['rescue_ref']}:work") == "done"


def test_no_run_starts_once_the_week_is_down_to_its_reserve(fleet, model):
    reset = int(time.time()) + 3 * 86400
    week = {"status": "allowed", "7d-utilization": 0.72, "7d-reset": reset, "5h-utilization": 0.1, "5h-reset": reset}
    model.headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in week.items()}
    model.script(WORK, Say())
    remote, _ = one_task(fleet, accounts={"claude": {"reserve": "30%"}})
    waiting = fleet.add(remote, "")
    assert [run["outcome"] for run in fleet.drain()] == ["verified"]
    (hold,) = fleet.status()["holds"]
    assert (hold["name"], hold["cause"], hold["until"]) == ("claude", "reserve", show_time(reset))
    reasons = {task["task"]: task["reason"] for task in fleet.json("report")["tasks"]}
    assert "72% of its weekly limit is used, and its `reserve` keeps 30%" in reasons[waiting]


def test_init_caps_the_account_and_doctor_warns_when_the_cap_is_removed(fleet, model):
    def about_the_account():
        return [check["level"] for check in fleet.json("doctor")["checks"] if check["subject"] == "account claude"]

    assert "may each spend $10 a day" in fleet.run("init", fleet.remote().path).stderr
    assert about_the_account() == ["ok"]
    fleet.save(fleet.file.read_text().replace("  claude: {daily_usd: 10}\n", ""))
    assert about_the_account() == ["warn"]
