import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from fleet.gui.dashboard.charts import slots_of
from fleet.gui.dashboard.log import log_chunk
from fleet.model.errors import UsageError
from fleet.model.folders import RunFolder
from tests.support.builders import a_run
from tests.support.waiting import is_alive, until

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_run_goes_from_running_to_verified_without_a_reload_and_its_text_stays_text(fleet, serve, page):
    repo = fleet.with_repo()
    page.goto(serve("dashboard").url)
    expect(page.get_by_text("No run in the last 12h")).to_be_visible()
    page.evaluate("window.sameDocument = true")
    button(page, "12h").focus()

    fleet.add(repo, f"echo '{MARKUP}'; gate go; echo the last line; echo done > work", title=MARKUP)
    fleet.daemon()
    link = region(page, "Running now").get_by_role("link", name=MARKUP)
    expect(link).to_be_visible()
    expect(button(page, "12h")).to_be_focused()
    expect(page.locator("main img, main b")).to_have_count(0)

    link.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".verdict .badge")).to_have_text("▸ running")
    expect(page.get_by_role("log")).to_contain_text(MARKUP)
    expect(region(page, "Route")).to_contain_text("workflow")
    fleet.open_gate("go")
    expect(page.locator(".verdict .badge")).to_have_text("✓ verified")
    expect(page.get_by_role("log")).to_contain_text("the last line")
    expect(page.get_by_role("log").get_by_text(MARKUP)).to_have_count(1)
    expect(region(page, "Evidence")).to_contain_text("exited 0")
    expect(page.locator("main img, main b")).to_have_count(0)

    fleet.await_state("org/api#1", "published")
    for address, links in (("https://forge.invalid/pulls/1", 1), ("javascript:void(0)", 0)):
        with closing(sqlite3.connect(fleet.state / "fleet.db")) as database, database:
            database.execute("UPDATE runs SET pull_url = ?", (address,))
        expect(page.get_by_role("link", name="Pull request")).to_have_count(links)

    page.get_by_role("link", name="Report").click()
    expect(region(page, "Ready for review (1)")).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("img", name=re.compile("1 run, cost unknown"))).to_have_text("?")
    assert page.evaluate("window.sameDocument")


def test_the_buttons_stop_resume_and_retry(fleet, serve, page):
    repo = fleet.with_repo(max_attempts=1)
    fleet.add(repo, "mark agent; gate go; exit 1")
    fleet.daemon("--stay")
    agent = fleet.marked("agent")
    page.goto(serve("dashboard").url)

    button(page, "Stop").dblclick(delay=100)
    expect(page.get_by_text("Waiting for 1 run to finish")).to_be_visible()
    button(page, "Stop now…").click()
    button(page, "Keep them running").click()
    assert fleet.status()["stop"] == "graceful"
    assert is_alive(agent)

    button(page, "Stop now…").click()
    button(page, "End the runs").click()
    expect(page.locator("#controls .badge")).to_have_text("Stopped")
    until(lambda: fleet.outcomes() == ["stopped"])

    fleet.open_gate("go")
    button(page, "Resume").click()
    fleet.await_state("org/api#1", "parked")
    fleet.ask("pause", "--profile", "script")
    button(page, "Retry org/api#1").click()
    expect(page.get_by_text("with all its attempts")).to_be_visible()
    button(page, "Lift the hold on script").click()
    until(lambda: len(fleet.journal()) == 3)


def test_a_search_covers_repos_that_are_not_drawn_and_outlasts_updates(fleet, serve, page):
    fleet.configure(*(fleet.root / "org" / f"repo-{number:03}.git" for number in range(150)))
    served = serve("dashboard")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{served.url}#/repos")
    expect(page.locator("tbody tr")).to_have_count(100)

    search = page.get_by_role("searchbox")
    search.fill("REPO-149")
    fleet.add("org/repo-149")
    expect(page.locator("tbody [data-label=Ready]")).to_have_text(["1"])
    expect(search).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    version = served.request("GET", "/api/queues").json()["version"]
    assert served.request("GET", f"/api/queues?known={version}").json()["repos"] is None
    served.process.kill()
    expect(page.get_by_text("this page is out of date")).to_be_visible()


def test_bad_input_is_refused_and_changes_nothing(fleet, serve):
    fleet.with_repo()
    (fleet.state / "runs" / "stray").mkdir(parents=True)
    (fleet.state / "runs" / "stray" / "agent.log").write_text("of no run in the store\n")
    served = serve("dashboard")
    for path in ("stray", "stray/log", "%2E%2E/log", "..%2Fruns%2Fstray/log", "%00"):
        assert served.request("GET", f"/api/runs/{path}").status == 404, path
    for since in ("", "soon", "0", "-1h", "99d", "9" * 400):
        assert served.request("GET", f"/api/overview?since={since}").status == 400, since
    bodies = {
        "stop": [b"{", b"\xff", b"[" * 10_000, [], {}, {"mode": "hard"}, {"mode": ["graceful"]}],
        "resume": [{"profile": "nobody"}, {"profile": None}],
        "retry": [{}, {"name": "org/api#9"}, {"name": "../.."}, {"name": "\ud800#1"}],
    }
    for action, wrong in bodies.items():
        for body in wrong:
            answer = served.request("POST", f"/api/{action}", body)
            assert (answer.status, answer.json()["error"]) == (400, "bad_request"), body
    assert served.request("GET", "/api/stop").status == 405
    assert served.request("POST", "/api/stop", {"mode": "graceful"}, token=False).status == 401
    assert fleet.status()["stop"] is None


def test_a_log_comes_in_bounded_chunks_with_no_line_lost_or_repeated(tmp_path):
    folder = RunFolder(tmp_path)
    lines = [f"line {number}" for number in range(2500)]
    folder.log("setup").write_text("\n".join(lines[:1000]) + "\n")
    folder.log("agent").write_text("\n".join(lines[1000:]))
    chunks = [log_chunk(folder, None)]
    while chunks[-1]["more"]:
        chunks.append(log_chunk(folder, chunks[-1]["cursor"]))
    assert [len(chunk["lines"]) for chunk in chunks] == [1000, 1000, 500]
    assert [text for chunk in chunks for _, text in chunk["lines"]] == lines


def test_a_long_log_is_joined_near_its_end_at_the_start_of_a_line(tmp_path):
    folder = RunFolder(tmp_path)
    folder.log("agent").write_text("first\n" + "x " * 600_000 + "\n" + "y " * 5000 + "\nlast\n")
    chunk = log_chunk(folder, None)
    assert chunk["cut"]
    assert [text for _, text in chunk["lines"]] == ["y " * 2000 + " [line cut]", "last"]


@pytest.mark.parametrize("cursor", ["", "1.2", "-1.0.0.0.0.0.0", "9" * 30 + ".0.0.0.0.0.0"])
def test_a_made_up_cursor_is_refused(tmp_path, cursor):
    with pytest.raises(UsageError, match="cursor"):
        log_chunk(RunFolder(tmp_path), cursor)


def test_a_run_takes_the_first_free_slot_of_its_node():
    run = a_run("", "org/api", node="one")
    spans = {"a": (1, 5), "b": (2, None), "c": (3, 4), "d": (5, 9), "e": (6, 7)}
    runs = [replace(run, id=name, started_at=start, ended_at=end) for name, (start, end) in spans.items()]
    runs.append(replace(run, id="f", node="two", started_at=6))
    assert slots_of(runs) == {"a": 0, "b": 1, "c": 2, "d": 0, "e": 2, "f": 0}
