"""An earlier release's own code, taken from this repository's history and installed beside the current one."""

import subprocess
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

_REPOSITORY = Path(__file__).parents[2]


class OldRelease:
    """It has a virtual environment of its own, so that whatever it starts with `sys.executable` is old too.

    The interpreter and the dependencies are those of the tests.
    """

    def __init__(self, commit, folder):
        archive = subprocess.run(["git", "archive", commit, "fleet"], cwd=_REPOSITORY, capture_output=True)
        if archive.returncode:
            pytest.skip(f"the history lacks {commit}, as in a shallow clone or a source archive")
        venv.create(folder, symlinks=True)
        self._bin = folder / "bin"
        self._packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        subprocess.run(["tar", "-x"], cwd=self._packages, input=archive.stdout, check=True)
        (self._packages / "dependencies.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
        command = self._bin / "autospec-fleet"
        command.write_text(f'#!/bin/sh\nexec "{self._bin}/python" -P -m fleet "$@"\n')
        command.chmod(0o755)

    @contextmanager
    def installed_on(self, fleet):
        """Within this, the fleet's commands are the old release's. What they start stays old afterwards."""
        path = fleet.env["PATH"]
        fleet.env["PATH"] = f"{self._bin}:{path}"
        # The usual `ask` runs the current code, and would migrate the database.
        fleet.ask = lambda *arguments, stdin="": fleet.run(*arguments, stdin=stdin).stdout
        try:
            yield
        finally:
            fleet.env["PATH"] = path
            del fleet.ask

    def is_run_by(self, pid):
        """Whether the process's interpreter, in that process's folder and environment, imports the old code."""
        process = psutil.Process(pid)
        argv = [process.cmdline()[0], "-P", "-c", "import fleet; print(fleet.__file__)"]
        found = subprocess.check_output(argv, cwd=process.cwd(), env=process.environ(), text=True)
        return Path(found.strip()).is_relative_to(self._packages)
