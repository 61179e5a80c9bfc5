"""Turning what works in this shell into a service: absolute paths, a PATH, and no secrets."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from fleet.harness.environment import ALLOWED
from fleet.host.service import cron
from fleet.host.service.definition import Service, ServiceKind
from fleet.host.service.installed import BACKENDS, whole_environment
from fleet.host.service.needs import lease_shortfall, left_behind, locate_tools
from fleet.model.config import Config, Sources
from fleet.model.errors import UsageError
from fleet.model.frozen import frozen
from fleet.model.secrets import holds_credential
from fleet.trackers.apps import app_settings

# Settings, and never a secret. What belongs to one login is left to the system.
_RECORDED = (ALLOWED - {"PATH", "USER", "LOGNAME", "TMPDIR"}) | {
    *("LC_ALL", "GH_HOST", "GH_CONFIG_DIR", "GNUPGHOME"),
    *("AUTOSPEC_MODEL_PROFILES", "AUTOSPEC_BIN", "AUTOSPEC_QUEUE_BIN", "AUTOSPEC_FLEET_QUEUE_BIN"),
}
_NAMES_A_PATH = r"GNUPGHOME|.*_(HOME|DIR|FILE|CERTS|BUNDLE|CONFIG|GLOBAL|PROFILES)"
_SYSTEM_FOLDERS = ("/usr/bin", "/bin")


@frozen
class ServiceDraft:
    service: Service
    missing: tuple[str, ...]
    """A sentence for each program without which it cannot work."""
    warnings: tuple[str, ...]


def draft_service(
    kind: ServiceKind, sources: Sources, config: Config, shell: Mapping[str, str], env_file: Path, interval: float
) -> ServiceDraft:
    is_cron = kind is ServiceKind.CRON
    if is_cron and (shortfall := lease_shortfall(config, interval)):
        raise UsageError(shortfall)
    # Not resolved: the link is what makes it the virtual environment's Python, and it outlasts an upgrade.
    argv = [sys.executable, "-P", "-m", "fleet", "run", "--once" if is_cron else "--stay"]
    argv += ["--config", str(sources.fleet_file), "--env-file", str(env_file)]
    if sources.node_file in sources.required:
        argv += ["--node-config", str(sources.node_file)]
    argv += ["--quiet"] if is_cron else []
    env = {
        "PATH": _search_path(shell.get("PATH", "").split(os.pathsep)),
        **dict(_settings(shell)),
        **app_settings(shell),
    }
    service = Service(kind, tuple(argv), env, interval if is_cron else None, BACKENDS[kind].place(sources))
    for word in (*argv, *env.values()):
        if re.search("[\x00-\x1f\x7f\ud800-\udfff]", word):
            raise UsageError(f"{word!a} has a control character or is not UTF-8, so no service can hold it. Rename it.")

    warnings = []
    if is_cron and _is_too_long(sources, service):
        service = _with_shortest_path(sources, config, service)
        warnings.append(
            f"Your PATH is too long for a crontab line, and was cut to {service.env['PATH']}. "
            f"If the agents need more, set PATH in {env_file}."
        )
    whole = whole_environment(service)
    missing: list[str] = []
    for tool, path in locate_tools(config, whole).items():
        if not path:
            (missing if tool.is_certain else warnings).append(
                f"{tool.program} is not on the service's PATH, and is needed by {tool.needed_by}."
            )
    if names := left_behind(config, shell, whole):
        warnings.append(
            f"These variables are set in this shell, but not in the service: {', '.join(names)}. "
            f"Add NAME=value lines to {env_file}."
        )
    if env_file.exists() and env_file.stat().st_mode & 0o077:
        warnings.append(f"{env_file} can be read by other users. Make it private with `chmod 600`.")
    return ServiceDraft(service, tuple(missing), tuple(warnings))


def _settings(shell: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name in sorted(filter(shell.get, _RECORDED)):
        value = shell[name]
        if holds_credential(value) or (name.lower().endswith("_proxy") and "@" in value):
            continue
        is_a_path = re.fullmatch(_NAMES_A_PATH, name) or (name.endswith("_BIN") and "/" in value)
        yield name, str(Path(value).expanduser().absolute()) if is_a_path and name != "SSL_CERT_DIR" else value


def _search_path(folders: Iterable[str]) -> str:
    """A PATH of all the folders that will last, in their order. We cannot know what tests or an agent will call."""
    kept = []
    for folder in map(Path, (*folders, *_SYSTEM_FOLDERS)):
        if folder.is_absolute() and os.access(folder, os.X_OK):
            # fnm gives each shell a link of its own, which goes when the user logs out.
            kept.append(str(folder.resolve() if "fnm_multishells" in folder.parts else folder))
    return os.pathsep.join(dict.fromkeys(kept))


def _with_shortest_path(sources: Sources, config: Config, service: Service) -> Service:
    needed = {str(Path(path).parent) for path in locate_tools(config, service.env).values() if path}
    path = _search_path(folder for folder in service.env["PATH"].split(os.pathsep) if folder in needed)
    service = replace(service, env={**service.env, "PATH": path})
    if _is_too_long(sources, service):
        raise UsageError(
            f"the command is longer than the {cron.LONGEST_COMMAND} bytes that cron takes. Shorten its paths, or move "
            f"some of these from this shell to the env file: {', '.join(service.env)}."
        )
    return service


def _is_too_long(sources: Sources, service: Service) -> bool:
    return len(cron.command(sources, service).encode()) > cron.LONGEST_COMMAND
