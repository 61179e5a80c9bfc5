"""`sync` beside `xargs -P8 git`, both talking to one `git daemon` on loopback."""

import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scratch import Scratch

from benchmarks.rig import REPOS, Fleet, Row, command_cpu, interleaved, wait_until

_FILES, _COMMITS = 20, 10


def sync(root: Path) -> Iterator[Row]:
    with _git_daemon(Scratch(root / "server")) as base_url:
        fleet = Fleet(root, REPOS, base_url=base_url, workspace=str(root / "ours"))
        (fleet.folder / "urls").write_text("\n".join(fleet.urls))

        def our_clone() -> float:
            shutil.rmtree(root / "ours", ignore_errors=True)
            return our_sync()

        def our_sync() -> float:
            return command_cpu(fleet, "autospec-fleet", "sync")

        def their_clone() -> float:
            shutil.rmtree(root / "theirs", ignore_errors=True)
            return command_cpu(fleet, "sh", "-c", "mkdir ../theirs && xargs -P8 -n1 git -C ../theirs clone -q <urls")

        def their_pull() -> float:
            return command_cpu(fleet, "sh", "-c", "ls -d ../theirs/* | xargs -P8 -I{} git -C {} pull -q --ff-only")

        cloning = interleaved(3, our_clone, their_clone)
        ours, theirs = interleaved(5, our_sync, their_pull)
    yield Row("Sync with nothing changed, CPU", "s", ours, 0.6, theirs, "`xargs -P8 git pull --ff-only`")
    yield Row("First clone, CPU", "s", cloning[0], 1.3, cloning[1], "`xargs -P8 git clone`")


@contextmanager
def _git_daemon(server: Scratch) -> Iterator[str]:
    _make_remotes(server)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ("--listen=127.0.0.1", f"--port={port}", "--max-connections=0", f"--base-path={server.root}")
    program = Path(server.run("git", "--exec-path").strip(), "git-daemon")  # Through `git`, TERM could miss it.
    with subprocess.Popen([program, "--export-all", *options], env=server.env, stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_until(lambda: _is_listening(port), "git daemon")
            yield f"git://127.0.0.1:{port}"
        finally:
            daemon.terminate()


def _make_remotes(server: Scratch) -> None:
    bare = server.remote("seed", {f"file-{number}": f"{number}\n" * 100 for number in range(_FILES)})
    seed = server.root / "seeds" / "seed"
    for number in range(1, _COMMITS):
        (seed / f"file-{number}").write_text("changed\n" * number)
        server.run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qam.", cwd=seed)
    server.run("git", "push", "-q", bare, "main", cwd=seed)
    (server.root / "bench").mkdir()
    for number in range(REPOS):
        (server.root / "bench" / f"repo-{number}.git").symlink_to(bare)


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
