"""Reading the dashboard after a night with every kind of trouble. No test here changes the fleet."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.gui.troubles import MARKUP, SECRET, make_trouble
from tests.support.browser import assert_inbox_matches_report, button, region, served_by
from tests.support.fleet import Fleet


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("night")) as fleet:
        names = make_trouble(fleet)
        url = served_by(fleet, "dashboard").url
        pages = {what: f"{url}#/tasks/{name.replace('#', '/')}" for what, name in names.items()}
        yield SimpleNamespace(fleet=fleet, names=names, url=url, pages=pages)


def item(page, text):
    return page.locator(".rows > li", has_text=text)


def test_inbox_gives_the_answers_of_report_and_why_each_with_its_button(night, page):
    page.goto(night.url)
    report = assert_inbox_matches_report(page, night.fleet)
    assert {task["why"]["code"] for task in report["tasks"]} >= {
        *("parked", "protected", "change_refused", "base_red", "asked"),
        *("auth_failed", "setup_failed", "canary", "published"),
    }
    expect(page.locator(".health")).to_have_text("Held up")
    offered = {
        "profile claude is held": "Lift the hold",
        "repo example/search is held": "Retry",
        "campaign licence waits": "Resume the campaign",
        **{night.names[what]: "Retry" for what in ("failed", "refused", "red base", "secret")},
        **{night.names[what]: "Answer" for what in ("question", "route")},
        night.names["protected"]: "Publish",
        night.names["split"]: "Approve",
        night.names["proved"]: "Another round",
    }
    for text, label in offered.items():
        expect(item(page, text).get_by_role("button").first).to_have_text(label)
    expect(item(page, "example/archive cannot be read")).to_contain_text("autospec-fleet doctor")
    expect(item(page, night.names["split"])).to_contain_text("Add the CLI (after 1)")

    looks = set()
    for grade in ("proved", "passing", "doubtful", "unchecked"):
        assert next(task["grade"] for task in report["tasks"] if task["task"] == night.names[grade]) == grade
        badge = item(page, night.names[grade]).locator(".badge")
        expect(badge).to_have_text(re.compile(rf"^\W*{grade}"))
        looks.add(badge.evaluate("it => getComputedStyle(it).color + getComputedStyle(it).backgroundColor"))
    assert len(looks) == 4

    item(page, "repo example/search is held").get_by_role("link", name="See the run").click()
    expect(page.locator("[data-mark=failure]")).to_have_text("error: no such package: lucene")
    why = night.fleet.json("why", night.names["setup"])
    expect(region(page, "Where it stands")).to_contain_text(why["reason"].replace("`", ""))


def test_task_page_has_the_checks_with_their_tests_and_the_diff(night, page):
    page.goto(night.pages["proved"])
    expect(region(page, "Where it stands").locator(".badge")).to_have_text(["ready for review", "✓ proved"])
    expect(page.locator(".checks .badge")).to_have_text(
        ["✓ passes", "✓ they fail, as they should", "✓ they pass", "✓ passes"]
    )
    proof = region(page, "Do its tests fail without it?")
    expect(proof).to_contain_text("test_gaps.Gaps.test_skips_missing_amounts")
    expect(page.locator(".file summary code")).to_have_text(["app.py", "test_gaps.py"])
    expect(page.locator(".file .removed")).to_have_text("    return sum(amounts)")
    proof.get_by_role("link").click()
    expect(page.get_by_role("log", name="The before log")).to_contain_text("TypeError")

    page.goto(night.pages["unchecked"])
    expect(page.locator(".file .added")).to_have_count(5000)
    button(page, "ä b.py").press("Enter")
    expect(page.locator(".file", has_text="rename from app.py")).to_be_in_viewport()


def test_work_that_was_held_back_is_never_green_and_says_what_to_do(night, page):
    for what, cause in {
        "secret": "release.cfg holds a GitHub token",
        "refused": "too big",
        "protected": "ci/cache",
    }.items():
        page.goto(night.pages[what])
        expect(region(page, "Where it stands")).to_contain_text(cause)
        expect(page.locator(".verdict .badge")).to_contain_text("not pushed")
        expect(page.locator("main .badge.good:not(.checks *)")).to_have_count(0)
        expect(page.locator(".heading button").first).to_have_text("Publish" if what == "protected" else "Retry")
        expect(page.locator(".file .added")).to_have_count(1)
        assert SECRET not in page.content()


def test_run_on_a_red_base_is_called_neither_weakened_nor_ready(night, page):
    page.goto(night.pages["red base"])
    expect(region(page, "Did the base pass?")).to_contain_text("already fails")
    expect(region(page, "Where it stands")).to_contain_text("It fails on the base")
    assert not re.search(r"weaken|\bready", page.locator("main").inner_text(), re.I)


def test_filters_live_in_the_address(night, page):
    page.goto(f"{night.url}#/tasks")
    page.get_by_role("searchbox").press_sequentially("FIX bill")
    expect(page.locator(".rows > li")).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_role("link", name="Doubtful").press("Enter")
    expect(page.locator(".rows > li")).to_have_count(1)
    page.get_by_role("link", name="7d").press("Enter")
    expect(page.locator(".segments [aria-current]")).to_have_text("7d")
    page.reload()
    expect(page.locator(".rows h3")).to_have_text(["Fix the failing rounding test"])
    expect(page.get_by_role("searchbox")).to_have_value("FIX bill")
    expect(page.locator(".segments [aria-current]")).to_have_text("7d")

    page.get_by_role("link", name="Repos").click()
    page.get_by_role("link", name="example/deploy").click()
    expect(page.locator(".rows > li")).to_have_count(2)


def test_every_page_fits_a_phone_and_keeps_text_as_text(night, page):
    page.set_viewport_size({"width": 360, "height": 700})
    paths = ("", "tasks", "report", "activity", "new", "campaigns", "campaigns/licence", "repos")
    for url in (*(f"{night.url}#/{path}" for path in paths), night.pages["proved"], night.pages["passing"]):
        page.goto("about:blank")
        page.goto(url)
        expect(page.locator("main h1")).not_to_contain_text("cannot be shown")
        expect(page.locator("[data-src]:empty, main img, main b:text-is('bold')")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, url
    for place in (page.locator("h1"), page.get_by_role("log"), page.locator(".file .added")):
        expect(place).to_contain_text(MARKUP)
    expect(page.locator(".file summary code")).to_have_text("<b>notes.txt")


def test_wrong_addresses_say_what_is_wrong(night, page):
    problems = {
        "runs/nothing": 'there is no run "nothing"',
        "tasks/example/api/99": 'there is no task "example/api#99"',
        "campaigns/nothing": 'there is no campaign "nothing"',
        "report?since=soon": "is not one of the periods",
        "nothing": 'there is no page "nothing"',
    }
    for path, words in problems.items():
        page.goto(f"{night.url}#/{path}")
        expect(page.locator("main")).to_contain_text(words)
        expect(page.get_by_text("Not updating")).to_be_hidden()
    assert page.goto(f"{night.url}0").status == 401
    expect(page.get_by_role("heading")).to_have_text("This address has a wrong token, or none")
