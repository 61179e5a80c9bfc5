"""A fleet in a scratch folder, with a home and remotes of its own, for the demo and the benchmark."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any


class Scratch:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.folder = self.root / "fleet"
        self.folder.mkdir(parents=True)
        home = self.root / "home"
        home.mkdir()
        # Built from nothing, so that neither your logins nor your ~/.autospec are in reach.
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            **{name: os.environ[name] for name in ("LANG", "TERM") if name in os.environ},
        }

    def run(self, *argv: str | Path, cwd: Path | None = None) -> str:
        return subprocess.check_output(argv, cwd=cwd or self.folder, env=self.env, text=True)

    def ask(self, *arguments: str) -> Any:
        return json.loads(self.run("autospec-fleet", *arguments, "--json"))

    def remote(self, name: str, files: dict[str, str]) -> Path:
        """A bare repository with one commit."""
        bare, seed = self.root / "remotes" / f"{name}.git", self.root / "seeds" / name
        self.run("git", "init", "-q", "--initial-branch=main", seed)
        for path, text in files.items():
            (seed / path).parent.mkdir(parents=True, exist_ok=True)
            (seed / path).write_text(text)
        self.run("git", "add", ".", cwd=seed)
        self.run("git", "-c", "user.name=demo", "-c", "user.email=demo@localhost", "commit", "-qm", "Start", cwd=seed)
        self.run("git", "clone", "-q", "--bare", seed, bare)
        return bare
