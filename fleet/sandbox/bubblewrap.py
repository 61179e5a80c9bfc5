"""A run's sandbox on Linux: bubblewrap around each command, and a proxy as its only way to the network."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from fleet.model.sandbox import SANDBOX_HOME, Access
from fleet.model.settings import Command
from fleet.model.toolchain_variables import USER_DATA_VARIABLES
from fleet.process.files import remove_tree
from fleet.process.tree import RUN_ID_VARIABLE
from fleet.sandbox.availability import find_bubblewrap, why_unavailable
from fleet.sandbox.base import PrivateFolder, Sandbox, Streams
from fleet.sandbox.hints import file_hint, port_hint
from fleet.sandbox.home import create_home, user_database
from fleet.sandbox.host_list import HostList
from fleet.sandbox.launch import INTERPRETER_FILES, LaunchRequest, launch
from fleet.sandbox.layout import Layout
from fleet.sandbox.mounts import ISOLATION, Mode, MountTable, private_system_files, system_folders
from fleet.sandbox.network.proxy import Proxy
from fleet.sandbox.network.rules import Rules
from fleet.sandbox.network.variables import USERS_PROXY_VARIABLES
from fleet.sandbox.package_cache import CACHES, PackageCache
from fleet.sandbox.shell import Shell
from fleet.sandbox.toolchains import Toolchains, home_of

MOST_BLOCKED_HOSTS = 20
_MOST_KNOWN_HOSTS = 1000
_TMP = Path("/tmp")
_MOVING_USER_DATA = (
    *USER_DATA_VARIABLES,
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"),
)


class Bubblewrap(Sandbox):
    """Runs each command in bubblewrap. One that outlives its worker is not killed, but ended gently by recovery."""

    def __init__(self, layout: Layout, env: Mapping[str, str]) -> None:
        """`env` is that of the run's commands, as it would be without a sandbox."""
        self._layout = layout
        self._env = env
        self._files = layout.folder.sandbox_files
        self._home = self._files / "home"
        self._cache = PackageCache(layout.folder.state.package_cache(layout.repo.name))
        # Any process inside can read bubblewrap's own environment.
        self._own_env = {name: env[name] for name in (RUN_ID_VARIABLE, "LD_LIBRARY_PATH") if name in env}
        self._shell: Shell | None = None
        self._latest_mounts = MountTable()
        self._latest_ports: set[int] = set()

    def why_unavailable(self) -> str | None:
        return why_unavailable(self._layout.settings, os.environ)

    @contextmanager
    def start(
        self, command: Command, cwd: Path, env: Mapping[str, str], access: Access, streams: Streams
    ) -> Iterator["subprocess.Popen[bytes]"]:
        self.prepare(command)
        with closing(self._proxy(env, access)) as proxy:
            links = {SANDBOX_HOME / name: target.absolute() for name, target in access.links.items()}
            self._latest_ports = {port for _, port in proxy.addresses}
            inside = self._inside(env) | proxy.variables
            request = LaunchRequest(
                command, Path("/") if cwd == Path() else cwd.absolute(), inside, proxy.addresses, links
            )
            process, listeners = launch(self._command(access), self._own_env, request, streams)
            proxy.serve(listeners)
            yield process
        if access.is_trusted and process.returncode == 0:
            self._cache.update_from(self._home)

    def run(
        self,
        command: Command,
        env: Mapping[str, str],
        stdin: bytes = b"",
        to: Path | None = None,
        access: Access | None = None,
    ) -> "subprocess.CompletedProcess[bytes]":
        if access:
            return super().run(command, env, stdin, to, access)
        self._shell = self._shell or Shell(self._command(self._layout.for_git), self._own_env, self._files)
        try:
            return self._shell.run(command, self._inside(env), stdin, to)
        except BaseException:
            self.end_processes()
            raise

    def prepare(self, command: Command) -> tuple[PrivateFolder, ...]:
        self.end_processes()
        self._lasting_mounts.read(*self._toolchains.add_program(_program_of(command)))
        self._make_files()
        if not self._home.exists():
            create_home(self._home, self._links_in_home(), self._env)
            self._cache.copy_to(self._home)
        return PrivateFolder("home", self._home, CACHES), PrivateFolder("tmp", self._files / "tmp")

    def end_processes(self) -> None:
        if self._shell:
            shell, self._shell = self._shell, None
            shell.close()

    def reset(self) -> None:
        self.end_processes()
        remove_tree(self._files)
        if self._files.exists():
            self._files.rename(self._files.with_name(f"leftover-{os.urandom(4).hex()}"))

    def hint(self, output: str) -> str:
        never_shown = (*self._layout.hidden, *self._layout.secret_files)
        on_a_file = file_hint(output, self._latest_mounts, home_of(self._env), self._home, never_shown)
        return on_a_file or port_hint(output, self._latest_ports)

    @cached_property
    def _toolchains(self) -> Toolchains:
        return Toolchains(self._env, (home_of(self._env), self._layout.fleet_folder), self._layout.hidden)

    @cached_property
    def _lasting_mounts(self) -> MountTable:
        """The mounts that are the same for all of the run's commands."""
        mounts = MountTable()
        mounts.read(*system_folders(), *INTERPRETER_FILES, *self._toolchains.paths, *self._layout.settings.read)
        mounts.hide(*private_system_files())
        return mounts

    def _command(self, access: Access) -> Command:
        """Bubblewrap and its options. No process of an earlier command may be running."""
        layout, mounts, files = self._layout, self._lasting_mounts.copy(), self._files
        self._make_files()
        mounts.read(*layout.borrowed, *access.read)
        mounts.write(*layout.write, *access.write)
        mounts.place(files / "tmp", _TMP, Mode.WRITE)
        mounts.place(files / "passwd", Path("/etc/passwd").resolve(), Mode.READ)
        if self._home.exists():
            mounts.place(self._home, SANDBOX_HOME, Mode.WRITE)
        mounts.hide(home_of(self._env), layout.fleet_folder, *layout.hidden)
        mounts.deny(*layout.secret_files)
        mounts.hide_sockets()
        # Old releases of bubblewrap follow links as they make mount points, and a command may have left one in /tmp.
        for name in mounts.names_in(_TMP):
            _remove(files / "tmp" / name)
        self._latest_mounts = mounts
        return (find_bubblewrap(os.environ), *ISOLATION, *mounts.arguments())

    def _make_files(self) -> None:
        if not (self._files / "passwd").exists():
            (self._files / "tmp").mkdir(parents=True, exist_ok=True)
            (self._files / "passwd").write_text(user_database())

    def _links_in_home(self) -> dict[Path, Path]:
        """A link to each toolchain and listed path of the user's home, where programs will look for it."""
        home, settings = home_of(self._env), self._layout.settings
        listed = [path for path in (*settings.read, *settings.write) if home in path.parents and path.exists()]
        return self._toolchains.in_home | {path.relative_to(home): path for path in listed}

    def _inside(self, env: Mapping[str, str]) -> dict[str, str]:
        """The environment, less the variables that lead to files or to a proxy that the command cannot reach."""
        chosen, listed = dict(self._layout.repo.env), self._layout.settings.read + self._layout.settings.write
        moving = (name for name in _MOVING_USER_DATA if name in env and name not in chosen)
        dropped = USERS_PROXY_VARIABLES | {
            name for name in moving if not any(map(Path(env[name]).is_relative_to, listed))
        }
        kept = {name: value for name, value in env.items() if name not in dropped}
        return kept | {"HOME": str(SANDBOX_HOME), "TMPDIR": chosen.get("TMPDIR", str(_TMP))}

    def _proxy(self, env: Mapping[str, str], access: Access) -> Proxy:
        layout = self._layout
        known = HostList(layout.folder.state.known_hosts(layout.repo.name), _MOST_KNOWN_HOSTS)
        blocked = HostList(layout.folder.blocked_hosts, MOST_BLOCKED_HOSTS)
        rules = Rules((*layout.settings.allow_hosts, *access.hosts), frozenset(known.hosts), access.is_trusted)
        return Proxy(rules, env, access.gateway, on_blocked=blocked.add, on_used=known.add)


def _program_of(command: Command) -> str:
    is_a_script = command[:2] == ("sh", "-c") and len(command) > 2
    return re.split(r"[\s;&|]", command[2].strip())[0].strip("'\"") if is_a_script else command[0]


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        remove_tree(path)
        if path.exists():
            raise OSError(f"{path} cannot be removed")
