"""What a new fleet file starts with, and how those choices are explained."""

from collections.abc import Iterator, Mapping

from fleet.harness.adapter import display_names
from fleet.harness.discovery import find_suite_skill
from fleet.model.config import Config
from fleet.model.settings import AGENT_HARNESSES, SandboxSettings, TrackerKind
from fleet.sandbox.availability import why_unavailable

# Only keys that the suite's schema knows, so that its scripts can read the file too.
_FOR_THE_SUITE = """\
# `autospec-fleet check` validates this file.
version: 1
workspace: .autospec-fleet/repos
parallel_repos: 2
"""
_CI_PATHS = (
    *(".github/workflows/", ".github/actions/", ".gitea/workflows/", ".forgejo/workflows/"),
    *(".gitlab-ci.yml", ".gitlab/ci/", ".circleci/", ".buildkite/", ".woodpecker/", ".woodpecker.yml"),
)
_DAILY_USD = 10
_ACCOUNTS = "".join(f"  {harness}: {{daily_usd: {_DAILY_USD}}}\n" for harness in AGENT_HARNESSES)
_BUILTIN = f"""\
# A repo's `setup` installs what it needs in a fresh clone. Only work that then passes its `verify` is pushed.
# `guessed` marks the commands that init chose. Until you edit one, the same key at the top of this file overrides it.
# To choose the agent, define a profile such as:
#
#   model_profiles:
#     sonnet: {{harness: claude, model: sonnet}}
#
{_FOR_THE_SUITE}worker: builtin

# A pushed workflow runs with the repo's secrets, so a change to one waits for `autospec-fleet publish TASK`.
protected_paths: [{", ".join(_CI_PATHS)}]

# The most to spend in any 24 hours. For a subscription, it is what the same use would cost by API.
accounts:
{_ACCOUNTS}
"""
_SANDBOX = """\
# Setup, the agent and verify see only their own clone, the toolchains and the hosts that the repo is known to need.
# To allow more, replace `true` with a block such as `{allow_hosts: [example.com], read: [~/data]}`.
sandbox: true

"""
_SUITE_HAS_NO_SANDBOX = (
    "The autospec-run worker needs your logins. A repo with `worker: builtin` can have `sandbox: true`."
)


class Template:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._suite = next((harness for harness in AGENT_HARNESSES if find_suite_skill(harness, env)), None)
        self._no_sandbox = _SUITE_HAS_NO_SANDBOX if self._suite else None
        """Why the fleet gets no sandbox, with the remedy."""
        if not self._suite and (problem := why_unavailable(SandboxSettings(), env)):
            self._no_sandbox = f"It cannot start here: {problem} Then set `sandbox: true`."

    @property
    def text(self) -> str:
        return _FOR_THE_SUITE if self._suite else _BUILTIN + ("" if self._no_sandbox else _SANDBOX)

    def choices(self, config: Config) -> Iterator[str]:
        if self._suite:
            yield f"The worker is autospec-run, because {self._suite} has the suite's skill."
            if any(repo.tracker is not TrackerKind.GITHUB for repo in config.repos.values()):
                yield "It works only on GitHub issues. For a repo elsewhere, set `worker: builtin`."
        else:
            yield "The worker is builtin, because the autospec suite is not installed."
        if self._no_sandbox:
            yield (
                f"The sandbox is off, so an agent can read and change everything that your user can. {self._no_sandbox}"
            )
        else:
            yield (
                "The sandbox is on, so runs do not see your files. An agent can still read its own subscription's "
                "login, which its first run moves into a folder of its own, leaving a link in its place."
            )
        profile = config.profiles.get(next(iter(config.repos.values())).profile or "")
        if profile:
            who_pays = "costs nothing" if profile.is_free else f"uses your {profile.account} account"
            yield f"The profile is {profile.name}, which runs {profile.harness} and {who_pays}."
        if not self._suite:
            harnesses = display_names(AGENT_HARNESSES)
            yield f"{harnesses} may each spend ${_DAILY_USD} a day. To change that, edit `accounts`."
