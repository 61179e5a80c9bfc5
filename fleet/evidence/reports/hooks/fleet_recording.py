"""Writes down one run of a test runner, in the form that `events.py` reads.

This and the runners' hooks share one namespace that is not in `sys.modules`, where a test could see or mock it.
They must work on Python 3.6.
"""

import os
import sys

PATCHES = {}
SCRATCH = os.path.dirname(FOLDER)
ADDITIONS = {
    "PYTHONPATH": (FOLDER, ":"),
    "PATH": (os.path.join(SCRATCH, "bin"), ":"),
    "NODE_OPTIONS": (f'--require "{FOLDER}/preload.cjs"', " "),
}
with open(os.path.join(FOLDER, "clone"), "rb") as _file:
    CLONE = os.fsdecode(_file.read())

# Tests mock these, and results are written while their mocks are in place.
_open, _write, _close, _getpid = os.open, os.write, os.close, os.getpid


class Recording:
    current = None
    """The outermost run. A runner that starts inside it is some test's own business."""

    def __init__(self):
        Recording.current = self
        self.pid = _getpid()
        self.path = os.path.join(SCRATCH, "events", f"python-{os.urandom(8).hex()}")
        self.is_intact = True
        self.write("started")
        self.hidden = hide_hooks()

    def write(self, word, name="", message=""):
        if _getpid() != self.pid:
            return
        fields = (word, " ".join(name.split())[:3000], " ".join(message[:1000].split()))
        try:
            descriptor = _open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            try:
                _write(descriptor, ("\t".join(fields) + "\n").encode("utf-8", "replace"))
            finally:
                _close(descriptor)
        except Exception:
            self.is_intact = False

    def guarded(self, function, *arguments):
        """Call a function of ours, whose failure must not reach the runner."""
        try:
            return function(*arguments)
        except Exception:
            self.is_intact = False

    def end(self, word):
        self.write(word if self.is_intact else "stopped")
        Recording.current = None
        for variable, (before, after) in self.hidden.items():  # The same process may start another runner.
            if os.environ.get(variable, "") == after:
                os.environ[variable] = before


def hide_hooks():
    """Give the tests the environment that they would have had. Returns each changed value, before and after."""
    hidden = {}
    for variable, (addition, separator) in ADDITIONS.items():
        before = os.environ.get(variable, "")
        after = before.replace(addition + separator, "").replace(separator + addition, "").replace(addition, "")
        if after != before:
            hidden[variable] = (before, after)
            if after:
                os.environ[variable] = after
            else:
                del os.environ[variable]
    if WATCHER in sys.meta_path:
        sys.meta_path.remove(WATCHER)
    return hidden


def in_clone(path):
    """The path from the clone's top, or None if it is outside."""
    relative = os.path.relpath(os.path.realpath(str(path)), CLONE)
    return None if relative.split(os.sep)[0] == ".." else relative


def describe(error):
    return f"{type(error).__name__}: {error}"


def patch_tox(_module):
    """Add the hook to tox's commands. Overriding `pass_env` would not reach an environment that has its own."""
    import subprocess

    original = subprocess.Popen.__init__

    def start(self, *arguments, **options):
        env = options.get("env")
        if env is not None and Recording.current is None and FOLDER not in env.get("PYTHONPATH", ""):
            options["env"] = dict(env, PYTHONPATH=":".join(filter(None, (FOLDER, env.get("PYTHONPATH")))))
        original(self, *arguments, **options)

    subprocess.Popen.__init__ = start


PATCHES["tox"] = patch_tox
