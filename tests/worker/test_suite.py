"""The autospec-run worker, with a script in the skill's place and another as the queue probe."""

import json
import os
import re
import signal
import time

import pytest

from tests.support.fleet import SCRIPTED_AGENT
from tests.support.waiting import is_alive, until

HELPERS = SCRIPTED_AGENT.rpartition("eval")[0]
UNTIL_FLAGGED = "mark agent; until [ -e ~/.autospec/stop.flag ]; do sleep 0.05; done; cp ~/.autospec/stop.flag ~/seen"


class Suite:
    def __init__(self, fleet):
        self.fleet = fleet
        self.flag = fleet.home / ".autospec" / "stop.flag"
        self.probe = fleet.root / "bin" / "autospec"
        self.probe.parent.mkdir()
        self.probe.write_text('#!/bin/sh\necho "$@" >> ~/probes\ncat ~/queue\n')
        self.probe.chmod(0o755)
        fleet.env["PATH"] += f":{self.probe.parent}"
        self.queue(batch=[1])
        self.remote = fleet.remote()

    def queue(self, **lists):
        answer = {name: [{"number": number} for number in numbers] for name, numbers in {"batch": [], **lists}.items()}
        (self.fleet.home / "queue.tmp").write_text(json.dumps(answer))
        (self.fleet.home / "queue.tmp").replace(self.fleet.home / "queue")

    def configure(self, script, *repos, **settings):
        profiles = {"local": {"command": HELPERS + script}}
        self.fleet.configure(*repos or [self.remote], **{"worker": None, "model_profiles": profiles} | settings)

    def probes(self):
        path = self.fleet.home / "probes"
        return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def suite(fleet):
    return Suite(fleet)


def test_skill_runs_in_the_checkout_with_its_worker_id_and_the_users_login(fleet, suite):
    fleet.env |= {
        "GH_TOKEN": "made-up-token",
        "AUTOSPEC_BATCH_SIZE": "2",
        "AUTOSPEC_USAGE_LIMIT_WAIT_SECONDS": "9",
        "OTHER": "x",
    }
    fleet.configure_node(node_id="mini")
    suite.configure("cat > ~/stdin; env | tee ~/env; pwd > ~/cwd")
    (run,) = fleet.drain("--worker-id-prefix", "night")

    env = dict(re.findall(r"(?m)^(\w+)=(.*)", (fleet.home / "env").read_text()))
    assert (fleet.home / "stdin").read_text() == "/autospec-run --profile local --worker-id night:mini:org__api\n"
    assert (fleet.home / "cwd").read_text().strip() == str(suite.remote.checkout)
    assert (env["AUTOSPEC_WORKER_ID"], env["AUTOSPEC_SESSION_ID"]) == ("night:mini:org__api", run["id"])
    assert (env["GH_TOKEN"], env["AUTOSPEC_BATCH_SIZE"]) == ("made-up-token", "2")
    assert not {"OTHER", "AUTOSPEC_USAGE_LIMIT_WAIT_SECONDS"} & env.keys()
    assert "GH_TOKEN=[redacted]" in fleet.run("logs", "org/api").stdout
    assert (run["outcome"], run["task"], run["rescue_ref"]) == ("finished", None, None)
    assert suite.probes()[0] == "queue ready --repo org/api --batch-size 1"


def test_suites_program_is_called_by_run_and_never_unasked_by_status_or_a_dry_run(fleet, suite):
    suite.configure("true")
    suite.queue(blocked=[4, 5])
    fleet.env["AUTOSPEC_BIN"] = str(suite.probe)
    assert fleet.status()["repos"][0]["ready"] is None
    fleet.run("status", "--refresh")
    assert "its queue was not read" in fleet.run("run", "--dry-run").stderr
    assert suite.probes() == []

    assert fleet.drain() == []
    assert fleet.status()["repos"][0]["blocked"] == 2
    suite.queue(ready=[1, 2, 3], batch=[1], claimed=[9])
    row = fleet.json("status", "--queue-bin", suite.probe)["repos"][0]
    assert [row[name] for name in ("ready", "blocked", "claimed", "conflicts", "batch")] == [3, 0, 1, 0, 1]


def test_suites_program_has_the_last_word_before_a_launch(fleet, suite):
    suite.configure("true", poll_interval="1h")
    fleet.run("pause", "--profile", "local")
    fleet.daemon()
    until(lambda: fleet.status()["repos"][0]["ready"] == 1)
    suite.queue()
    fleet.run("resume", "--profile", "local")
    until(lambda: fleet.status()["repos"][0]["state"] == "idle")
    assert fleet.runs() == []


@pytest.mark.parametrize(("answer", "says"), [("echo no login >&2; exit 4", "no login"), ("echo []", "JSON")])
def test_failed_probe_is_unknown_and_spares_the_other_repos(fleet, suite, answer, says):
    suite.probe.write_text(f'#!/bin/sh\n[ "$4" = org/api ] && exec cat ~/queue\n{answer}\n')
    suite.configure("true", "/srv/org/broken", suite.remote)
    assert [run["repo"] for run in fleet.drain()] == ["org/api"]
    row = fleet.status()["repos"][0]
    assert (row["state"], row["ready"], says in row["reason"]) == ("unknown", None, True)


def test_dry_run_prints_the_suites_lines_for_what_fits(fleet, suite):
    fleet.configure_node(node_id="test-node", max_parallel_repos=2)
    fleet.env["AUTOSPEC_FLEET_QUEUE_BIN"] = str(suite.probe)
    urls = [f"https://github.com/org/{name}.git" for name in "abc"]
    fleet.configure(*urls, worker=None, model_profiles=None, default_profile="only-the-suite-knows", workspace="ws")
    done = fleet.run("run", "--dry-run")
    command = "/autospec-run --profile only-the-suite-knows --worker-id fleet:test-node:org__"
    assert done.stdout.splitlines() == [f"fleet: org/{n}: cd {fleet.folder}/ws/org__{n} && {command}{n}" for n in "ab"]
    assert "claude was not found" in done.stderr
    assert not fleet.state.exists()


def test_one_pass_prints_the_suites_lines_and_markers(fleet, suite):
    suite.configure("gate never", suite.remote, "/no/org/gone")
    fleet.run("init", suite.remote.path)
    (suite.remote.checkout / "note").touch()
    first, checkout = fleet.run("run", "--once"), suite.remote.checkout
    assert f"fleet: launch org/api: cd {checkout} && /autospec-run --profile local --worker-id" in first.stdout
    assert f"fleet: org/api: local changes present at {checkout}; skipping update" in first.stdout
    assert "fleet: org/gone: checkout not found at" in first.stdout
    assert (
        f"code_health:fleet_provision_update_skipped repo=org/api path={checkout} reason=dirty_checkout" in first.stderr
    )
    assert "code_health:fleet_provision_clone_failed repo=org/gone" in first.stderr
    assert fleet.run("run", "--once").stdout == "fleet: org/api: worker already live; skipping\n"


def test_missing_skill_is_found_first_and_init_picks_the_worker_by_it(fleet, suite):
    (suite.probe.parent / "claude").symlink_to("/bin/true")
    suite.configure("", model_profiles=None)
    assert "code_health:fleet_worker_spawn_failed repo=org/api" in fleet.run("run", "--once").stderr
    assert [(run["profile"], run["outcome"]) for run in fleet.drain()] == [("tier-b", "unavailable")]
    assert "Install the autospec suite, or set `worker: builtin`" in fleet.status()["repos"][0]["reason"]

    skill = fleet.home / ".claude" / "skills" / "autospec-run" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("A skill.")
    fleet.file.unlink()
    assert "The worker is autospec-run" in fleet.run("init", suite.remote.path).stderr
    assert re.findall(r"(?m)^\w+", fleet.file.read_text()) == ["version", "workspace", "parallel_repos", "repos"]


def test_run_that_changes_nothing_in_the_queue_is_not_repeated_until_the_queue_moves(fleet, suite):
    suite.configure("true", retry_backoff="1h")
    assert len(fleet.drain()) == 1
    suite.queue(batch=[1], claimed=[1])
    assert len(fleet.drain()) == 1
    assert fleet.status()["holds"][0]["cause"] == "no_progress"
    suite.queue(batch=[2])
    assert len(fleet.drain()) == 2


def test_idle_worker_is_ended_but_one_with_a_claim_is_not(fleet, suite):
    suite.configure("mark agent; gate never", poll_interval="200ms")
    fleet.daemon()
    agent = fleet.marked("agent")
    suite.queue(claimed=[1])
    asked = len(suite.probes())
    until(lambda: len(suite.probes()) > asked + 8)
    assert is_alive(agent)
    suite.queue(blocked=[2])
    until(lambda: fleet.outcomes() == ["finished"])
    assert "idle" in fleet.runs()[0]["detail"]
    assert not suite.flag.exists()


def test_graceful_stop_ends_a_sleeping_worker_with_no_supervisor(fleet, suite):
    suite.configure("mark agent; gate never", poll_interval="200ms")
    fleet.run("run", "--once")
    fleet.marked("agent")
    fleet.run("stop")
    assert (fleet.outcomes(), fleet.status()["holds"], suite.flag.exists()) == (["finished"], [], False)


@pytest.mark.parametrize(("mode", "outcome"), [("graceful", "finished"), ("immediate", "stopped")])
def test_stop_is_forwarded_in_the_suites_format_and_withdrawn_by_the_last_worker(fleet, suite, mode, outcome):
    suite.configure(f"{UNTIL_FLAGGED}; gate go; echo tidied up", stop_grace="5m")
    fleet.run("run", "--once")
    fleet.marked("agent")
    assert "every /autospec-run of this user" in fleet.run("stop", f"--{mode}", "--no-wait").stdout
    assert re.fullmatch(rf"{mode}\n\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ [^@\s]+@[^.\s]+\n", suite.flag.read_text())

    os.utime(suite.flag, (0, 0))
    until(lambda: suite.flag.stat().st_mtime > 0)
    fleet.open_gate("go")
    until(lambda: not suite.flag.exists())
    until(lambda: fleet.outcomes() == [outcome])
    assert "tidied up" in fleet.run("logs", "org/api").stdout


def test_flag_is_not_written_without_a_live_worker_and_goes_with_resume(fleet, suite):
    suite.configure("mark agent; gate never")
    fleet.run("stop")
    assert not suite.flag.exists()
    fleet.run("run", "--once", "--resume")
    fleet.run("stop", "--no-wait")
    assert suite.flag.exists()
    fleet.run("resume")
    assert not suite.flag.exists()


def test_signal_to_the_supervisor_is_forwarded_too(fleet, suite):
    suite.configure(UNTIL_FLAGGED)
    daemon = fleet.daemon()
    fleet.marked("agent")
    daemon.terminate()
    assert daemon.wait() == 0
    assert (fleet.home / "seen").read_text().startswith("graceful\n")
    assert not suite.flag.exists()


def test_someone_elses_flag_is_never_touched_and_keeps_new_workers_back(fleet, suite):
    suite.configure("mark agent; gate never")
    fleet.run("run", "--once")
    agent = fleet.marked("agent")
    suite.flag.write_text(theirs := "graceful\n2999-01-01T00:00:00Z someone@else\n")
    assert "not written by this fleet" in fleet.run("stop", "--immediate").stdout
    assert not is_alive(agent)
    assert len(fleet.drain("--resume")) == 1
    assert "someone@else stopped the suite" in fleet.status()["repos"][0]["reason"]
    assert suite.flag.read_text() == theirs


LITTER = "git switch -qc topic; echo edited >> README; date > new; date > staged; git add staged; mark agent"


def test_expired_flag_is_set_aside_for_ours_and_put_back(fleet, suite):
    suite.flag.parent.mkdir()
    suite.flag.write_text(theirs := "graceful\n2020-01-01T00:00:00Z someone@else\n")
    suite.configure("mark agent; while grep -q 2020- ~/.autospec/stop.flag; do sleep 0.05; done")
    fleet.run("run", "--once")
    fleet.marked("agent")
    fleet.run("stop")
    until(lambda: suite.flag.read_text() == theirs)


def test_no_worker_starts_under_our_own_flag(fleet, suite):
    suite.configure("mark agent; gate never", suite.remote, fleet.remote("org/other"), stop_grace="5m")
    fleet.run("run", "--once", "--parallel", "1")
    fleet.marked("agent")
    fleet.run("stop", "--immediate", "--no-wait")
    fleet.run("run", "--once", "--resume")
    assert len(fleet.runs()) == 1
    assert "stays in place until" in fleet.status()["repos"][1]["reason"]


def test_worker_that_never_takes_the_issues_on_offer_is_ended_in_time(fleet, suite):
    suite.configure("gate never", poll_interval="100ms", retry_backoff="1h")
    assert [run["outcome"] for run in fleet.drain()] == ["finished"]


@pytest.mark.parametrize(
    "mess",
    [
        "touch .git/index.lock",
        "git commit -qam Unpushed",
        "echo other > .gitignore; git add -A",
        "git commit -qam A; git switch -qc b HEAD^; date > README; git commit -qam B; git rebase main",
        "git worktree add -q --detach .claude/worktrees/a; echo .claude >> .git/info/exclude",
    ],
)
def test_checkout_recovers_from_any_mess_and_a_persons_ignored_file_survives(fleet, suite, mess):
    remote = suite.remote
    remote.push({".gitignore": ".env\n"})
    suite.configure(f"echo edited >> README; {mess}", retry_backoff="1h")
    fleet.sync()
    (remote.checkout / ".env").write_text("a person's")
    (run,) = fleet.drain()
    assert "edited" in remote.local("show", f"{run['rescue_ref']}:README")
    assert ".env" not in remote.local("ls-tree", "--name-only", run["rescue_ref"]).split()
    assert fleet.sync()["org/api"]["state"] == "current"
    assert "rebas" not in remote.local("status")
    assert (remote.checkout / ".env").read_text() == "a person's"


@pytest.mark.parametrize("worker_is_killed", [False, True])
def test_what_a_run_leaves_in_a_clean_checkout_is_rescued_and_cleared(fleet, suite, worker_is_killed):
    remote = suite.remote
    remote.push({".gitignore": ".env\n"})
    suite.configure(f"{LITTER}; gate go", retry_backoff="1h")
    fleet.sync()
    (remote.checkout / ".env").write_text("a person's")
    fleet.run("run", "--once")
    fleet.marked("agent")
    if worker_is_killed:
        os.kill(fleet.runs()[0]["pid"], signal.SIGKILL)
    fleet.open_gate("go")

    (run,) = fleet.drain()
    assert remote.local("diff", "--name-only", "main", run["rescue_ref"]).split() == ["README", "new", "staged"]
    assert fleet.sync()["org/api"]["state"] == "current"
    assert (remote.checkout / ".env").read_text() == "a person's"


def test_checkout_that_was_dirty_before_the_run_is_never_cleared(fleet, suite):
    suite.configure(LITTER, retry_backoff="1h")
    fleet.sync()
    (suite.remote.checkout / "mine").write_text("a person's")
    (run,) = fleet.drain()
    assert suite.remote.local("show", f"{run['rescue_ref']}:mine") == "a person's"
    assert {"mine", "new", "staged"} <= {path.name for path in suite.remote.checkout.iterdir()}


def test_end_of_active_hours_asks_the_skill_to_stop(fleet, suite):
    fleet.env["TZ"] = "UTC0"
    suite.configure(UNTIL_FLAGGED)
    fleet.run("run", "--once")
    fleet.marked("agent")
    hour = time.gmtime().tm_hour
    fleet.configure_node(active_hours=f"{(hour + 3) % 24}:00-{(hour + 5) % 24}:00")
    assert [run["outcome"] for run in fleet.drain()] == ["finished"]
    assert (fleet.home / "seen").read_text().startswith("graceful")


def test_skill_is_asked_to_stop_when_its_repo_leaves_the_config(fleet, suite):
    suite.configure(UNTIL_FLAGGED)
    fleet.run("run", "--once")
    fleet.marked("agent")
    suite.configure(UNTIL_FLAGGED, (fleet.remote("org/web"), {"enabled": False}))
    assert [run["outcome"] for run in fleet.drain()] == ["finished"]
    assert suite.remote.checkout.exists()


def test_run_has_a_page_in_the_dashboard_though_it_has_no_task(fleet, suite, serve):
    suite.configure("echo at work")
    (run,) = fleet.drain()
    served = serve("dashboard")
    assert f"/parts/log/{run['id']}/agent" in served.request("GET", f"/pages/runs/{run['id']}").text
    assert "picks its own issues" in served.request("GET", "/pages/tasks?repo=org/api").text
