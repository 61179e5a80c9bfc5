"""Reading the three files together, so that one pass reports everything that is wrong with any of them."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from fleet.config.document import Document, label_of, read_document
from fleet.config.issues import refuse_unusable_issues
from fleet.config.resolve import Files, control_repo, resolve
from fleet.config.sandbox import refuse_unusable_sandboxes
from fleet.config.schedules import refuse_unusable_schedules
from fleet.config.schema import FleetFile, NodeFile, ProfilesFile
from fleet.config.validate import validate
from fleet.config.values import Context, check_profile
from fleet.model.address import absolute
from fleet.model.config import Config, ControlRepo, Sources
from fleet.model.errors import ConfigError, no_fleet_file
from fleet.model.settings import AGENT_HARNESSES, WorkerKind

Drafts = Mapping[Path, Document]
"""Documents that stand in for files, to try an edit before it is saved."""

_LONGEST_FILE_NAME = 255


def load(
    sources: Sources, drafts: Drafts | None = None, *, needs_repos: bool = True, needs_store: bool = True
) -> Config:
    """Read, validate and merge the config files. Raises ConfigError with every problem that they have.

    The name and the tracker of a repo on GitLab depend on the store. Without `needs_store`, one that cannot be read
    counts as empty, and the config is then good only for checking.
    """
    loader = _DocumentLoader(sources, drafts or {})
    local, node, profiles = loader.fleet_file(), loader.read(sources.node_file), loader.read(sources.profiles_file)
    controlled = _names_control_repo(local)
    copy = sources.state.control_copy
    fleet = loader.read(copy) if controlled and loader.exists(copy) else local
    awaits_control_repo = controlled and fleet is local and not (local.data or {}).get("repos")
    needs_repos = needs_repos and not awaits_control_repo and not sources.overrides.repos
    if needs_repos and fleet.data is not None and not fleet.data.get("repos"):
        fleet.add_problem(("repos",), "lists no repo. Add one, like `repos: [{url: git@host:org/repo.git}]`.")

    base = sources.fleet_file.parent
    nested = "profiles" in (profiles.data or {})
    # Until the control repo has been read, any name may turn out to be one of its profiles.
    known = frozenset() if awaits_control_repo else _profile_names(fleet, node, profiles, nested=nested)
    fleet_file = validate(fleet, FleetFile, Context(base, known))
    local_file = fleet_file if fleet is local else validate(local, FleetFile, Context(base))
    node_file = validate(node, NodeFile, Context(sources.node_file.parent, known))
    profiles_file = _validate_profiles(profiles, Context(sources.profiles_file.parent, known), nested=nested)
    if not sources.overrides.workspace:
        _refuse_unusable_workspace((node, sources.node_file.parent), (fleet, base))

    documents = [local, node, profiles] if fleet is local else [local, fleet, node, profiles]
    problems = [problem for document in documents for problem in document.problems]
    if sources.overrides.profile:
        try:
            check_profile(sources.overrides.profile, known)
        except ValueError as error:
            problems.append(f"--profile: {error}")
    if problems or not (fleet_file and local_file and node_file and profiles_file):
        raise ConfigError(*problems)
    files = Files(fleet_file, node_file, profiles_file)
    config = resolve(files, sources, control_repo(local_file), fleet, needs_store=needs_store)
    _refuse_misspelt_accounts(fleet, config)
    _refuse_proof_without_verify(fleet, config)
    _refuse_parallel_suite_runs(fleet, fleet_file)
    entries = enumerate(zip(fleet_file.repos, config.repos.values(), strict=False))  # `--repo` can add more.
    blocks = {index: (entry.issues, repo) for index, (entry, repo) in entries if not entry.declines_issues}
    refuse_unusable_issues(fleet, fleet_file.issues, blocks)
    refuse_unusable_sandboxes(fleet, config, sources)
    refuse_unusable_schedules(fleet, config)
    if fleet.problems:
        raise ConfigError(*fleet.problems)
    return config


def _refuse_unusable_workspace(*candidates: tuple[Document, Path]) -> None:
    """Check the first workspace that these documents name, from its folder. The others may be for other machines."""
    for document, base in candidates:
        if isinstance(text := (document.data or {}).get("workspace"), str) and text.isprintable():
            if problem := _workspace_problem(absolute(text.strip(), base)):
                document.add_problem(("workspace",), f"{problem} Name a folder; it is created if it is missing.")
            return


def _workspace_problem(path: Path) -> str | None:
    if any(len(os.fsencode(name)) > _LONGEST_FILE_NAME for name in path.parts):
        return f"a name in this path has more than {_LONGEST_FILE_NAME} bytes."
    # `Path.is_file` would raise for a folder that we may not read.
    file = next(filter(os.path.isfile, (path, *path.parents)), None)
    return f'"{file}" is a file, which cannot hold checkouts.' if file else None


def _refuse_misspelt_accounts(fleet: Document, config: Config) -> None:
    """Report misspelt accounts, whose caps would limit nothing. A name unlike any of ours may be another node's."""
    known = {*AGENT_HARNESSES, *(profile.account for profile in config.profiles.values())}
    for name in config.accounts.keys() - known:
        meant = (
            [config.profiles[name].account] if name in config.profiles else get_close_matches(name.lower(), known, 1)
        )
        if meant:
            fleet.add_problem(("accounts", name), f'no profile uses this account. Did you mean "{meant[0]}"?')


def _refuse_proof_without_verify(fleet: Document, config: Config) -> None:
    for index, repo in enumerate(config.repos.values()):
        if repo.require_proof and not repo.verify and repo.worker is WorkerKind.BUILTIN:
            fleet.add_problem(
                ("repos", index),
                f"{repo.name} has require_proof, but no `verify` command that runs its tests. Add one.",
            )


def _refuse_parallel_suite_runs(fleet: Document, file: FleetFile) -> None:
    """Report a `parallel_tasks` that could have no effect. At the top of a mixed fleet, it is for the builtin repos."""
    problem = "needs `worker: builtin`, since an autospec-run repo has one run at a time. Set that, or remove this key."
    workers = [entry.worker if "worker" in entry.model_fields_set else file.worker for entry in file.repos]
    if file.parallel_tasks > 1 and WorkerKind.BUILTIN not in (file.worker, *workers):
        fleet.add_problem(("parallel_tasks",), problem)
    for index, (entry, worker) in enumerate(zip(file.repos, workers, strict=True)):
        if entry.parallel_tasks > 1 and worker is not WorkerKind.BUILTIN:
            fleet.add_problem(("repos", index, "parallel_tasks"), problem)


def load_control(sources: Sources, drafts: Drafts | None = None) -> ControlRepo | None:
    """Read the control repo from the `sync` block alone, so that it can be reached to fix a broken config."""
    local = _DocumentLoader(sources, drafts or {}).fleet_file()
    if not _names_control_repo(local):
        return None
    file = validate(local, FleetFile, Context(sources.fleet_file.parent))
    if local.problems or not file:
        raise ConfigError(*local.problems)
    return control_repo(file)


class _DocumentLoader:
    def __init__(self, sources: Sources, drafts: Drafts) -> None:
        self._sources = sources
        self._drafts = drafts

    def exists(self, path: Path) -> bool:
        return path in self._drafts or path.exists()

    def read(self, path: Path) -> Document:
        """Read a file, or its draft. An optional file that is absent reads as one with no keys."""
        if path in self._drafts:
            return self._drafts[path]
        if path in self._sources.required or path.exists():
            return read_document(path)
        return Document(label_of(path), {})

    def fleet_file(self) -> Document:
        path = self._sources.fleet_file
        if not self.exists(path) and not self._sources.overrides.repos:
            raise ConfigError(no_fleet_file(path))
        return self.read(path)


def _names_control_repo(document: Document) -> bool:
    sync = (document.data or {}).get("sync")
    return isinstance(sync, dict) and bool(sync.get("config_repo"))


def _profile_names(fleet: Document, node: Document, profiles: Document, *, nested: bool) -> frozenset[str]:
    """The names of all defined profiles. They are read before validation, so that a faulty profile is still known."""
    if fleet.data is None or node.data is None or profiles.data is None:
        return frozenset()
    tables = (
        profiles.data["profiles"] if nested else _flat_profiles(profiles.data),
        fleet.data.get("model_profiles"),
        node.data.get("model_profiles"),
    )
    return frozenset(name for table in tables if isinstance(table, dict) for name in table)


def _flat_profiles(data: dict[str, object]) -> dict[str, object]:
    return {name: entry for name, entry in data.items() if not isinstance(entry, str)}


def _validate_profiles(document: Document, context: Context, *, nested: bool) -> ProfilesFile | None:
    if nested or document.data is None:
        return validate(document, ProfilesFile, context)
    default = document.data.get("default")
    document.data = _flat_profiles(document.data)
    flat = validate(document, ProfilesFile, context, under="profiles")
    return flat.model_copy(update={"default": default}) if flat and isinstance(default, str) else flat
