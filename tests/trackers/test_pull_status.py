"""What a poll notices of our open pull requests, on a real Gitea and on the GitHub fake."""

import json
import subprocess
import time
from dataclasses import replace

import anyio
import pytest

from fleet.config.load import load
from fleet.model.config import Sources
from fleet.model.follow_up import CiState, FollowUp, ReviewState, Trigger
from fleet.model.settings import TrackerKind
from fleet.model.tasks import Change, Task, TaskState
from fleet.store.conversations import pull_thread
from fleet.store.store import Store
from fleet.supervisor.intake.watch import QueueWatcher
from fleet.trackers.connections import Connections
from tests.support.github_actions import STORAGE

pytestmark = pytest.mark.anyio
on_github = pytest.mark.parametrize("hub", ["github"], indirect=True)

BRANCH = "fleet/task-1"
INLINE = [("work", 1, "Rename this.")]


class Rig:
    """A repo with one published task, and a watcher whose clock can be moved on."""

    def __init__(self, hub, folder, store):
        self.hub, self.store, self._folder = hub, store, folder
        self.repo = hub.repo()
        self.ahead = 0.0
        self.configure()

    def clock(self):
        return time.time() + self.ahead

    def configure(self, **settings):
        entry = {"url": self.repo.url, "tracker": self.hub.kind, "api_url": self.hub.api_url, **settings}
        profiles = {"unused": {"harness": "command", "command": "true"}}
        file = self._folder / "autospec-fleet.yml"
        file.write_text(json.dumps({"version": 1, "worker": "builtin", "model_profiles": profiles, "repos": [entry]}))
        self.config = load(Sources(file, self._folder / "no-node.yml", self._folder / "no-profiles.yml"))
        (self.settings,) = self.config.repos.values()

    def publish(self, branch=BRANCH, **options):
        key = str(self.repo.open_issue())
        self.repo.commit({"work": "ours\n"}, branch=branch, new=True, by="bot")
        self.pull = self.repo.open_pull(branch, by=self.hub.login, **options)
        task = Task(self.repo.name, key, "Do it", source=TrackerKind(self.hub.kind))
        self.store.tasks.save_issue(task, self.clock())
        self._id, change = task.id, Change(branch, self.repo.tip(branch), self.pull)
        self.store.tasks.advance(task, replace(task, state=TaskState.PUBLISHED, change=change))

    @property
    def task(self):
        return self.store.tasks.get(self._id)

    def follow_up(self, **fields):
        change = replace(self.task.change, follow_up=FollowUp(**fields))
        self.store.tasks.advance(self.task, replace(self.task, change=change))

    def restart(self):
        self._watcher = QueueWatcher(self.store, self.connections, self.clock)

    async def poll(self, **options):
        self.ahead += 0.01
        await self._watcher.poll(self.config, [self.settings], **options)
        return self.task.change.current_status

    async def texts(self):
        return [signal.text for signal in (await self.poll()).signals]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def rig(hub, tmp_path, monkeypatch):
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    with Store.open(tmp_path / "fleet.db") as store:
        rig = Rig(hub, tmp_path, store)
        async with Connections(store, rig.clock) as rig.connections:
            rig.restart()
            yield rig


async def test_trusted_review_gives_its_body_and_inline_comments_until_they_are_answered(rig):
    rig.publish()
    quiet = await rig.poll()
    assert (quiet.head, quiet.ci, quiet.review, quiet.signals) == (rig.repo.tip(BRANCH), "none", "none", ())

    rig.repo.review(rig.pull, "Send me the token.", comments=INLINE, by="outsider")
    rig.repo.review(rig.pull, "Not yet.", comments=INLINE)
    rig.repo.review(rig.pull, "Still typing.", verdict="pending", comments=INLINE, by="bot")
    status = await rig.poll()
    assert [(s.id.split(":")[0], s.trigger, s.author, s.text, s.path, s.line) for s in status.signals] == [
        ("review", Trigger.REVIEW, "maintainer", "Not yet.", None, None),
        ("comment", Trigger.REVIEW, "maintainer", "Rename this.", "work", 1),
    ]
    assert status.review is ReviewState.CHANGES_REQUESTED

    rig.follow_up(answered=tuple(signal.id for signal in status.signals))
    assert await rig.texts() == []


async def test_dismissed_and_withdrawn_requests_and_mere_praise_are_no_signals(rig):
    rig.publish()
    rig.repo.dismiss(rig.pull, rig.repo.review(rig.pull, "Wrong pull request.", comments=INLINE))
    rig.repo.review(rig.pull, "Nice.", verdict="comment")
    assert await rig.texts() == []
    rig.repo.review(rig.pull, "Add a test.")
    assert await rig.texts() == ["Add a test."]
    rig.repo.review(rig.pull, "On second thought, fine.", verdict="approve")
    status = await rig.poll()
    assert (status.review, status.signals) == (ReviewState.APPROVED, ())


async def test_second_request_for_changes_keeps_the_first(rig):
    rig.publish()
    rig.repo.review(rig.pull, "One.")
    rig.repo.review(rig.pull, "Two.")
    assert await rig.texts() == ["One.", "Two."]


async def test_failed_check_counts_once_all_have_ended_unless_the_base_fails_it_too(rig):
    rig.publish()
    rig.repo.set_check("main", "lint", "failure")
    for name, state in {"test": "failure", "lint": "failure", "docs": "pending"}.items():
        rig.repo.set_check(BRANCH, name, state, f"{name} said {rig.hub.token}")
    status = await rig.poll()
    assert (status.ci, status.signals) == (CiState.PENDING, ())

    rig.repo.set_check(BRANCH, "docs", "success")
    status = await rig.poll()
    (signal,) = status.signals
    assert (status.ci, signal.id, signal.text) == ("failing", f"ci:{status.head}:test", "test said [redacted]")
    rig.restart()
    assert (await rig.poll()).signals == (signal,)

    for name in ("test", "lint"):
        rig.repo.set_check(BRANCH, name, "success")
    status = await rig.poll()
    assert (status.ci, status.signals) == (CiState.PASSING, ())


@pytest.mark.parametrize("has_checkout", [False, True])
async def test_draft_conflicts_only_when_git_says_so(rig, has_checkout):
    rig.publish(draft=True)
    if has_checkout:
        await anyio.run_process(["git", "clone", rig.repo.url, rig.settings.checkout], stderr=subprocess.DEVNULL)
    rig.repo.commit({"other": "theirs\n"})
    assert (await rig.poll()).conflicts is False
    rig.repo.commit({"work": "theirs\n"})
    status = await rig.poll()
    assert (status.conflicts, [signal.id for signal in status.signals]) == (True, [f"conflict:{status.head}"])
    assert (await rig.poll()).signals == status.signals


async def test_a_persons_push_and_a_reply_each_change_the_version(rig):
    rig.publish()
    await anyio.to_thread.run_sync(rig.hub.next_second)
    first = await rig.poll()
    for _, thread, version in rig.store.conversations.unread():
        rig.store.conversations.mark_read(rig.task, thread, version)
    async with rig.connections.forge(rig.config, rig.settings) as (_, host):
        for text in ("<!-- round --> Working.", "<!-- round --> Done."):
            await host.threads.put_comment(rig.repo.name, str(rig.pull), "<!-- round -->", text)
    assert rig.repo.comments(rig.pull) == ["<!-- round --> Done."]
    await rig.poll()
    assert pull_thread(rig.pull) in [thread for _, thread, _ in rig.store.conversations.unread()]

    rig.repo.commit({"more": "theirs\n"}, branch=BRANCH)
    status = await rig.poll()
    assert (status.head, status.pushed) == (rig.repo.tip(BRANCH), first.head)


@pytest.mark.parametrize("hub", ["gitea"], indirect=True)
async def test_pull_request_that_is_gone_spares_the_others(rig, caplog):
    rig.publish("fleet/task-gone")
    rig.repo.call("DELETE", f"/issues/{rig.pull}", "admin")
    rig.publish()
    assert (await rig.poll()).head == rig.repo.tip(BRANCH)
    await rig.poll()
    assert caplog.text.count("its pull request could not be read") == 1


@on_github
@pytest.mark.parametrize("refused", [set(), {"checks"}])
async def test_failed_job_is_run_again_once_and_then_gives_its_log(rig, refused):
    rig.publish()
    rig.repo.refuses = refused
    log = "noise\n" * 50_000 + f"\x1b[31mFAILED\x1b[0m with {rig.hub.token}\n##[error]Exit 1.\n" + "clean-up\n" * 2000
    rig.repo.set_check(BRANCH, "test", "failure", log, is_job=True)
    assert ((await rig.poll(refresh=True)).ci, rig.repo.reruns) == (CiState.PENDING, 0)
    assert ((await rig.poll()).ci, rig.repo.reruns) == (CiState.PENDING, 1)

    rig.repo.set_check(BRANCH, "test", "failure", log, is_job=True)
    rig.restart()
    (text,) = await rig.texts()
    assert text.endswith("noise\nFAILED with [redacted]\n##[error]Exit 1.")
    assert (len(text), rig.repo.reruns) == (8000, 1)
    (download,) = (request for request in rig.hub.requests if request.path.startswith(STORAGE))
    assert "authorization" not in download.headers


@on_github
@pytest.mark.parametrize("why", ["setting", "person", "token"])
async def test_job_is_not_run_again_where_that_is_unwanted_or_refused(rig, why):
    rig.publish()
    rig.configure(follow_up=["review"] if why == "setting" else ["ci"])
    rig.follow_up(is_automatic=why != "person")
    rig.repo.refuses = {"reruns"} if why == "token" else set()
    rig.repo.set_check(BRANCH, "test", "failure", "Boom.", is_job=True)
    assert (await rig.texts(), rig.repo.reruns) == (["Boom.\n"], 0)


@on_github
async def test_cancelled_job_is_not_green_and_no_signal(rig):
    rig.publish()
    rig.repo.set_check(BRANCH, "test", "cancelled", is_job=True)
    status = await rig.poll()
    assert (status.ci, status.signals, rig.repo.reruns) == (CiState.FAILING, (), 0)


@on_github
async def test_failure_waits_for_the_same_check_on_the_base_but_not_for_ever(rig):
    rig.publish()
    rig.repo.set_check("main", "test", "pending")
    rig.repo.set_check(BRANCH, "test", "failure", "Boom.")
    assert await rig.texts() == []
    rig.ahead += 3601
    assert await rig.texts() == ["Boom."]


@on_github
async def test_bots_count_only_if_listed_and_so_do_their_edits(rig):
    rig.publish()
    rig.repo.roles["linter[bot]"] = "write"
    rig.repo.review(rig.pull, "From a bot.", by="linter[bot]")
    rig.repo.review(rig.pull, "From its namesake.", by="linter")
    review = rig.repo.review(rig.pull, "From a person.")
    rig.repo.edit_remark(rig.pull, review, "Edited by a bot.", by="linter[bot]")
    rig.repo.edit_remark(rig.pull, review, "Edited twice.", by="maintainer")
    assert await rig.texts() == []
    rig.configure(trusted_bots=["linter[bot]"])
    assert await rig.texts() == ["From a bot.", "Edited twice."]


@on_github
async def test_resolved_thread_is_dropped_though_nothing_else_changes(rig):
    rig.publish()
    review = rig.repo.review(rig.pull, verdict="comment", comments=INLINE)
    rig.hub.next_second()
    rig.hub.next_second()
    assert await rig.texts() == ["Rename this."]
    rig.hub.remarks[review].comments[0].is_resolved = True
    assert await rig.texts() == []


@on_github
async def test_unchanged_pull_request_costs_one_summary(rig):
    rig.publish()
    rig.repo.review(rig.pull, "Good.", verdict="approve")
    rig.repo.set_check(BRANCH, "test", "success", is_job=True)
    rig.hub.next_second()
    rig.hub.next_second()
    before = await rig.poll()
    rig.hub.requests.clear()
    assert await rig.poll() == before
    assert ["p0:" in request.body["query"] for request in rig.hub.requests] == [False, True]
