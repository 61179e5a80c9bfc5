"""What a run's commands may see of our environment: an allow-list, and what the config names."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from fleet.harness.adapter import all_adapters
from fleet.harness.endpoint import is_loopback
from fleet.model.hosts import HostPattern
from fleet.model.proxies import variable_in_force
from fleet.model.runs import Assignment, RunKind
from fleet.model.text import first_few
from fleet.model.toolchain_variables import CERTIFICATE_VARIABLES, TOOLCHAIN_VARIABLES

# Every harness's, whatever the profile: a `command` profile may wrap any of them.
_HARNESS_CONFIG = tuple(name for adapter in all_adapters().values() for name in adapter.CONFIG_VARIABLES)

PROXY_VARIABLES = tuple(
    case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str.lower, str.upper)
)

ALLOWED = frozenset(
    {
        *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE"),
        *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
        *CERTIFICATE_VARIABLES,
        *PROXY_VARIABLES,
        *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
        *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"),
        *TOOLCHAIN_VARIABLES,
        *_HARNESS_CONFIG,
    }
)

_GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

# The suite pushes and merges by itself, so it needs the user's login, wherever gh and ssh keep it.
_FOR_THE_SUITE = (*_GH_TOKENS, "GH_HOST", "GH_CONFIG_DIR", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS")
# With these the suite would resume itself after a usage limit, outside every limit of ours.
_SELF_RESUMING = ("AUTOSPEC_USAGE_LIMIT_", "AUTOSPEC_RESUME_")
_OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|HOSTNAME|MAIL|EDITOR|VISUAL|(MAN)?PAGER|LESS\w*|LS_?COLORS|COLORTERM|DISPLAY|PS\d|LINES|COLUMNS"
    r"|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID|(SSH|XDG|DBUS|SYSTEMD|TERM|TMUX|XPC|FLEET|AUTOSPEC)\w*"
)
"""The variables of a shell, a terminal or a service manager, which no build needs."""
_MOST_NAMED = 12
_NO_GH_LOGIN = {"GH_CONFIG_DIR": "/dev/null/gh"}


def run_environment(assignment: Assignment, ours: Mapping[str, str]) -> dict[str, str]:
    """The environment of the agent."""
    passed = ALLOWED.union(assignment.pass_env)
    route = assignment.task.route if assignment.task and assignment.kind.makes_changes else None
    return {
        **{name: value for name, value in ours.items() if name in passed or name.startswith("LC_")},
        **(_suite_environment(assignment, ours) if assignment.kind is RunKind.SUITE else _NO_GH_LOGIN),
        "TERM": "dumb",
        **dict(assignment.repo.env),
        "GIT_TERMINAL_PROMPT": "0",
        "FLEET_RUN_ID": assignment.run_id,
        "FLEET_REPO": assignment.repo.name,
        "FLEET_TASK": assignment.task.name if assignment.task else "",
        "FLEET_PROFILE": assignment.profile.name,
        "FLEET_THINKING": assignment.thinking or assignment.profile.thinking or "",
        # A run with no route still gets the names, so that a script under `set -u` can read them.
        **{f"FLEET_{name.upper()}": getattr(route, name, "") for name in ("workflow", "role", "tier")},
    }


def repo_environment(assignment: Assignment, ours: Mapping[str, str]) -> dict[str, str]:
    """The environment of setup, verify and git in the clone, which run code that the agent can edit.

    In a sandbox they do not get the profile's variables. Without one, they could read those from the worker anyway.
    """
    repo = assignment.repo
    agents_own = {*assignment.profile.pass_env, *_HARNESS_CONFIG} - {*repo.pass_env, *dict(repo.env)}
    withheld = agents_own - ALLOWED.difference(_HARNESS_CONFIG) if repo.sandbox else set()
    return {name: value for name, value in run_environment(assignment, ours).items() if name not in withheld}


def proxy_exemption(base_url: str | None, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep a harness from asking a proxy for a model server on this machine, as most would."""
    host = urlsplit(base_url or "").hostname or ""
    is_local = is_loopback(host) or (host and HostPattern(host, None).is_loopback)
    if not (is_local and variable_in_force(env, "http_proxy", "https_proxy", "all_proxy")):
        return {}
    lists = {name: env.get(name) or env.get(name.swapcase(), "") for name in ("NO_PROXY", "no_proxy")}
    return {name: f"{hosts},{host}".lstrip(",") for name, hosts in lists.items() if hosts.strip() != "*"}


def withheld_hint(ours: Mapping[str, str], passed: Mapping[str, str], output: str, *, list_all: bool) -> str:
    """A sentence that names our variables that a failed command did not get, or "" if there is nothing to say.

    Those that its `output` mentions are the likely cause. With `list_all`, the others are named if it mentions none.
    """
    withheld = sorted(name for name in ours.keys() - passed.keys() if not _OF_THE_SESSION.fullmatch(name))
    words = set(re.findall(r"\w+", output))
    if mentioned := [name for name in withheld if name in words and len(name) > 2]:
        return (
            f" Its output mentions {first_few(mentioned, _MOST_NAMED)}, which it did not get. "
            "To pass a variable on, name it in `pass_env`."
        )
    if not (withheld and list_all):
        return ""
    names = first_few(withheld, _MOST_NAMED)
    return f" If it works in your shell, it may need a variable that it did not get (see `pass_env`): {names}."


def credential_values(ours: Mapping[str, str]) -> list[str]:
    return [
        value for name, value in ours.items() if re.search("TOKEN|SECRET|PASSWORD|_KEY$", name) and _is_opaque(value)
    ]


def secret_values(assignment: Assignment, ours: Mapping[str, str]) -> list[str]:
    """What must not reach a log: all that was passed on by name, and any other key."""
    return [*filter(_is_opaque, (ours.get(name, "") for name in assignment.pass_env)), *credential_values(ours)]


def _is_opaque(value: str) -> bool:
    """Whether a value could be a secret, being neither a path nor a server's address."""
    return not re.fullmatch(r"/[\w./:-]*|https?://[\w.:-]+(/|/v1/?)?", value)


def _suite_environment(assignment: Assignment, ours: Mapping[str, str]) -> dict[str, str]:
    return {
        "AUTOSPEC_NO_SELF_UPDATE": "1",  # Parallel workers would rewrite the suite under each other.
        **{
            name: value
            for name, value in ours.items()
            if name in _FOR_THE_SUITE or (name.startswith("AUTOSPEC_") and not name.startswith(_SELF_RESUMING))
        },
        "AUTOSPEC_WORKER_ID": assignment.worker_id or "",
        # The suite exits 0, having done nothing, if it has seen this session before.
        "AUTOSPEC_SESSION_ID": assignment.run_id,
    }
