"""The editor's page in Chromium. Its rules are tested in test_editor_form.py."""

import os
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from fleet.gui.editor.routes import routes
from fleet.gui.guard import Guard
from fleet.gui.listener import listen_anywhere
from fleet.gui.server import WebServer
from fleet.model.config import Sources
from tests.support.github import github_hub
from tests.support.waiting import until

FILE = """\
# Ours.
worker: builtin
max_attempts: 4   # They are cheap.
default_profile: sonnet
model_profiles:
  sonnet: {model: sonnet}
  opus: {model: opus}
repos:
  - url: git@github.com:org/repo-1.git
    max_usd: 20
    setup: [npm,  ci]

  - url: https://git.example.org/org/web
"""
HTML = "<img src=x onerror=alert(1)> <b>bold</b>"


@pytest.fixture
def open_editor(fleet, with_gh, page, monkeypatch):
    """Opens the page on a file with this text. The server runs in this process, which is cheaper than the command."""
    with ExitStack() as stack:

        def open_editor(text):
            if text:
                fleet.save(text)
            stack.enter_context(monkeypatch.context()).setattr(os, "environ", dict(fleet.env))
            sources = Sources(fleet.file, fleet.home / "node.yml", fleet.home / "profiles.yml")
            guard = Guard()
            site = WebServer(routes(sources, lambda _: None), stack.enter_context(listen_anywhere()), guard)
            stack.enter_context(site.serving())
            page.goto(site.url)
            settle(page)
            expect(page.get_by_text("Asking gh")).to_have_count(0)
            return guard

        yield open_editor


def settle(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def save(page, status="Saved"):
    page.keyboard.press("Control+s")
    settle(page)
    expect(page.locator("#status")).to_have_text(status)


@contextmanager
def slow_answer(page, route):
    """The next request to this route waits until the block ends."""
    held = []
    page.route(f"**/api/form/{route}", lambda request: held.append(request), times=1)
    yield
    until(lambda: page.evaluate("true") and held)  # Playwright calls handlers only while it is being called.
    held[0].continue_()


def expect_reason(field, reason):
    expect(field).to_have_attribute("aria-invalid", "true")
    described_by = field.get_attribute("aria-describedby").split()[0]
    expect(field.page.locator(f"#{described_by}")).to_contain_text(reason)


def add_box(page):
    return page.get_by_label("URL of a repo to add")


def setting(page, label):
    return page.get_by_role("region", name="Settings").get_by_label(label, exact=True)


def tab_to(control):
    for _ in range(40):
        if control.evaluate("control => control === document.activeElement"):
            return
        control.page.keyboard.press("Tab")
    pytest.fail(f"Tab does not lead to {control}")


def test_whole_visit_works_by_keyboard_and_the_command_ends_when_it_is_closed(fleet, with_gh, serve, page):
    fleet.save(FILE)
    press, write = page.keyboard.press, page.keyboard.type
    with github_hub(fleet.root) as hub:
        hub.repo()
        hub.repo().description = HTML
        fleet.env |= hub.gh_env | {"GH_TOKEN": hub.token}
        gui = serve("gui")
        page.goto(gui.url)
        expect(page.get_by_text(HTML)).to_be_visible()
    expect(page).to_have_title("autospec-fleet")
    expect(page.get_by_role("switch")).to_have_count(3)

    press("/")
    write("REPO")
    for key in ("ArrowDown", "ArrowDown", "Space", "ArrowUp", "Space"):
        press(key)
    panel = page.get_by_role("group", name="Settings of org/repo-1")
    for key in ("Enter", "Escape", "Tab", "Enter", "Escape", "Enter"):
        press(key)
        assert panel.is_visible() is (key == "Enter")
    profile, dollars = (panel.get_by_label(label, exact=True) for label in ("Profile", "Dollars for one task"))
    expect(panel.get_by_label("Attempts", exact=True)).to_have_accessible_description(
        "Inherits 4 A task is parked after this many failed runs."
    )
    tab_to(profile)
    write("opus")
    expect(panel.get_by_text("Overrides sonnet")).to_be_visible()
    tab_to(panel.get_by_role("button", name="Inherit: Dollars for one task"))
    press("Enter")
    expect(dollars).to_be_focused()
    press("Escape")
    expect(panel).to_be_hidden()
    tab_to(page.get_by_role("button", name="Save"))
    press("Enter")
    expect(page.locator("#status")).to_have_text("Saved")
    saved = FILE.replace("max_usd: 20", "enabled: false\n    profile: opus")
    saved += f"  - url: {hub.url}/org/repo-2\n"
    assert fleet.file.read_text() == saved

    tab_to(page.get_by_text("Limits", exact=True).last)
    press("Enter")
    tab_to(setting(page, "Attempts"))
    write("5")
    expect(page.locator("#status")).to_have_text("To save: 1 setting")
    save(page)
    assert fleet.file.read_text() == saved.replace(": 4 ", ": 5 ")
    tab_to(page.get_by_role("button", name="Close"))
    press("Enter")
    expect(page.get_by_role("heading", name="The editor is closed")).to_be_visible()
    assert gui.process.wait(60) == 0


def test_every_pasted_page_becomes_its_own_repo(fleet, open_editor, page):
    open_editor(None)
    pages = [f"https://github.com/o/{name}/tree/main" for name in ("first", "second")]
    pages += [f"https://gitlab.com/acme/{team}/tools/api/-/issues" for team in ("red", "blue")]
    add_box(page).focus()
    with slow_answer(page, "add"):
        for url in pages[:-1]:
            page.keyboard.insert_text(url)
            page.keyboard.press("Enter")
    add_box(page).fill(pages[-1])
    save(page)
    expect(page.locator("#listed b")).to_have_text(["o/first", "o/second", "acme/red/tools/api", "acme/blue/tools/api"])
    urls = [url.removesuffix("/tree/main").removesuffix("/-/issues") for url in pages]
    assert fleet.file.read_text().endswith("repos:\n" + "".join(f"  - url: {url}\n" for url in urls))


def test_added_repo_is_saved_as_it_is_shown_and_later_typing_is_not_called_saved(fleet, open_editor, page):
    open_editor(FILE)
    for name in ("o/off", "o/slip"):
        add_box(page).fill(name)
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Remove o/slip").press("Enter")
    page.get_by_role("switch", name="o/off").press("Enter")
    page.locator(".panel [name=max_usd]").fill("3")
    page.get_by_role("switch", name="o/off").uncheck()
    with slow_answer(page, "save"):
        page.keyboard.press("Control+s")
        expect(page.locator("#status")).to_have_text("Saving…")
        setting(page, "Queue label").fill("later")
        add_box(page).fill("o/half")
    expect(page.locator("#status")).to_have_text("To save: 1 setting and the URL in the add box")
    assert (
        fleet.file.read_text() == f"{FILE}  - url: https://github.com/o/off.git\n    enabled: false\n    max_usd: 3\n"
    )


def test_change_made_elsewhere_is_never_undone_by_the_first_save(fleet, open_editor, page):
    open_editor(FILE)
    page.get_by_role("button", name="org/web").click()
    page.locator(".panel [name=max_usd]").fill("3")
    setting(page, "Queue label").fill("mine")
    settle(page)
    theirs = "label: theirs\n" + FILE.partition("\n\n")[0] + "\n"
    fleet.save(theirs)
    page.get_by_role("button", name="Save").click()  # Leaving the field finds their change before the save does.
    expect(page.locator("#status")).to_have_text("Not saved")
    expect(page.locator("#notices")).to_contain_text("label is now theirs in the file")
    expect(page.locator("#notices")).to_contain_text("org/web was deleted from the file")
    expect(page.get_by_role("switch", name="org/web")).not_to_be_checked()
    assert fleet.file.read_text() == theirs
    save(page)
    again = "  - url: https://git.example.org/org/web\n    enabled: false\n    max_usd: 3\n"
    assert fleet.file.read_text() == theirs.replace("theirs", "mine") + again

    fleet.save(FILE)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#status")).to_have_text("No changes")
    expect(setting(page, "Queue label")).to_be_empty()


def test_nothing_is_saved_until_every_field_is_right_and_each_gives_its_reason(fleet, open_editor, page):
    open_editor(None)
    expect(page.get_by_text("gh auth login")).to_be_visible()
    box, profile, workspace = add_box(page), setting(page, "Default profile"), setting(page, "Workspace")
    save(page, "Not saved")
    expect_reason(box, "at least one repo")
    box.fill("ftp://a.test/org/web")
    save(page, "Not saved")
    expect_reason(box, "scheme that is not supported")
    expect(box).to_have_value("ftp://a.test/org/web")

    (fleet.folder / "notes").touch()
    box.fill("org/api")
    profile.fill("sonet")
    workspace.fill("notes")
    save(page, "Not saved")
    expect_reason(profile, 'Unknown profile "sonet"')
    expect_reason(workspace, "is a file")
    expect(profile).to_be_focused()
    assert not fleet.file.exists()

    profile.fill("tier-a")
    workspace.fill("checkouts")
    save(page)
    assert "workspace: checkouts\nparallel_repos: 2\ndefault_profile: tier-a\n" in fleet.file.read_text()
    box.fill("org/web")
    expect(page.locator("#status")).to_have_text("To save: the URL in the add box")


def test_only_the_switched_repo_changes_beside_faulty_entries_whose_text_stays_text(fleet, open_editor, page):
    twice = "  - url: https://git.example.org/org/web\n"
    before = f"{FILE}{twice}  - ulr: /srv/org/tools\n  - {{url: /srv/org/docs, profile: '{HTML}'}}\n"
    open_editor(before)
    expect_reason(page.get_by_role("switch", name="Entry 4"), 'Did you mean "url"?')
    expect_reason(page.get_by_role("switch", name="org/docs"), HTML)
    page.get_by_role("switch", name="org/web").first.uncheck()
    save(page)
    assert fleet.file.read_text() == before.replace(twice, f"{twice}    enabled: false\n", 1)
    expect(page.get_by_role("button", name="4 problems")).to_be_visible()


def test_problem_far_down_a_long_list_is_brought_into_view(open_editor, page):
    open_editor(FILE + "".join(f"  - /srv/org/more-{number}\n" for number in range(120)))
    expect(page.get_by_role("switch")).to_have_count(50)
    page.get_by_role("button", name="Show more (72 left)").press("Enter")
    expect(page.get_by_role("switch", name="org/more-48")).to_be_focused()
    page.get_by_label("Filter repos by name").fill("more-119")
    opener, rounds = page.get_by_role("button", name="org/more-119"), page.locator(".panel [name=max_rounds]")
    opener.click()
    rounds.fill("many")
    opener.click()
    page.get_by_label("Filter repos by name").fill("web")
    save(page, "Not saved")
    expect_reason(rounds, '"many" is not a whole number')
    expect(rounds).to_be_focused()
    expect(rounds).to_be_in_viewport()


def test_edits_outlast_a_reload_that_is_declined_and_a_change_made_elsewhere(fleet, open_editor, page):
    open_editor(FILE)
    page.get_by_role("switch", name="org/web").uncheck()
    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => location.reload())")
    assert warning.value.type == "beforeunload"
    warning.value.dismiss()

    settle(page)
    theirs = FILE.replace("repos:\n", "repos:\n  - /srv/org/theirs\n")
    fleet.save(theirs)
    save(page, "Not saved")
    expect(page.get_by_text("The fleet file was changed elsewhere")).to_be_visible()
    expect(page.get_by_role("switch", name="org/theirs")).to_be_checked()
    save(page)
    assert fleet.file.read_text() == f"{theirs}    enabled: false\n"

    page.on("dialog", lambda _: pytest.fail("There is nothing to warn of."))
    page.reload()
    expect(page.get_by_role("switch", name="org/web")).not_to_be_checked()


def test_file_from_a_control_repo_says_so_and_can_only_be_closed(open_editor, page):
    open_editor("sync: {config_repo: /srv/org/control.git}\n")
    expect(page.get_by_text("The config comes from the control repo /srv/org/control.git")).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("heading", name="The editor is closed")).to_be_visible()


def test_only_use_of_the_page_keeps_the_server_and_its_end_is_announced(open_editor, page):
    page.clock.install()
    guard = open_editor(FILE)
    requests = []
    page.on("request", lambda request: requests.append(request.url.rpartition("/")[2]))
    for _ in range(2):
        page.clock.fast_forward("14:00")
        idle_since = guard.used_at
        with page.expect_response("**/keep-alive"):
            page.keyboard.press("a")
        assert guard.used_at > idle_since
    assert requests == ["keep-alive"] * 2

    page.route("**/api/**", lambda route: route.abort())
    page.clock.fast_forward("16:00")
    page.mouse.move(10, 10)
    expect(page.get_by_text("The editor has stopped")).to_be_visible()
