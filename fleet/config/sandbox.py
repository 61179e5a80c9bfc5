"""The `sandbox` setting: its keys, and the settings that it cannot be combined with."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from fleet.config import parsers, values
from fleet.config.document import Document, Location
from fleet.config.section import ConfigSection, key
from fleet.model.config import Config, Sources
from fleet.model.settings import Repo, SandboxSettings, WorkerKind


class SandboxBlock(ConfigSection):
    """`sandbox`, among the settings. `true` is short for a block with no keys. A repo's block replaces the fleet's."""

    allow_hosts: list[values.Host] = key(
        "Hosts to allow beside the model's and those that the base's `setup` and `verify` use. "
        "Write `example.com`, `*.example.com` or `localhost:5432`.",
        default=[],
    )
    read: list[values.Folder] = key("More files and folders to show, read-only.", default=[])
    write: list[values.Folder] = key(
        "More files and folders that runs may change. None may hold the fleet's config, state or clones.", default=[]
    )
    command: values.Wrapper | None = key(
        "Your own wrapper, which replaces bubblewrap and the proxy. Each step's command is added to its end. "
        "It starts in the run's clone, so give any file in its arguments an absolute path."
    )

    def resolve(self) -> SandboxSettings:
        hosts = tuple(dict.fromkeys(self.allow_hosts))
        return SandboxSettings(hosts, tuple(self.read), tuple(self.write), self.command or ())


def _expand_flag(value: Any) -> Any:
    """Turn `true` into a block with no keys, and `false` into no block."""
    if isinstance(value, dict):
        return value
    if value is None:
        raise ValueError("has no value. Write true or false.")
    if isinstance(value, str) and (is_on := parsers.FLAGS.get(value.strip().lower())) is not None:
        return {} if is_on else None
    found = f"{parsers.quote(value)} is" if isinstance(value, str) else "is a list,"
    raise ValueError(f"{found} not true, false or a mapping. Write true, or one like {{allow_hosts: [example.com]}}.")


Sandbox = Annotated[SandboxBlock | None, BeforeValidator(_expand_flag)]


def refuse_unusable_sandboxes(fleet: Document, config: Config, sources: Sources) -> None:
    """Report each sandbox whose worker cannot run in it, and each `write` path that would let a run out of it."""
    entries = (fleet.data or {}).get("repos") or []
    checked: set[Location] = set()
    for index, repo in enumerate(config.repos.values()):
        if repo.sandbox is None:
            continue
        entry = entries[index] if index < len(entries) else None  # `--repo` adds repos that the file does not list.
        is_own = isinstance(entry, dict) and entry.get("sandbox") is not None
        location: Location = ("repos", index, "sandbox") if is_own else ("sandbox",)
        if repo.worker is WorkerKind.AUTOSPEC_RUN:
            fleet.add_problem(location if is_own or not entry else ("repos", index), _needs_logins(repo, is_own=is_own))
        if location not in checked:
            checked.add(location)
            for place in (place for place, path in enumerate(repo.sandbox.read) if path == Path("/")):
                fleet.add_problem(
                    (*location, "read", place), '"/" would show everything. Name the folders that runs need.'
                )
            for place, path in enumerate(repo.sandbox.write):
                if problem := _why_not_writable(path, repo, config, sources):
                    fleet.add_problem((*location, "write", place), problem)


def _needs_logins(repo: Repo, *, is_own: bool) -> str:
    reason = f"{repo.name} has the autospec-run worker, which needs your logins and so cannot run in the sandbox"
    if is_own:
        return f"{reason}. Set `sandbox: false`, or `worker: builtin`."
    return f"{reason} that the top of the file asks for. Set `sandbox: false` in its entry, or `worker: builtin`."


def _why_not_writable(path: Path, repo: Repo, config: Config, sources: Sources) -> str | None:
    own = {
        "the fleet file": sources.fleet_file,
        "the node file": sources.node_file,
        "the state folder": sources.state.path,
        "the workspace": repo.checkout.parent,
        "work_dir": config.work_dir,
        "the profiles file": sources.profiles_file,
    }
    if repo.sandbox and repo.sandbox.command and Path(repo.sandbox.command[0]).is_absolute():
        own["the wrapper"] = Path(repo.sandbox.command[0])
    for name, guarded in own.items():
        if relation := _relation(path, guarded):
            return (
                f'"{path}" {relation} {name} ({guarded}), which a run must not change. '
                "Name a folder that holds nothing of the fleet's."
            )
    return None


def _relation(path: Path, guarded: Path) -> str | None:
    """How the two paths overlap, or None. A link counts both where it is and where it leads."""
    for ours in (path, _followed(path)):
        for theirs in (guarded, _followed(guarded.parent) / guarded.name, _followed(guarded)):
            if ours == theirs:
                return "is"
            if theirs.is_relative_to(ours):
                return "holds"
            if ours.is_relative_to(theirs):
                return "is inside"
    return None


def _followed(path: Path) -> Path:
    # `Path.resolve` raises on a loop of links.
    return Path(os.path.realpath(path))
