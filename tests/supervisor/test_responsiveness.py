"""Nothing slow blocks the tick, and no signal's error ends the daemon. `tests/cluster` has the slow database."""

import shutil
import signal

from tests.support.waiting import until


def test_slow_git_after_a_sync_delays_no_other_repo(fleet):
    api, web = fleet.remote(), fleet.remote("org/web")
    fleet.configure(api, web)
    fleet.add(api)
    fleet.drain()
    slow = fleet.root / "bin" / "git"
    slow.parent.mkdir()
    wait = "touch ~/asked; while [ ! -e ~/go.gate ] && [ -d ~ ]; do sleep 0.05; done"
    slow.write_text(f'#!/bin/sh\ncase "$*" in *org__api*merge-base*) {wait};; esac\nexec {shutil.which("git")} "$@"\n')
    slow.chmod(0o755)
    fleet.env["PATH"] = f"{slow.parent}:{fleet.env['PATH']}"
    fleet.daemon()
    until((fleet.home / "asked").exists)
    fleet.await_state(fleet.add(web), "published")
    fleet.open_gate("go")


def test_config_that_cannot_be_read_on_sighup_leaves_the_daemon_at_work(fleet):
    remote = fleet.with_repo()
    daemon = fleet.daemon()
    fleet.configure(remote, workspace="w" * 300)
    daemon.send_signal(signal.SIGHUP)
    until(lambda: "The last good config stays in force" in daemon.log.read_text())
    fleet.await_state(fleet.add(remote), "published")
    assert "more than 255 bytes" in fleet.status()["problems"][0]
    assert daemon.poll() is None
