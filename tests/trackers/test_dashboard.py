"""What the dashboard shows of a forge, with real Gitea."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_inbox_matches_report, region
from tests.support.issues import queue


@pytest.mark.parametrize("hub", ["gitea"], indirect=True)
def test_links_lead_to_the_forge_and_its_reviews_checks_and_merges_are_shown(fleet, hub, use, repo, serve, page):
    use(repo, follow_up=[])
    for name in ("merged", "open", "red"):
        queue(fleet, repo, f"#!\necho done > {name}", title=f"Fix the {name} one")
    repo.label(repo.open_issue(title="From a stranger", labels=(), by="outsider"), "auto-implement")
    repo.edit(4, body="Changed since.", by="outsider")
    fleet.drain()
    merged, opened, red = sorted(repo.pulls(), key=lambda pull: pull["branch"])
    repo.merge(merged["number"])
    repo.review(opened["number"], "Good.", verdict="approve")
    repo.set_check(red["branch"], "unit-tests", "failure")
    fleet.drain()

    url = serve("dashboard").url
    page.goto(url)
    report = assert_inbox_matches_report(page, fleet)
    assert [task["group"] for task in report["tasks"]] == ["merged", "ready_for_review", "needs_you", "needs_you"]
    expect(region(page, "Needs you")).to_contain_text("CI failing")
    link = region(page, "Ready for review").get_by_role("link", name="Pull request")
    expect(link).to_have_attribute("href", repo.call("GET", f"/pulls/{opened['number']}")["html_url"])

    page.get_by_role("link", name="Fix the open one").click()
    expect(page.locator(".heading")).to_contain_text("no CI, approved, no conflicts")
    expect(region(page, "Issue")).to_contain_text("echo done > open")
    with page.expect_popup() as issue:
        page.get_by_role("link", name="Issue").click()
    expect(issue.value.get_by_role("heading", level=1)).to_contain_text("Fix the open one")

    page.goto(f"{url}#/activity")
    expect(page.locator(".tile", has_text="Merged").locator(".value")).to_have_text("1")
    page.goto(url)
    page.get_by_role("link", name="Merged 1").click()
    link = page.get_by_role("form", name="Tasks").get_by_role("link", name="Pull request")
    expect(link).to_have_attribute("href", repo.call("GET", f"/pulls/{merged['number']}")["html_url"])
