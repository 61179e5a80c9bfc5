"""The environment variables that send a command's traffic to the proxy."""

import re
from collections.abc import Iterable, Mapping

PROXY_HOST = "127.0.0.1"
PROXY_PORT = 61999

_URL_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")

USERS_PROXY_VARIABLES = frozenset(
    spelling
    for name in (
        *_URL_VARIABLES,
        "ALL_PROXY",
        "FTP_PROXY",
        "NO_PROXY",
        "CARGO_HTTP_PROXY",
        "GLOBAL_AGENT_HTTP_PROXY",
        "GLOBAL_AGENT_HTTPS_PROXY",
        "GRPC_PROXY",
        "NPM_CONFIG_HTTP_PROXY",
        "NPM_CONFIG_HTTPS_PROXY",
        "NPM_CONFIG_NOPROXY",
        "NPM_CONFIG_PROXY",
        "PIP_PROXY",
        "YARN_PROXY",
    )
    for spelling in (name.upper(), name.lower())
)
"""The names to drop from the user's environment. They may hold a password, and name a proxy that is out of reach."""

_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_JAVA_PROXY_OPTION = re.compile(r"""["']?-D(?:https?\.(?:proxy|nonProxy)|socksProxy)""")
# Java's default for http.nonProxyHosts is loopback already, and its "|" would not survive a script's `eval`.
_JAVA_OPTIONS = " ".join(
    f"-D{scheme}.proxyHost={PROXY_HOST} -D{scheme}.proxyPort={PROXY_PORT}" for scheme in ("http", "https")
)


def proxy_variables(env: Mapping[str, str], loopback_hosts: Iterable[str]) -> dict[str, str]:
    """The variables to set. `loopback_hosts` are named in NO_PROXY, since not every client reads a range there."""
    direct = ",".join(dict.fromkeys(("localhost", "127.0.0.1", "::1", "0.0.0.0", *loopback_hosts, "127.0.0.0/8")))
    return dict.fromkeys(_URL_VARIABLES, f"http://{PROXY_HOST}:{PROXY_PORT}") | {
        "NO_PROXY": direct,
        "no_proxy": direct,
        "MAVEN_OPTS": f"{_java_options(env.get('MAVEN_OPTS', ''))} -Daether.connector.http.useSystemProperties=true",
        "GRADLE_OPTS": _java_options(env.get("GRADLE_OPTS", "")),
    }


def _java_options(options: str) -> str:
    """The user's options with our proxy in place of theirs, whose properties may hold a password."""
    kept = [word for word in _SHELL_WORD.findall(options) if not _JAVA_PROXY_OPTION.match(word)]
    return " ".join([*kept, _JAVA_OPTIONS])
