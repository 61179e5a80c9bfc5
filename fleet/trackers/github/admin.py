"""Lists an owner's repos on GitHub, defines labels, and finds out what the token may not do."""

from collections.abc import Mapping
from typing import Any

from fleet.trackers.admin import LABEL_COLOUR, LABEL_DESCRIPTION, HostedRepo, MissingRight
from fleet.trackers.github import queries, responses
from fleet.trackers.github.transport import Transport, path_segment, repo_path
from fleet.trackers.protocols import TrackerError, TrackerFault

_NO_REPO_SCOPE = MissingRight(
    "the token lacks the `repo` scope, so it may not open pull requests.",
    "Add that scope, as with `gh auth refresh --scopes repo`.",
)
_NO_WORKFLOW_SCOPE = MissingRight(
    "the token lacks the `workflow` scope, so a push with it cannot change .github/workflows.",
    "Add that scope, as with `gh auth refresh --scopes workflow`, unless git has another login.",
    is_needed=False,
)


class GitHubAdmin:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def repos_of(self, owner: str) -> list[HostedRepo]:
        async def page(cursors: Mapping[str, str]) -> Any:
            return (await self._transport.query(queries.OWNED_REPOS, {"owner": owner, **cursors}))["repositoryOwner"]

        with self._transport.parsing():
            if (first := await page({})) is None:
                message = f"{self._transport.api.host} has no organisation or user called {owner}."
                raise TrackerError(TrackerFault.NOT_FOUND, message)
            nodes = (await self._transport.all_nodes(first, page, "repositories"))["repositories"]
            return [HostedRepo(f"{responses.typed(n['url'], str)}.git", n["isArchived"], n["isFork"]) for n in nodes]

    async def has_label(self, repo: str, name: str) -> bool:
        response = await self._transport.send("GET", f"{repo_path(repo)}/labels/{path_segment(name)}")
        return response.status_code != 404 and bool(self._transport.json(response))

    async def create_label(self, repo: str, name: str) -> None:
        label = {"name": name, "color": LABEL_COLOUR, "description": LABEL_DESCRIPTION}
        await self._transport.call("POST", f"{repo_path(repo)}/labels", json=label)

    async def missing_rights(self, repo: str, *, may_probe: bool) -> list[MissingRight]:
        response = await self._transport.send("GET", repo_path(repo))
        with self._transport.parsing():
            enough = {"repo"} if self._transport.json(response)["private"] else {"repo", "public_repo"}
        if (listed := response.headers.get("x-oauth-scopes")) is None:
            return await self._probe(repo) if may_probe else []
        scopes = listed.replace(",", " ").split()
        return [_NO_REPO_SCOPE] if enough.isdisjoint(scopes) else [] if "workflow" in scopes else [_NO_WORKFLOW_SCOPE]

    async def _probe(self, repo: str) -> list[MissingRight]:
        """Nothing lists a fine-grained token's permissions, but they are checked before a request's fields are."""
        response = await self._transport.send("POST", f"{repo_path(repo)}/pulls", json={})
        if response.status_code != 403:
            return []
        problem = f"the token may not open pull requests: {self._transport.api.failure(response)}"
        return [MissingRight(problem, f'Give it the permission "Pull requests: write" for {repo}.')]
