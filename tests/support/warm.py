"""Running the command in a fork of a process that has imported it already.

Importing is most of what a short command costs, and the tests run thousands. A fork has pipes, a folder and an
environment as a new process does, and ends as one does. Whatever it starts, such as a worker, is started afresh.
"""

import atexit
import gc
import json
import os
import pkgutil
import selectors
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import psutil

TIMEOUT = 150

_COMMAND = str(Path(sys.executable).with_name("autospec-fleet"))
_ENV = {"LANG": "C.UTF-8"}
_READ_AT_START = ("PYTHON", "GIT_PYTHON", "PYDANTIC", "LANG", "LC_", "LD_", "DYLD_")
_LIBRARIES = (
    *("anyio._backends._asyncio", "git", "httpcore2", "httpx2", "pathspec", "psycopg", "re2"),
    *("rich.console", "rich.progress", "rich.table"),
)
_one_at_a_time = threading.Lock()


def can_run_warm(env):
    """Whether a fork would do just what `autospec-fleet`, started by this thread with these variables, would."""
    return (
        {name: value for name, value in env.items() if name.startswith(_READ_AT_START)} == _ENV
        and shutil.which("autospec-fleet", path=env.get("PATH", "")) == _COMMAND
        and shutil.which("git", path=env["PATH"]) is not None  # GitPython looks for it as it is imported.
        and _network() == _server().network
        and not _one_at_a_time.locked()
    )


def run_warm(arguments, *, cwd, env, stdin):
    arguments = list(map(str, arguments))
    with _one_at_a_time:
        server = _server()
        try:
            return subprocess.CompletedProcess(arguments, *server.run(arguments, cwd, env, stdin))
        except BaseException:  # A test timed out, and the next must not be given its answer.
            server.kill()
            _server.cache_clear()
            raise


@contextmanager
def warm_server():
    """Start it now, and wait for it at the end, so that `time` counts what its forks used."""
    _server()
    try:
        yield
    finally:
        _server().kill()


class _Server:
    def __init__(self):
        self.network = _network()
        self._socket, theirs = socket.socketpair()
        self._answers = self._socket.makefile()
        with theirs:
            argv = [sys.executable, "-P", __file__, str(theirs.fileno())]
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [theirs.fileno()]}
            self._process = subprocess.Popen(argv, env={**_ENV, "PATH": os.environ["PATH"]}, **options)

    def run(self, arguments, cwd, env, stdin):
        """The exit code, the output and the errors."""
        deadline = time.monotonic() + TIMEOUT
        self._socket.settimeout(TIMEOUT)
        with ExitStack() as our_ends:
            with ExitStack() as their_ends:
                ours, theirs = [], []
                for is_input in (True, False, False):
                    ends = [os.fdopen(end, mode, 0) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True)]
                    ours.append(our_ends.enter_context(ends[is_input]))
                    theirs.append(their_ends.enter_context(ends[not is_input]).fileno())
                socket.send_fds(self._socket, [b"."], theirs)
            self._socket.sendall(json.dumps([arguments, str(cwd), env], default=str).encode() + b"\n")
            output = _communicate(ours, stdin.encode(), deadline)
        if output is None:
            raise subprocess.TimeoutExpired(arguments, TIMEOUT)
        code = int(self._answers.readline())
        return code, *(data.decode().replace("\r\n", "\n").replace("\r", "\n") for data in output)

    def kill(self):
        for fork in psutil.Process(self._process.pid).children():
            with suppress(psutil.NoSuchProcess):
                fork.kill()
        self._process.kill()
        self._process.wait()


_server = cache(_Server)


def _network():
    with suppress(OSError):
        return Path("/proc/thread-self/ns/net").readlink()
    return None


def _communicate(pipes, unsent, deadline):
    """As `Popen.communicate`, so a child that keeps the command's output open is noticed. None at the deadline."""
    stdin, *outputs = pipes
    received = {pipe: bytearray() for pipe in outputs}
    os.set_blocking(stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_WRITE if pipe is stdin else selectors.EVENT_READ)
        while selector.get_map():
            if time.monotonic() > deadline:
                return None
            for key, _ in selector.select(deadline - time.monotonic()):
                pipe, more = key.fileobj, b""
                if pipe is stdin:
                    with suppress(BrokenPipeError):
                        more = unsent = unsent[stdin.write(unsent) or 0 :]
                else:
                    received[pipe] += (more := pipe.read(65536))
                if not more:
                    selector.unregister(pipe)
                    pipe.close()
    return received.values()


def _warm_up():
    """Import the product, and fill the caches that depend on nothing but its code."""
    for module in pkgutil.walk_packages(import_module("fleet").__path__, "fleet."):
        if not module.name.endswith("__main__") and not module.name.startswith("fleet.gui."):
            import_module(module.name)
    for name in _LIBRARIES:
        import_module(name)

    from fleet.model import codec
    from fleet.routing.phrases import KeywordMatcher

    for thing in gc.get_objects():
        if type(thing) is KeywordMatcher:
            thing.find(())
        elif type(thing) is type and is_dataclass(thing) and thing.__module__.startswith("fleet."):
            with suppress(Exception):  # It has made its reader by the time that it misses the fields.
                codec.build(thing, {})


def _serve(tests):
    gc.disable()
    _warm_up()
    gc.freeze()  # Or each fork's first search for garbage would copy every page.
    gc.enable()
    while pipes := socket.recv_fds(tests, 1, 3)[1]:
        with tests.makefile("rb") as requests:
            request = json.loads(requests.readline())
        if (pid := os.fork()) == 0:
            tests.close()
            os._exit(_run(*request, pipes))
        for pipe in pipes:
            os.close(pipe)
        tests.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _run(arguments, cwd, env, pipes):
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    code = 0
    try:
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
        sys.argv[:] = [_COMMAND, *arguments]
        sys.modules["fleet.cli.main"].main()
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    # What the interpreter does as it exits, short of taking the modules apart, which would copy every page.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return code


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
