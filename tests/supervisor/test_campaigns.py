"""Campaigns on plain git, through the installed command. tests/trackers/test_local_tasks.py has those on a forge."""

from tests.support.fleet import SCRIPTED_AGENT

BUMP = "test ! -e broken && echo 22 > version"
PROFILES = {
    "paid": {"harness": "command", "command": SCRIPTED_AGENT},
    "bump": {"harness": "command", "command": BUMP},
}
ADD = ("campaign", "add", "node-22", "Should we brainstorm?", "--profile", "bump")


def states(fleet):
    return {row["repo"]: (row["state"], row["outcome"]) for row in fleet.json("campaign", "status", "node-22")["tasks"]}


def test_command_goes_through_a_canary_to_every_repo_and_never_to_a_paid_profile(fleet):
    old, current, broken, late = (
        fleet.remote(f"org/{name}", {file: text})
        for name, file, text in (
            ("old", "version", "20\n"),
            ("current", "version", "22\n"),
            ("broken", "broken", ""),
            ("late", "version", "18\n"),
        )
    )
    tiers = dict.fromkeys(("quick", "standard", "heavy"), "paid")
    routing = {"on_doubt": "router", "router_profile": "paid", "tiers": tiers}
    settings = {"model_profiles": PROFILES, "default_profile": "paid", "routing": routing, "max_attempts": 2}
    fleet.configure(old, current, broken, **settings)
    assert len(fleet.run(*ADD, "--canary", 2).stdout.split()) == 3
    fleet.configure(old, current, broken, late, **settings)
    assert fleet.run(*ADD, "--canary", 2).stdout == "org/late#node-22\n"
    fleet.drain()
    assert states(fleet) == {
        "org/old": ("published", "verified"),
        "org/current": ("done", "no_change"),
        "org/broken": ("held", None),
        "org/late": ("held", None),
    }
    for asked in (("why", "late#node-22"), ("retry", "late#node-22"), ("status",), ("report",)):
        assert "autospec-fleet campaign resume node-22" in fleet.ask(*asked)
    assert "failure:" not in fleet.ask("status")

    assert fleet.json("campaign", "resume", "node-22")["resumed"] == ["org/broken#node-22", "org/late#node-22"]
    runs = fleet.drain(code=1)
    assert states(fleet)["org/broken"] == ("parked", "agent_failed")
    assert (len(runs), {run["profile"] for run in runs}, fleet.journal()) == (5, {"bump"}, [])
    assert late.git("show", "fleet/task-node-22:version") == "22"

    report = fleet.json("report")
    (campaign,) = report["campaigns"]
    assert (len(report["tasks"]), len(campaign["tasks"]), campaign["cost"]["runs"]) == (4, 4, 5)
    assert (report["totals"]["unchanged"], report["totals"]["needs_you"]) == (1, 1)
    markdown = fleet.ask("report", "--markdown")
    assert "| org/old | published | verified | fleet/task-node-22 | unknown |" in markdown
    assert markdown.count("org/old") == 1

    fleet.run("retry", "current#node-22")
    said = fleet.json("campaign", "cancel", "node-22")
    assert len(said["cancelled"]) == 4
    assert [left["task"] for left in said["left_open"]] == ["org/late#node-22", "org/old#node-22"]
    assert fleet.json("campaign", "list")["campaigns"][0]["state"] == "ended"

    fleet.configure(old, "/srv/org/x.git", "/srv/org/y.git", "/srv/org/z.git", **settings)
    assert "None of them waits" in fleet.run(*ADD, "--canary", 2).stderr


def test_command_that_fails_alike_in_many_repos_is_charged_to_each(fleet):
    remotes = [fleet.remote(f"org/{name}", {"broken": ""}) for name in "abc"]
    fleet.configure(*remotes, model_profiles=PROFILES, default_profile="paid", max_attempts=1)
    fleet.ask(*ADD)
    fleet.drain(code=1)
    assert set(states(fleet).values()) == {("parked", "agent_failed")}


def test_tasks_wait_for_a_profile_that_has_left_the_config(fleet):
    remote = fleet.with_repo(model_profiles=PROFILES, default_profile="paid")
    fleet.ask(*ADD)
    fleet.configure(remote)
    assert fleet.drain() == []
    assert "the profile bump" in fleet.ask("why", "api#node-22")


def test_campaign_is_restored_from_the_run_folders_and_can_be_added_again(fleet):
    fleet.configure(fleet.remote(), fleet.remote("org/web"), routing={"on_doubt": "ask"})
    add, body = ("campaign", "add", "node-22", "Hm", "--body-file", "-", "--canary", "1"), "#!\necho 22 > version\n"
    fleet.ask(*add, stdin=body)
    fleet.drain()
    for file in fleet.state.glob("fleet.db*"):
        file.unlink()
    fleet.ask("resume")
    assert fleet.ask(*add, stdin=body) == "org/web#node-22\n"
    assert fleet.json("campaign", "resume", "node-22")["resumed"] == ["org/web#node-22"]
    assert [run["task"] for run in fleet.drain()] == ["org/api#node-22", "org/web#node-22"]


def test_bad_usage_changes_nothing(fleet):
    fleet.configure("/srv/org/api.git", ("/srv/org/off.git", {"enabled": False}))
    fleet.ask("campaign", "add", "node-22", "Title")
    for arguments, says in (
        (["add", "ENG-123", "Title"], "lower-case"),
        (["add", "other", "Title", "--repo", "api", "--repo", "apj"], '"apj" matches no repo'),
        (["add", "other", "Title", "--repo", "off"], "must be enabled"),
        (["add", "other", "Title", "--profile", "scrip"], 'Did you mean "script"?'),
        (["add", "node-22", "Other", "--profile", "script"], 'exists already, with the title "Title" and no profile'),
        (["add", "node-22", "Title", "--canary", "1"], "--canary would hold nothing back"),
        (["add", "other", "Title", "--body-file", "-"], "is empty"),
        (["status", "node-2"], 'Did you mean "node-22"?'),
    ):
        assert says in fleet.run("campaign", *arguments, code=2).stderr
    assert fleet.ask("task", "list").count("\n") == 1


def test_work_by_hand_is_published_without_waiting_for_the_canary(fleet):
    web = fleet.remote("org/web")
    fleet.configure(fleet.remote(), web, model_profiles=PROFILES, default_profile="paid")
    fleet.ask(*ADD, "--canary", "1")
    fleet.ask("task", "cancel", "api#node-22")
    fleet.ask("sync")
    fleet.ask("checkout", "web#node-22", "mine")
    (fleet.folder / "mine" / "version").write_text("by hand\n")
    fleet.git(fleet.folder / "mine", "add", "version")
    fleet.git(fleet.folder / "mine", "commit", "-m", "Move on")
    fleet.ask("publish", "web#node-22", "--from", "mine")
    fleet.drain()
    assert web.git("show", "fleet/task-node-22:version") == "by hand"
