"""Every git call that talks to a remote: asynchronous, never prompting, and ended when it goes quiet."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from anyio.to_thread import run_sync

from fleet.model.errors import FleetError
from fleet.model.frozen import frozen
from fleet.model.units import show_duration
from fleet.process.capture import capture
from fleet.process.files import sync_disk
from fleet.workspace import lfs
from fleet.workspace.gitcall import GIT, SKIP_VANISHED_REFS, UNATTENDED, GitError, GitMissingError
from fleet.workspace.repair import back_up_config

_REFUSED_LOGIN = re.compile(
    r"Authentication failed|could not read (Username|Password)|Permission denied \(|Host key verification"
    r"|returned error: 40[13]|Access denied"
)
_NO_LOGIN = re.compile(r"could not read (Username|Password)|Git credentials for \S+ not found")
_TOKEN_VARIABLE = "AUTOSPEC_FLEET_GIT_TOKEN"
# GitHub asks for this user name with an app's token. Otherwise the forges take any.
_TOKEN_HELPER = (
    f'!f() {{ test "$1" != get || printf "username=x-access-token\\npassword=%s\\n" "${_TOKEN_VARIABLE}"; }}; f'
)
_UNSAFE_SETTINGS = re.compile(
    r"(?im)\[(?:credential|url|include|http|protocol|gpg)\w*"
    r"|(?:^|\])\s*(?:sshcommand|gitproxy|askpass|alternaterefscommand|worktreeconfig|uploadpack|receivepack)\b"
    r"|(?:^|\])\s*(?:clean|smudge|process)\b(?! = git-lfs [\w %-]+$)"
)
"""Settings that make git run a program, or talk to another server."""

_LFS_REMOTE = "autospec-fleet"
_LFS_AT_ONCE = 1000


class NoTokenError(GitError):
    """Git was not run, because the token that it must use could not be had. The message has the remedy."""


def origin_of(url: str) -> str:
    """The scheme, host and port of a web address, which together name one server."""
    parts = urlsplit(url.lower())
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].removesuffix(usual_port)}"


def is_login_failure(error: GitError) -> bool:
    return bool(_REFUSED_LOGIN.search(error.stderr))


def is_rejection(error: GitError) -> bool:
    """Whether the remote received a push and declined it, through a hook or a rule."""
    return "[remote rejected]" in error.stderr


@frozen
class Heads:
    default: str | None
    """The branch that the remote's HEAD names, if that branch exists."""
    tips: dict[str, str]
    """The commit of each branch."""


@frozen
class Remote:
    """A repo's remote. It is addressed by the configured URL and never as `origin`, which an agent could repoint."""

    url: str
    timeout: float
    """The longest that a call may make no progress."""
    find_token: Callable[[str | None], Awaitable[str | None]]
    """Finds the token of the server at `url`, if that is a forge, or raises FleetError to say how to give one.

    It is given the token that the server has just refused, if any.
    """
    token_comes_first: bool = False
    """Whether the token takes the place of the user's helpers. Otherwise it is used only if git finds no login."""

    async def heads(self, repository: Path) -> Heads:
        """List the remote's branch tips.

        It takes one round trip, and is much cheaper than a fetch that finds nothing.
        """
        patterns = ("HEAD", "refs/heads/*")
        default, tips = None, {}
        for line in (await self._git(repository, "ls-remote", "--symref", "--", self.url, *patterns)).splitlines():
            value, _, name = line.partition("\t")
            if name == "HEAD" and value.startswith("ref: "):
                default = value.removeprefix("ref: refs/heads/")
            elif name == "HEAD" and default:
                tips[default] = value
            elif name.startswith("refs/heads/") and not value.startswith("ref: "):
                tips[name.removeprefix("refs/heads/")] = value
        return Heads(default if default in tips else None, tips)

    async def clone(self, into: Path, env: dict[str, str] | None = None) -> None:
        await self._git(into.parent, "clone", "--progress", "--origin=origin", "--", self.url, str(into), env=env)

    async def fetch(self, repository: Path, refspec: str) -> None:
        options = ("--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        # Small packs are otherwise unpacked in silence, which a slow link would make look like a hang.
        arguments = ("-c", "fetch.unpackLimit=1", "fetch", *options, "--", self.url, refspec)
        await self._git(repository, *arguments, env=SKIP_VANISHED_REFS)

    async def push(self, repository: Path, commit: str, branch: str, *, expected: str | None) -> None:
        """Set a branch to `commit`, or delete it if that is empty.

        The remote refuses unless the branch is still at `expected`, or absent if that is None.
        """
        ref = f"refs/heads/{branch}"
        options = (
            "--progress",
            "--no-follow-tags",
            "--recurse-submodules=no",
            f"--force-with-lease={ref}:{expected or ''}",
        )
        await self._git(repository, "push", *options, "--", self.url, f"{commit}:{ref}")

    async def fetch_lfs(self, repository: Path, commit: str) -> None:
        """Fetch the Git LFS objects of the commit's files."""
        include, exclude = (await run_sync(lfs.own_selection, repository, commit)).values()
        await self._lfs(repository, "fetch", f"--include={include}", f"--exclude={exclude}", _LFS_REMOTE, commit)
        await run_sync(sync_disk, repository)  # Git LFS takes an object of the right size on trust.

    async def push_lfs(self, repository: Path, objects: Sequence[str]) -> None:
        for start in range(0, len(objects), _LFS_AT_ONCE):
            await self._lfs(repository, "push", "--object-id", _LFS_REMOTE, *objects[start : start + _LFS_AT_ONCE])

    async def _lfs(self, repository: Path, *arguments: str) -> None:
        settings = ("-c", f"remote.{_LFS_REMOTE}.url={self.url}", "-c", "lfs.forceprogress=true")
        await run_sync(back_up_config, repository)
        await self._git(repository, *settings, "lfs", *arguments)

    async def _git(self, folder: Path, *arguments: str, env: dict[str, str] | None = None) -> str:
        _refuse_unsafe_settings(folder / ".git" / "config")
        env, token = env or {}, await self._token(folder) if self.token_comes_first else None
        try:
            return await self._call_with(token, folder, arguments, env)
        except GitError as error:
            needs_a_token = _NO_LOGIN.search(error.stderr) or (token and is_login_failure(error))
            another = await self._token(folder, token, f"{error.stderr}\n") if needs_a_token else None
            if another in (None, token):
                raise
        return await self._call_with(another, folder, arguments, env)

    async def _token(self, folder: Path, refused: str | None = None, stderr: str = "") -> str | None:
        try:
            return await self.find_token(refused)
        except FleetError as missing:
            raise (GitError(f"{stderr}{missing}", folder) if stderr else NoTokenError(str(missing), folder)) from None

    async def _call_with(self, token: str | None, folder: Path, arguments: Sequence[str], env: dict[str, str]) -> str:
        if not token:
            return await self._call(folder, *arguments, env=env)
        # The empty value drops the user's own helpers, which git would tell to store the token once it has worked.
        # That is also why the token is not just one more helper after theirs.
        helper = f"credential.{origin_of(self.url)}.helper"
        settings = ("-c", f"{helper}=", "-c", f"{helper}={_TOKEN_HELPER}")
        return await self._call(folder, *settings, *arguments, env={**env, _TOKEN_VARIABLE: token})

    async def _call(self, folder: Path, *arguments: str, env: dict[str, str]) -> str:
        # Git's own limit matters only if we are killed: an orphan would otherwise wait for ever.
        give_up = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": str(int(self.timeout * 4) + 60)}
        env = UNATTENDED | give_up | env
        try:
            done = await capture([*GIT, "-C", folder, *arguments], silence=self.timeout, env=env)
        except FileNotFoundError:
            raise GitMissingError from None
        except TimeoutError:
            quiet = show_duration(self.timeout)
            raise GitError(f"no answer from {self.url} for {quiet} (git_timeout)", folder) from None
        if done.returncode:
            raise GitError(done.stderr.decode(errors="replace"), folder)
        return os.fsdecode(done.stdout)


def _refuse_unsafe_settings(config: Path) -> None:
    """Raise if the git config could make git run a program or talk to another server.

    An autospec-run worker can write this file, and our git calls carry the user's tokens.
    """
    if config.is_file() and (found := _UNSAFE_SETTINGS.search(config.read_text(errors="replace"))):
        setting = found[0].strip("[] \t\n")
        raise GitError(
            f'{config} sets "{setting}", which an agent may have planted. '
            "Remove it, and keep your own settings in ~/.gitconfig",
            config,
        )
