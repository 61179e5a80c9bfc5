"""Serving a page with the installed command, and reading it in Chromium."""

import json
import re
import shutil
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import missing, until

# No name resolves, so the browser can reach nothing but an address on loopback that it is given.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]


@dataclass
class Answer:
    status: int
    headers: dict
    text: str

    def json(self):
        return json.loads(self.text)


@dataclass
class Served:
    url: str
    process: object = None

    def request(self, method, path, body=None, headers=None, *, token=True):
        """A body that is not bytes is sent as JSON."""
        address = urlsplit(self.url)
        headers = ({"X-Autospec-Token": address.query.removeprefix("t=")} if token else {}) | (headers or {})
        connection = HTTPConnection(address.netloc, timeout=60)
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            return Answer(response.status, {k.lower(): v for k, v in response.getheaders()}, response.read().decode())
        finally:
            connection.close()


def served_by(fleet, *command):
    process = fleet.start(*command, *([] if command[0] == "run" else ["--no-browser", "--print-url"]))

    def url():
        assert process.poll() is None, process.log.read_text()
        return next((word for word in process.log.read_text().split() if "/?t=" in word), None)

    until(url)
    return Served(url(), process)


@pytest.fixture
def serve(fleet):
    return partial(served_by, fleet)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        missing("Chromium is missing. Run `scripts/install-test-tools chromium`.")
    env = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": "/usr/bin:/bin"}
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE, env=env)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """An uncaught error, or anything that the content security policy blocks, fails the test."""
    faults = []
    page = browser.new_page()
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def assert_inbox_matches_report(page, fleet):
    """Each concern and each task that waits for a person is there, in order, with its reason. Returns the report."""
    report = fleet.json("report")
    wanted = {"Holding up the fleet": [(each["headline"], each["detail"]) for each in report["concerns"]]}
    for group in ("needs_you", "ready_for_review", "doubtful"):
        tasks = (task for task in report["tasks"] if task["group"] == group)
        wanted[group.replace("_", " ").capitalize()] = [(t["title"], t["task"], t["why"]["reason"]) for t in tasks]
    wanted = {heading: items for heading, items in wanted.items() if items}
    expect(page.locator("main h2")).to_have_text(list(wanted))
    for heading, items in wanted.items():
        patterns = [re.compile(".*".join(re.escape(t.replace("`", "")) for t in texts), re.S) for texts in items]
        expect(region(page, heading).locator(".rows > li")).to_have_text(patterns)
    expect(page.locator(".tally")).to_have_text(str(sum(map(len, wanted.values()))))
    return report
