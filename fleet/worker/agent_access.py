"""What the agent's step may reach in a sandbox: its provider, the user's instructions and skills, and its login."""

from collections.abc import Mapping
from pathlib import Path

from fleet.harness.adapter import Adapter, SandboxNeeds, all_adapters
from fleet.harness.gateway import hosts_of
from fleet.model.runs import Assignment
from fleet.model.sandbox import Access
from fleet.sandbox.logins import LoginFile
from fleet.sandbox.user_files import access_to_user_files


class AgentAccess:
    def __init__(self, assignment: Assignment, adapter: Adapter | None, env: Mapping[str, str]) -> None:
        """`env` is the agent's environment as it would be without a sandbox."""
        self._repo = assignment.repo
        self._base_url = assignment.profile.base_url
        self._adapter = adapter
        self._env = env
        has_own_home = self._repo.sandbox and not self._repo.sandbox.command
        self._login = LoginFile(adapter.login_file(env)) if adapter and has_own_home else None

    def login_text(self) -> str:
        return self._login.read() if self._login else ""

    def prepare(
        self, needs: SandboxNeeds, *, read: tuple[Path, ...], write: tuple[Path, ...]
    ) -> tuple[dict[str, str], Access]:
        """Share the login if the run uses it, and return the variables to override and the step's access."""
        if not (self._repo.sandbox and self._adapter):
            return {}, Access(read, write, hosts=hosts_of(self._base_url))
        files = access_to_user_files(needs.user_files)
        read += files.read
        env = dict.fromkeys(self._key_variables(), "") | dict(needs.env)
        if not self._login:  # The user's wrapper keeps HOME, and so everything stays where it is.
            write += (self._adapter.login_file(self._env),) if needs.login else ()
            return env, Access(read, write, hosts=needs.hosts)
        links = dict(files.links)
        if (sharing := needs.login) and (login := self._login.share(sharing)):
            write += (login if sharing.is_written_in_place else login.parent,)
            if sharing.link:
                links[sharing.link] = login
            if sharing.folder_variable:
                env[sharing.folder_variable] = str(login.parent)
        links = {place: target for place, target in links.items() if not self._is_in_listed_folder(place)}
        return env, Access(read, write, links, needs.hosts, needs.gateway)

    def maintain_login(self) -> None:
        if self._login:
            self._login.maintain()

    def _key_variables(self) -> set[str]:
        """The API keys to withhold unless the harness asks for them. One that the repo passes on is for its tests."""
        names = {name for adapter in all_adapters().values() for name in adapter.API_KEY_VARIABLES}
        return (names & self._env.keys()) - set(self._repo.pass_env)

    def _is_in_listed_folder(self, place: Path) -> bool:
        """Whether the sandbox links a folder above this place to the user's own, where we must write nothing."""
        home, sandbox = Path(self._env["HOME"]), self._repo.sandbox
        listed = (*sandbox.read, *sandbox.write) if sandbox else ()
        return any(home in path.parents and path in (home / place).parents and path.exists() for path in listed)
