"""The user's repos, as `gh` lists them."""

import json
from typing import Any

import anyio

from fleet.gui.editor.file import RefusedError
from fleet.model.text import one_line
from fleet.process.capture import capture

_FIELDS = ("nameWithOwner", "pushedAt", "visibility", "description", "url")
_COMMAND = ("gh", "repo", "list", "--json", ",".join(_FIELDS), "--limit", "200")
# Each of these, if the user has set it, would put colours or a trace among the JSON.
_PLAIN_OUTPUT = {"GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0", "NO_COLOR": "1", "GH_DEBUG": "", "GH_PROMPT_DISABLED": "1"}
_NEEDS_LOGIN = 4


async def list_repos(timeout: float = 30.0) -> list[dict[str, Any]]:
    """List the user's repos, newest push first. Raises RefusedError, with the autospec suite's name for the failure."""
    try:
        with anyio.fail_after(timeout):
            done = await capture(_COMMAND, silence=2 * timeout, env=_PLAIN_OUTPUT)
    except TimeoutError:
        raise _failure("gh_timeout", f"gh gave no answer in {timeout:g}s.", "Check the network.") from None
    except OSError:
        raise _failure("gh_not_found", "gh could not be started.", "Install the GitHub CLI.") from None
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))[:1000]
        if done.returncode == _NEEDS_LOGIN or "HTTP 401" in said or "gh auth login" in said:
            raise _failure("gh_not_authenticated", "gh is not signed in.", "Run `gh auth login` in a terminal.")
        raise _failure("gh_failed", said or "gh failed.", "Try `gh repo list` in a terminal.")
    try:
        repos = [{name: repo[name] for name in _FIELDS} for repo in json.loads(done.stdout)]
        return sorted(repos, key=lambda repo: repo["pushedAt"] or "", reverse=True)
    except (ValueError, TypeError, KeyError):
        raise _failure("gh_bad_output", "gh printed no list of repos.", "Try `gh repo list` in a terminal.") from None


def _failure(error: str, detail: str, hint: str) -> RefusedError:
    return RefusedError(503, error, detail, hint=hint)
