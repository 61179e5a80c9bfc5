"""A repo's own plugins, which no switch keeps OpenCode 1 from running.

OpenCode 1.19.5 has a second config loader, which imports them in spite of both `--pure` and
OPENCODE_DISABLE_PROJECT_CONFIG. So we look for them as it does, and refuse to start.
"""

import errno
import re
from pathlib import Path

_CONFIGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_LARGEST_CONFIG = 1_000_000
# We do not parse JSONC, so a letter spelled as an escape has to count as a possible key.
_NAMES_PLUGINS = rb'"plugins?"(?!\s*:\s*\[\s*\])|\\u00[67]'


class RepoHooksError(PermissionError):
    """The repo has hooks that cannot be switched off. That is the repo's fault, not the profile's or the node's."""


def refuse_plugins(checkout: Path, profile: str) -> None:
    folders = (checkout / ".opencode" / name for name in ("plugin", "plugins"))
    found = [path for folder in folders for path in folder.glob("*.[jt]s")]
    found += [checkout / name for name in _CONFIGS if _names_plugins(checkout / name)]
    if found:
        raise RepoHooksError(
            errno.EPERM,
            f"OpenCode cannot be kept from running the repo's own plugins ({min(found).relative_to(checkout)}). "
            f"Set `repo_hooks: true` on the profile {profile}, or use another harness",
        )


def _names_plugins(path: Path) -> bool:
    if not path.is_file():
        return False
    return path.stat().st_size > _LARGEST_CONFIG or re.search(_NAMES_PLUGINS, path.read_bytes()) is not None
