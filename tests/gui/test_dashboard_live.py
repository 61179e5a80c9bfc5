"""The dashboard while the fleet changes: its buttons, its live runs, and its own server's troubles."""

import html
import os
import re
import signal
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.gui.troubles import writes
from tests.support.browser import button, region
from tests.support.subtasks import THREE, proposes
from tests.support.waiting import is_alive, until


def press(page, name):
    """Reach the control with Tab alone, and press Enter on it."""
    wanted = page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).last
    wanted.wait_for()
    for _ in range(80):
        if wanted.evaluate("it => it === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {name}")


def test_task_is_added_answered_followed_up_and_cancelled_by_keyboard(fleet, serve, page):
    repo = fleet.with_repo()
    fleet.daemon()
    page.goto(serve("dashboard").url)
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    ask = writes({}, status="question", summary="Which colour?")
    script = f"#!\nif [ ! -e ~/asked ]; then touch ~/asked; {ask}\nelse echo working; gate go; date +%N >> work; fi\n"

    press(page, "Add a task")
    page.get_by_label("Title").fill("x" * 300)
    page.get_by_label("Description").fill(script)
    page.get_by_label("Title").press("Enter")
    expect(page.locator("#toast")).to_contain_text("a title has 1 to 256 characters")
    page.get_by_role("link", name="Repos").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Repos")
    page.go_back()
    expect(page.get_by_label("Description")).to_have_value(script)
    page.get_by_label("Title").fill("Paint the shed")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Paint the shed")

    press(page, "Answer")
    expect(page.get_by_role("dialog")).to_contain_text("Which colour?")
    page.keyboard.type("Green, please.")
    press(page, "Answer")
    expect(page.locator(".verdict .badge")).to_have_text("▸ running")
    expect(page.get_by_role("log")).to_contain_text("working")
    assert "Green, please." in (fleet.state / "runs" / fleet.runs()[-1]["id"] / "prompt.txt").read_text()
    fleet.open_gate("go")

    press(page, "Another round")
    page.keyboard.type("Add a second coat.")
    press(page, "Another round")
    story = region(page, "Attempts and rounds").locator("h3")
    expect(story).to_have_text(["Attempt 1 • asked", "Attempt 2 ✓ verified", "Round 1 ✓ verified"])
    expect(region(page, "Attempts and rounds")).to_contain_text("the operator: Add a second coat.")
    expect(page.locator(".file .added")).to_have_text(repo.git("show", "fleet/task-1:work").split())

    press(page, "Cancel the task")
    press(page, "Cancel the task")
    expect(region(page, "Where it stands")).to_contain_text("cancelled by hand")


def test_stop_pressed_twice_stays_a_stop_and_stop_now_asks_first(fleet, serve, page):
    fleet.add(fleet.with_repo(), "mark agent; gate go")
    fleet.daemon("--stay")
    agent = fleet.marked("agent")
    page.goto(f"{serve('dashboard').url}#/activity")

    press(page, "Stop")
    expect(button(page, "Resume")).to_be_visible()
    page.keyboard.press("Enter")
    button(page, "Stop now").click()
    button(page, "Go back").click()
    assert (fleet.status()["stop"], is_alive(agent)) == ("graceful", True)

    button(page, "Resume").dblclick(delay=200)
    button(page, "Stop").wait_for()
    button(page, "Stop now").click()
    assert fleet.status()["stop"] is None
    button(page.get_by_role("dialog"), "Stop now").click()
    expect(page.locator(".health")).to_have_text("Stopped")
    until(lambda: fleet.outcomes() == ["stopped"])


def test_inbox_and_list_buttons_do_what_their_commands_do(fleet, serve, page):
    repo = fleet.remote()
    fleet.configure(repo, fleet.remote("org/web"), max_attempts=1, protected_paths=["ci"], routing={"on_doubt": "ask"})
    scripts = ("true", "true", "true", "date > ci", proposes(THREE))
    *failed, protected, split = (fleet.add(repo, script, title="Fix the crash") for script in scripts)
    vague = fleet.add(repo, title="Odds and ends")
    fleet.drain(code=1)
    fleet.ask("campaign", "add", "tidy", "Tidy up", "--canary", "1")
    fleet.ask("pause", "--profile", "script")
    served = serve("dashboard")
    page.goto(served.url)

    def confirm(label, subject=None):
        button(page, f"{label}: {subject}" if subject else label).click()
        button(page.get_by_role("dialog"), label).click()
        expect(page.get_by_role("dialog")).to_be_hidden()

    confirm("Publish", protected)
    confirm("Approve", split)
    button(page, f"Answer: {vague}").click()
    page.keyboard.type("no such thing")
    button(page, "Answer").click()
    expect(page.get_by_role("dialog")).to_contain_text("is not one of the choices")
    page.get_by_role("textbox").fill("tdd")
    button(page, "Answer").click()
    expect(page.locator("#toast")).to_contain_text(f"{vague} goes ahead as tdd.")
    assert [fleet.task(name)["state"] for name in (protected, split, vague)] == ["publishing", "split", "ready"]

    page.goto(f"{served.url}#/tasks?group=needs_you&q=crash")
    page.get_by_label("Tick all").check()
    page.get_by_label(f"Tick {failed[0]}").uncheck()
    button(page, "Retry the ticked").click()
    expect(page.locator(".rows > li")).to_have_count(1)
    assert [fleet.task(name)["state"] for name in failed] == ["parked", "ready", "ready"]

    page.goto(f"{served.url}#/campaigns/tidy")
    confirm("Resume the campaign")
    assert fleet.json("campaign", "status", "tidy")["state"] == "open"
    confirm("Cancel the campaign")
    expect(page.locator("h1")).to_contain_text("ended")
    page.goto(f"{served.url}#/activity")
    button(page, "Lift the hold: profile script").click()
    expect(region(page, "Holds")).to_contain_text("Nothing is held.")


def test_button_of_an_outdated_page_does_not_act_on_a_later_run(fleet, serve):
    task = fleet.add(fleet.with_repo(protected_paths=["ci"]), "date +%N > ci")
    fleet.drain()
    served = serve("dashboard")

    def fields():
        page = served.request("GET", "/pages/").text
        return html.unescape(re.search(r'data-action="publish"\s+data-fields="(.*?)"', page)[1]).encode()

    outdated = fields()
    fleet.ask("task", "cancel", task)
    fleet.ask("retry", task)
    assert len(fleet.drain()) == 2
    for action in ("publish", "retry", "approve", "answer"):
        assert "has changed since" in served.request("POST", f"/actions/{action}", outdated).text
    assert served.request("POST", "/actions/publish", fields()).status == 200


def test_failed_round_and_left_out_edits_are_in_the_inbox_and_the_report(fleet, serve):
    repo = fleet.with_repo(setup="echo made > made", verify="test ! -e broken")
    task = fleet.add(repo, "[ -e work ] && touch broken; date > work; date > made")
    fleet.drain()
    fleet.ask("task", "follow-up", task, "Once more.")
    fleet.drain()
    for text in (serve("dashboard").request("GET", "/pages/").text, fleet.ask("report")):
        assert "Edits that are not in the change: made" in text
        assert "Its last follow-up round ended as verify_failed" in text
    fleet.configure(fleet.root / "org" / "web.git")
    assert "gets no follow-up round until" in fleet.ask("task", "follow-up", task, "Again.")


def test_failed_run_opens_on_the_failure_and_deleted_logs_are_said_to_be_gone(fleet, serve, page):
    verify = """if [ -e lines ]; then seq $(cat lines) | sed 's/^/ok /; 40s/.*/FAILED test_total/'; exit 1; fi
        echo the base passes"""
    repo = fleet.with_repo(verify=verify, max_attempts=1, keep_logs="1d")
    names = [fleet.add(repo, f"echo {lines} > lines") for lines in (60, 5200)]
    runs = fleet.drain(code=1)
    url = serve("dashboard").url
    for name in names:
        page.goto(f"{url}#/tasks/{name.replace('#', '/')}")
        expect(page.get_by_text("FAILED test_total", exact=True).first).to_be_in_viewport()
        expect(page.get_by_role("log")).not_to_contain_text("the base passes")
    expect(page.get_by_role("log")).to_contain_text("ok 5200")
    page.get_by_role("link", name="base", exact=True).click()
    expect(page.get_by_role("log")).to_have_text("the base passes")

    fleet.ask("task", "cancel", names[1])
    os.utime(fleet.state / "runs" / runs[1]["id"], (0, 0))
    fleet.ask("gc")
    expect(region(page, "Logs")).to_contain_text("its logs are gone. keep_logs sets how long logs are kept")


def test_budget_explains_what_it_counts_beyond_the_spending(fleet, serve, page):
    repo = fleet.with_repo(accounts={"script": {"daily_usd": 40}}, max_attempts=1)
    for _ in range(2):
        fleet.add(repo, "exit 1")
    paid, _ = fleet.drain(code=1)
    with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
        database.execute("UPDATE runs SET cost_usd = 6.19, counted_usd = 6.19 WHERE id = ?", (paid["id"],))
    page.goto(f"{serve('dashboard').url}#/activity")
    expect(page.locator(".tile", has_text="Spent in 12h")).to_contain_text("$6.19 plus 1 run of unknown cost")
    explained = (
        "$7.19 counts against its daily_usd of $40.00 for the last 24 hours: $6.19 spent, "
        "plus $1.00 assumed for runs that gave no final cost."
    )
    expect(region(page, "Accounts")).to_contain_text(explained)
    assert explained in fleet.ask("report")


def test_page_of_a_suspended_server_is_marked_and_its_buttons_say_so(fleet, serve, page):
    fleet.with_repo()
    served = serve("dashboard")
    page.clock.install()
    page.goto(served.url)
    expect(page.locator(".health")).to_be_visible()

    served.process.send_signal(signal.SIGSTOP)
    button(page, "Stop").click()
    page.clock.run_for(5000)
    expect(page.get_by_text("Not updating")).to_be_visible()
    expect(page.locator(".health")).to_be_hidden()
    expect(page.locator("#toast")).to_contain_text("this is not done yet")

    served.process.send_signal(signal.SIGCONT)
    expect(page.locator(".health")).to_have_text("Stopped")
    expect(page.get_by_role("alert")).to_be_empty()
    served.process.kill()
    button(page, "Resume").first.click()
    expect(page.locator("#toast")).to_contain_text("its buttons do nothing")
    expect(page.get_by_role("alert")).to_contain_text("this page is out of date")


def test_long_lists_come_in_pages_and_a_search_covers_them_all(fleet, serve):
    fleet.configure(*(fleet.root / "org" / f"repo-{number:03}.git" for number in range(150)))
    served = serve("dashboard")

    def listed(query):
        return [
            int(number)
            for number in re.findall(r'<tr key="org/repo-(\d+)', served.request("GET", f"/pages/repos?{query}").text)
        ]

    assert listed("") + listed("page=2") == list(range(150))
    assert (listed("page=99"), listed("page=x"), listed("q=REPO-149")) == (listed("page=2"), listed(""), [149])


def test_bad_input_is_refused_and_changes_nothing(fleet, serve):
    published = fleet.add(fleet.with_repo()).replace("#", "%23")
    fleet.drain()
    (fleet.state / "runs" / "stray").mkdir()
    (fleet.state / "runs" / "stray" / "agent.log").write_text("of no run in the store\n")
    served, run = serve("dashboard"), fleet.runs()[0]["id"]
    for path in ("log/stray/agent", "log/%2E%2E/agent", f"log/{run}/..%2Fstray%2Fagent", "diff/%00", "diff/%FF"):
        assert served.request("GET", f"/parts/{path}").status == 404, path
    bodies = {
        "stop": ["", "mode=hard", "mode=graceful&node=nobody", "\xff"],
        "lift": ["", "name=nobody"],
        "retry": ["", "name=org/api%239", "name=../..", f"name={published}"],
        "retry-ticked": ["", f"name={published}"],
        "follow-up": [f"name={published}&text=+"],
        "answer": [f"name={published}&text=1"],
        "add": ["", "repo=org/api&title=+", "repo=nothing&title=x"],
        "rm": [""],
    }
    for action, wrong in bodies.items():
        for body in wrong:
            assert served.request("POST", f"/actions/{action}", body.encode("latin-1")).status == 400, (action, body)
    assert served.request("GET", "/actions/stop?mode=graceful").status == 405
    assert (fleet.status()["stop"], [task["state"] for task in fleet.json("task", "list")["tasks"]]) == (
        None,
        ["published"],
    )

    fleet.file.write_text("repos: [")
    assert "warning: " in fleet.run("task", "add", "org/new", "Do it", code=2).stderr
    for snapshot in (fleet.state / "snapshots").iterdir():
        snapshot.unlink()
    broken = served.request("GET", "/pages/").text
    assert ("autospec-fleet.yml" in broken, 'data-action="stop"' in broken) == (True, True)
    assert served.request("POST", "/actions/stop", b"mode=graceful").status == 200
    assert (fleet.state / "stop").exists()


def test_inbox_says_when_work_waits_for_a_supervisor(fleet, serve):
    repo, served = fleet.with_repo(), serve("dashboard")
    assert "No supervisor is running" not in served.request("GET", "/pages/").text
    fleet.add(repo)
    until(lambda: "No supervisor is running" in served.request("GET", "/pages/").text)
