"""What a run's commands may see of our environment: an allow-list, and what the profile names."""

import re
from collections.abc import Mapping

from fleet.harness.adapter import all_adapters
from fleet.model.runs import Assignment, RunKind

ALLOWED = frozenset(
    {
        *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE"),
        *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
        *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
        *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
        # Every harness's, whatever the profile: a `command` profile may wrap any of them.
        *(name for adapter in all_adapters().values() for name in adapter.CONFIG_VARIABLES),
    }
)

_GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

# The suite pushes and merges by itself, so it needs the user's login, wherever gh and ssh keep it.
_FOR_THE_SUITE = (*_GH_TOKENS, "GH_HOST", "GH_CONFIG_DIR", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS")
# With these the suite would resume itself after a usage limit, outside every limit of ours.
_SELF_RESUMING = ("AUTOSPEC_USAGE_LIMIT_", "AUTOSPEC_RESUME_")
_NO_GH_LOGIN = {"GH_CONFIG_DIR": "/dev/null/gh"}


def run_environment(assignment: Assignment, ours: Mapping[str, str]) -> dict[str, str]:
    """The environment of the agent, and of setup and verify too, since they run code that the agent can edit."""
    passed = ALLOWED.union(assignment.profile.pass_env)
    route = assignment.task.route if assignment.task and assignment.kind is RunKind.TASK else None
    return {
        **{name: value for name, value in ours.items() if name in passed or name.startswith("LC_")},
        **(_suite_environment(assignment, ours) if assignment.kind is RunKind.SUITE else _NO_GH_LOGIN),
        "TERM": "dumb",
        "GIT_TERMINAL_PROMPT": "0",
        "FLEET_RUN_ID": assignment.run_id,
        "FLEET_REPO": assignment.repo.name,
        "FLEET_TASK": assignment.task.name if assignment.task else "",
        "FLEET_PROFILE": assignment.profile.name,
        "FLEET_THINKING": assignment.thinking or assignment.profile.thinking or "",
        # A run with no route still gets the names, so that a script under `set -u` can read them.
        **{f"FLEET_{name.upper()}": getattr(route, name, "") for name in ("workflow", "role", "tier")},
    }


def credential_values(ours: Mapping[str, str]) -> list[str]:
    return [
        value for name, value in ours.items() if re.search("TOKEN|SECRET|PASSWORD|_KEY$", name) and _is_opaque(value)
    ]


def secret_values(assignment: Assignment, ours: Mapping[str, str]) -> list[str]:
    """What must not reach a log: all that was passed on by name, and any other key."""
    return [*filter(_is_opaque, (ours.get(name, "") for name in assignment.profile.pass_env)), *credential_values(ours)]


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
