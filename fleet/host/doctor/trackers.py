"""A read-only trial of each forge with the user's own token: the same calls that a night's work depends on."""

from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.config import Config
from fleet.model.settings import Repo
from fleet.model.tasks import BRANCH_PREFIX
from fleet.model.text import count
from fleet.store.store import Store
from fleet.trackers.connections import Forges, by_server
from fleet.trackers.protocols import Forge, Listing, QueueVersion, TrackerError, TrackerFault

_CHECK = "tracker"
_OF_THE_SERVER = (TrackerFault.NO_LOGIN, TrackerFault.RATE_LIMITED, TrackerFault.UNREACHABLE)
_REMEDIES = {
    TrackerFault.NO_LOGIN: "Log in or set a valid token, where the fleet runs.",
    TrackerFault.RATE_LIMITED: "Run doctor again when the limit has ended.",
    TrackerFault.UNREACHABLE: "Check the network, and the repo's `api_url`.",
}


async def try_trackers(config: Config, store: Store) -> list[Finding]:
    found: dict[str, Finding] = {}
    async with Forges(store, store.now) as forges:
        for repos in by_server(repo for repo in config.watched() if not config.probe_for(repo)).values():
            try:
                async with forges.server(config, repos[0]) as forge:
                    await _try_server(forge, repos, found)
            except TrackerError as error:
                found |= {repo.name: _trouble(repo, error) for repo in repos if repo.name not in found}
    return list(found.values())


async def _try_server(forge: Forge, repos: list[Repo], found: dict[str, Finding]) -> None:
    """Sparing with requests, which count against the fleet's own rate limit. One issue is read in full."""
    glances = await forge.queue_versions({repo.name: [repo.label] for repo in repos})
    login, has_read_an_issue = await forge.login(), False
    for repo in repos:
        try:
            listing = await _listing(forge, repo, glances[repo.name])
            if listing.issues and not has_read_an_issue:
                await _read_issue(forge, repo, listing.issues[0].number)
                has_read_an_issue = True
            found[repo.name] = await _judge(forge, repo, login, listing)
        except TrackerError as error:
            if error.fault in _OF_THE_SERVER:
                raise
            found[repo.name] = _trouble(repo, error)


async def _listing(forge: Forge, repo: Repo, glance: QueueVersion | TrackerError) -> Listing:
    if isinstance(glance, TrackerError):
        raise glance
    return Listing() if glance.is_empty else await forge.listing(repo.name, [repo.label])


async def _read_issue(forge: Forge, repo: Repo, number: int) -> None:
    await forge.issue(repo.name, number)
    await forge.history(repo.name, number)
    await forge.blockers(repo.name, number)
    await forge.find_pull(repo.name, f"{BRANCH_PREFIX}{number}", after=number)


async def _judge(forge: Forge, repo: Repo, login: str, listing: Listing) -> Finding:
    if not await forge.may_triage(repo.name, login):
        return fail(_CHECK, f"{login} can only read it.", "Give that account write access.", repo=repo.name)
    if not listing.takes_pulls:
        return fail(_CHECK, "it takes no pull requests.", "Turn them on in the repo's settings.", repo=repo.name)
    return ok(_CHECK, f"read as {login}: {count(len(listing.issues), 'issue')} labelled {repo.label}.", repo=repo.name)


def _trouble(repo: Repo, error: TrackerError) -> Finding:
    otherwise = _REMEDIES.get(error.fault, "Check the repo's URL, its settings and the token's permissions.")
    level = warn if error.fault is TrackerFault.RATE_LIMITED else fail
    return level(_CHECK, *split_remedy(str(error), otherwise), repo=repo.name)
