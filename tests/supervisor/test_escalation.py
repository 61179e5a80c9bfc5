"""What the next attempt gets, and what is not worth another."""

from tests.support.fleet import SCRIPTED_AGENT

PROFILES = {"cheap": {"command": SCRIPTED_AGENT, "escalate_to": "strong"}, "strong": {"command": SCRIPTED_AGENT}}
VERIFY = "! grep -h wrong answer 2>/dev/null"


def with_repo(fleet, **settings):
    return fleet.with_repo(**{"model_profiles": PROFILES, "default_profile": "cheap", "verify": VERIFY} | settings)


def prompt_of(fleet, run):
    return (fleet.state / "runs" / run["id"] / "stdin.txt").read_text()


def test_failed_attempt_hands_its_work_and_log_to_a_heavier_tier_and_a_stronger_profile(fleet):
    remote = with_repo(fleet)
    script = "if [ $FLEET_PROFILE = cheap ]; then echo half > notes; echo wrong by 7; else echo right; fi > answer"
    fleet.add(remote, script, "--label", "tier:standard")
    first, second = fleet.drain()

    assert [(run["outcome"], run["profile"], run["route"]["tier"]) for run in (first, second)] == [
        ("verify_failed", "cheap", "standard"),
        ("verified", "strong", "heavy"),
    ]
    assert remote.git("show", "fleet/task-1:notes") == "half"
    assert "last attempt" not in prompt_of(fleet, first)
    assert "\nwrong by 7\n```" in prompt_of(fleet, second)


def test_crash_is_no_reason_to_pay_more(fleet):
    fleet.add(with_repo(fleet, max_attempts=2), "echo half >> notes; exit 3", "--label", "tier:quick")
    runs = fleet.drain(code=1)
    assert [(run["outcome"], run["profile"], run["route"]["tier"]) for run in runs] == [
        ("agent_failed", "cheap", "quick")
    ] * 2


def test_parked_task_names_its_failure_and_its_work_and_retry_starts_afresh(fleet):
    remote = with_repo(fleet, max_attempts=2)
    name = fleet.add(remote, "echo wrong >> answer")
    last = fleet.drain(code=1)[-1]
    assert remote.local("show", f"{last['rescue_ref']}:answer") == "wrong\nwrong"
    reason = fleet.task(name)["reason"]
    assert "verify_failed" in reason
    assert f"`autospec-fleet diff {name}` shows its work" in reason
    assert "+wrong\n+wrong" in fleet.ask("diff", name)

    fleet.ask("retry", name)
    again = fleet.drain(code=1)[2]
    assert (again["profile"], remote.local("show", f"{again['rescue_ref']}:answer")) == ("cheap", "wrong")


def test_red_base_holds_the_task_without_escalation_until_the_base_moves(fleet):
    remote = fleet.remote(files={"answer": "wrong\n"})
    fleet.configure(remote, model_profiles=PROFILES, default_profile="cheap", verify=VERIFY)
    name = fleet.add(remote, "echo $FLEET_RUN_ID >> work")
    assert [run["outcome"] for run in fleet.drain()] == ["base_red"]
    task = fleet.task(name)
    assert (task["state"], task["attempts"]) == ("held", 0)
    assert "when the base branch changes" in task["reason"]
    assert len(fleet.drain()) == 1

    remote.push({"other": "still red\n"})
    assert [run["outcome"] for run in fleet.drain()] == ["base_red"] * 2
    assert len(fleet.journal()) == 1

    remote.push({"answer": "right\n"})
    first, _, second = fleet.drain()
    assert (second["outcome"], second["profile"], second["route"]["tier"]) == (
        "verified",
        "cheap",
        first["route"]["tier"],
    )
    assert remote.git("show", "fleet/task-1:work").split() == [first["id"], second["id"]]
