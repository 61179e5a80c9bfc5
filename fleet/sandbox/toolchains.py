"""Finding the compilers, interpreters and version managers that a run's commands need, from PATH and its variables."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fleet.model.toolchain_variables import CERTIFICATE_VARIABLES, INSTALLATION_VARIABLES
from fleet.sandbox.mounts import system_folders, with_parents

_IN_HOME = (
    *(".pyenv", ".local/share/uv/python", ".local/lib"),
    *(".nvm", ".volta", ".local/share/fnm"),
    *(".rustup", ".rbenv", ".sdkman", ".ghcup", ".opam"),
    *(".asdf", ".tool-versions", ".local/share/mise"),
)
"""Where version managers keep their installations when no variable says otherwise."""
_XDG_FOLDERS = {".local/share": "XDG_DATA_HOME", ".config": "XDG_CONFIG_HOME"}
_SIGNS_OF_AN_INSTALLATION = ("lib", "lib64", "libexec", "pyvenv.cfg")
_MOST_LINKS = 20


class Toolchains:
    def __init__(self, env: Mapping[str, str], private: Sequence[Path], hidden: Sequence[Path]) -> None:
        """A toolchain may lie inside a `private` folder, but never holds one. It never lies inside a `hidden` one."""
        self._env = env
        self._private = [path.resolve() for path in (*private, *hidden)]
        self._hidden = [path.resolve() for path in hidden if not home_of(env).resolve().is_relative_to(path.resolve())]
        self._found = {str(path) for path in system_folders()}
        self.paths: list[Path] = []
        self.in_home = {Path(name): path for name in _IN_HOME if self._add(path := usual_place(name, env))}
        """The installations that programs look for in HOME, by their place there."""
        for variable in (*INSTALLATION_VARIABLES, *CERTIFICATE_VARIABLES):
            for path in _absolute_paths(env.get(variable, "")):
                self._add(path)
        folders = _absolute_paths(env.get("PATH", ""))
        for folder in folders:
            self._add_programs(folder)
        for folder in {Path(os.path.realpath(folder)) for folder in folders}:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_symlink() and "/" in os.readlink(entry):  # Or its target is another entry.
                        self._follow(entry.path)

    def add_program(self, name: str) -> list[Path]:
        """Add the program that a command starts with, if that is named by an absolute path. Returns the new paths."""
        known = len(self.paths)
        if os.path.isabs(name) and shutil.which(name):
            self._add_installation_of(Path(name))
            self._follow(name)
        return self.paths[known:]

    def _add_programs(self, folder: Path) -> None:
        """Add a folder of programs, with the installation that it belongs to."""
        if "node_modules" in folder.parts:
            self._add(Path(*folder.parts[: folder.parts.index("node_modules") + 1]))
        elif folder.name == "shims":  # A version manager's, whose scripts run what it has installed beside them.
            self._add(folder.parent)
        elif folder.name in ("bin", "sbin") and _is_an_installation(prefix := folder.resolve().parent):
            self._add(prefix)
            for interpreter in folder.glob("python") if (prefix / "pyvenv.cfg").exists() else ():
                self._follow(str(interpreter))
        self._add(folder)

    def _add_installation_of(self, program: Path) -> None:
        """Add a program. Its neighbours come only with an installation, since it may be a script in a project."""
        if "node_modules" in program.parts or (
            program.parent.name == "bin" and _is_an_installation(program.parents[1])
        ):
            self._add_programs(program.parent)
        self._add(program)

    def _follow(self, link: str) -> None:
        """Add all that a chain of symbolic links leads through."""
        with suppress(OSError):  # The chain ends at the first name that is no link.
            for _ in range(_MOST_LINKS):
                link = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
                # Its folder, since the link before it has already added the program itself, without its libraries.
                if not self._has(os.path.dirname(link)) and os.path.isfile(link):
                    self._add_installation_of(Path(link))

    def _add(self, path: Path) -> bool:
        """Add a path, and return whether it may be shown."""
        real = path.resolve()
        if not os.path.exists(real) or any(folder.is_relative_to(real) for folder in self._private):
            return False
        if any(map(real.is_relative_to, self._hidden)):
            return False
        if not (self._has(str(path)) and self._has(str(real))):
            self._found |= {str(path), str(real)}
            self.paths.append(path)
        return True

    def _has(self, path: str) -> bool:
        return not self._found.isdisjoint(with_parents(path))


def usual_place(name: str, env: Mapping[str, str]) -> Path:
    """Where the user's own file is, given its usual path relative to HOME."""
    for folder, variable in _XDG_FOLDERS.items():
        if name.startswith(f"{folder}/") and env.get(variable):
            return Path(env[variable], name.removeprefix(f"{folder}/"))
    return home_of(env) / name


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def _is_an_installation(folder: Path) -> bool:
    """Whether the folder is one toolchain's own. `~/.local` holds logins too, and git's folders mark projects."""
    has_libraries = any(os.path.exists(folder / name) for name in _SIGNS_OF_AN_INSTALLATION)
    signs_of_a_project = (path for pattern in (".git", ".env", "*/.git") for path in folder.glob(pattern))
    return has_libraries and folder.name != ".local" and not any(signs_of_a_project)


def _absolute_paths(value: str) -> list[Path]:
    return [Path(entry) for entry in value.split(os.pathsep) if os.path.isabs(entry)]
