"""`init`"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import click

from fleet.cli.commands.check import warnings_about
from fleet.cli.commands.sync import sync_and_report
from fleet.cli.options import FOLDER, config_options, here, json_option, parse_urls
from fleet.cli.output import say, say_json, warn
from fleet.harness.adapter import display_names
from fleet.harness.discovery import find_suite_skill
from fleet.model.address import Address
from fleet.model.config import Config, Sources
from fleet.model.errors import UsageError
from fleet.model.settings import AGENT_HARNESSES, HarnessKind, SandboxSettings, TrackerKind, WorkerKind
from fleet.model.text import decode
from fleet.workspace.suggest import suggest_verify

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
# Give each repo a `verify` command, such as `verify: npm test`. Only work that passes it is pushed.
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


@click.command()
@click.argument("urls", metavar="URL...", nargs=-1)
@click.option("--from", "listing", type=click.File("rb"), help="A file with a repo on each line; - is stdin.")
@click.option("--workspace", type=FOLDER, help="Where the checkouts live.")
@click.option("--dry-run", is_flag=True, help="Show what would be cloned, and change nothing.")
@json_option
@config_options
def init(
    sources: Sources,
    urls: tuple[str, ...],
    listing: BinaryIO | None,
    workspace: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Write the fleet file, or add repos to it, and clone them.

    A URL can be `owner/name`, for a repo on github.com.
    """
    from fleet.config.edit import Draft
    from fleet.config.load import load

    urls = (*urls, *(_lines_of(listing) if listing else ()))
    if not urls:
        raise UsageError("no repo was given. Name at least one URL, or a file of them with --from.")
    wanted = _by_name(parse_urls(tuple(map(_expand, urls))))
    is_new = not sources.fleet_file.exists()
    suite = next((harness for harness in AGENT_HARNESSES if find_suite_skill(harness, os.environ)), None)
    obstacle = _why_no_sandbox(suite) if is_new and not dry_run else None
    template = _FOR_THE_SUITE if suite else _BUILTIN
    draft = Draft(sources.fleet_file, template + _SANDBOX if is_new and not (suite or obstacle) else template)
    before = load(sources, {sources.fleet_file: draft.document()}, needs_repos=False)
    if before.control:
        raise UsageError(f"the repos come from the control repo {before.control.url}. Add them there.")
    listed = {name.casefold(): repo.url for name, repo in before.repos.items()}
    for name, address in wanted.items():
        if name not in listed:
            draft.add_repo(address.url)
        elif listed[name] != address.url:
            warn(f"{address.name} is already listed, as {listed[name]}. Edit the fleet file to change its URL.")
    if workspace:
        as_typed = sources.fleet_file.parent == Path.cwd()
        draft.set("workspace", str(workspace if as_typed else here(workspace)))
    config = load(sources, {sources.fleet_file: draft.document()})
    repos = [repo for repo in config.repos.values() if repo.name.casefold() in wanted and repo.enabled]

    if dry_run and as_json:
        say_json(repos=[{"repo": r.name, "path": r.checkout, "state": "planned", "detail": None} for r in repos])
    elif dry_run:
        say(*(f"fleet: plan clone {repo.name} -> {repo.checkout}" for repo in repos))
    else:
        if config != before:
            draft.save()
            warn(f"Wrote {sources.fleet_file}.", *(_choices(config, suite, obstacle) if is_new else ()))
        succeeded = sync_and_report(sources, config, repos, as_json=as_json)
        warn(*(f"next: {warning}" for warning in warnings_about(config)))
        if any(repo.tracker is TrackerKind.LOCAL and repo.url.startswith("http") for repo in repos):
            warn("next: tasks come from `task add`. For a forge's issues, set `tracker: gitea` or `tracker: github`.")
        for repo in repos:
            if repo.worker is WorkerKind.BUILTIN and not repo.verify and (command := suggest_verify(repo.checkout)):
                warn(f"next: {repo.name}: add `verify: {command}` to its entry, if that is how it is tested.")
        raise SystemExit(0 if succeeded else 1)


def _lines_of(file: BinaryIO) -> list[str]:
    """The repos that a file lists, without comments, list marks, or the further columns of `gh repo list`."""
    try:
        lines = decode(file.read()).splitlines()
    except ValueError:
        raise UsageError(f"{file.name}: is not a text file. Save it as UTF-8, with a repo on each line.") from None
    firsts = (re.split(r"\t|\s+#|^\s*#", line)[0].strip().removeprefix("- ").strip(" ,\"'") for line in lines)
    return list(filter(None, firsts))


def _expand(url: str) -> str:
    is_short = re.fullmatch(r"\w[\w-]*/[\w.-]+", url, re.ASCII) and not Path(url).exists()
    return f"https://github.com/{url.removesuffix('.git')}.git" if is_short else url


def _why_no_sandbox(suite: HarnessKind | None) -> str | None:
    """Why a new fleet gets no sandbox, with the remedy, or None if one starts here."""
    from fleet.sandbox.availability import why_unavailable

    if suite:
        return "The autospec-run worker needs your logins. A repo with `worker: builtin` can have `sandbox: true`."
    problem = why_unavailable(SandboxSettings(), os.environ)
    return problem and f"It cannot start here: {problem} Then set `sandbox: true`."


def _choices(config: Config, suite: HarnessKind | None, no_sandbox: str | None) -> Iterator[str]:
    if suite:
        yield f"The worker is autospec-run, because {suite} has the suite's skill."
        if any(repo.tracker is not TrackerKind.GITHUB for repo in config.repos.values()):
            yield "It works only on GitHub issues. For a repo elsewhere, set `worker: builtin`."
    else:
        yield "The worker is builtin, because the autospec suite is not installed."
    if no_sandbox:
        yield f"The sandbox is off, so an agent can read and change all that your user can. {no_sandbox}"
    else:
        yield (
            "The sandbox is on, so runs do not see your files. An agent can still read its own subscription's login, "
            "which its first run moves into a folder of its own, leaving a link in its place."
        )
    profile = config.profiles.get(next(iter(config.repos.values())).profile or "")
    if profile:
        who_pays = "costs nothing" if profile.is_free else f"uses your {profile.account} account"
        yield f"The profile is {profile.name}, which runs {profile.harness} and {who_pays}."
    if not suite:
        yield f"{display_names(AGENT_HARNESSES)} may each spend ${_DAILY_USD} a day. To change that, edit `accounts`."


def _by_name(addresses: list[Address]) -> dict[str, Address]:
    """Index the addresses by name. One repo in two spellings counts once. Two repos with one name are an error."""
    found: dict[str, Address] = {}
    for address in addresses:
        first = found.setdefault(address.name.casefold(), address)
        if first.host != address.host or (first.host is None and first.url != address.url):
            raise UsageError(f"{first.url} and {address.url} would both be {first.name}. Keep one of the two.")
    return found
