"""Running the command in a fork of a process that has imported it already.

Tests add tasks and read states thousands of times, and starting Python for each would double their cost.
Whatever a test is about goes through the installed command instead.
"""

import json
import os
import subprocess
import sys
import tempfile
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path


def run_warm(arguments, *, cwd, env, stdin):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text)
        server = _server()
        try:
            print(json.dumps([arguments, cwd, env, streams], default=str), file=server.stdin, flush=True)
            code = int(server.stdout.readline())
        except BaseException:  # A test timed out, and the next must not be given its answer.
            server.kill()
            _server.cache_clear()
            raise
        return subprocess.CompletedProcess(arguments, code, streams[1].read_text(), streams[2].read_text())


@cache
def _server():
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-P", __file__], stdin=pipe, stdout=pipe, text=True, env={"LANG": "C.UTF-8"}
    )


def _serve():
    for module in (
        "cli.main",
        *(f"cli.commands.{name}" for name in ("status", "runs", "task")),
        "config.load",
        "routing.policy",
    ):
        import_module(f"fleet.{module}")
    for line in sys.stdin:
        if (pid := os.fork()) == 0:
            os._exit(_run(*json.loads(line)))
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


def _run(arguments, cwd, env, streams):
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    try:
        sys.modules["fleet.cli.main"].main()
    except SystemExit as ending:
        return ending.code
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
