"""Runs as each of the repo's Python interpreters starts, and waits for a test runner to be imported.

Any version of Python must be able to parse it. It imports nothing new and prints nothing.
"""

import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))


class Watcher:
    """An import hook that patches a runner's module once it has been loaded in the usual way."""

    def __init__(self):
        self.waiting = {"_pytest.config", "unittest.runner", "unittest.main", "tox"}
        self.hooks = {"__name__": "autospec_fleet_hooks", "FOLDER": FOLDER, "WATCHER": self}

    def find_spec(self, name, path=None, target=None):
        if name not in self.waiting or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                # A loader that serves many modules, as a zip file's does, is left alone.
                if getattr(spec.loader, "name", None) == name:
                    self.patch_after_loading(spec.loader)
                return spec
        return None

    def patch_after_loading(self, loader):
        def exec_module(module):
            del loader.exec_module
            loader.exec_module(module)
            try:
                self.patch(module)
            except Exception:
                pass  # With a version that we do not know, there is no report.

        loader.exec_module = exec_module

    def patch(self, module):
        self.waiting.discard(module.__name__)
        if "PATCHES" not in self.hooks:
            for name in ("fleet_recording.py", "fleet_pytest.py", "fleet_unittest.py"):
                with open(os.path.join(FOLDER, name), "rb") as file:
                    exec(compile(file.read(), file.name, "exec"), self.hooks)
        self.hooks["PATCHES"][module.__name__](module)


sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
# These say that a test started this interpreter, under a runner that has no hook to hide the others.
if sys.version_info >= (3, 6) and not {"PYTEST_CURRENT_TEST", "CARGO_MANIFEST_DIR"} & set(os.environ):
    sys.meta_path.insert(0, Watcher())

# Give way to the module that this one hides. If there is none, `site` expects the ImportError.
_this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
