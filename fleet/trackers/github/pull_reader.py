"""Reads how GitHub's pull requests stand. Summaries and reviews come through GraphQL."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fleet.model.follow_up import CiState, ReviewState
from fleet.trackers.batches import TooHeavyError
from fleet.trackers.github import pull_queries, queries, responses
from fleet.trackers.github.checks import GitHubChecks
from fleet.trackers.github.responses import typed
from fleet.trackers.github.transport import GraphqlResponse
from fleet.trackers.parsing import timestamp
from fleet.trackers.protocols import Pull, PullState, TrackerError
from fleet.trackers.pull_reader import PullKey, PullSummary, Remark, Review

_BATCH = 50
_SMALLEST_BATCH = 6
_CONFLICTS = {"CONFLICTING": True, "MERGEABLE": False}
_ROLLUPS = {"SUCCESS": CiState.PASSING, "PENDING": CiState.PENDING, "EXPECTED": CiState.PENDING}
_VERDICTS = {
    "APPROVED": ReviewState.APPROVED,
    "CHANGES_REQUESTED": ReviewState.CHANGES_REQUESTED,
    "COMMENTED": ReviewState.NONE,
}


class GitHubPullReader(GitHubChecks):
    async def summaries(self, pulls: Sequence[PullKey]) -> dict[PullKey, PullSummary | TrackerError]:
        found: dict[PullKey, PullSummary | TrackerError] = {}
        waiting, size = list(pulls), _BATCH
        while batch := waiting[:size]:
            try:
                found |= await self._batch_summaries(batch)
            except TrackerError as error:
                size = len(batch) // 2
                if not isinstance(error, TooHeavyError) or size < _SMALLEST_BATCH:
                    return found | dict.fromkeys(waiting, error)
            else:
                del waiting[: len(batch)]
        return found

    async def reviews(self, repo: str, number: int) -> list[Review]:
        async def page(cursors: Mapping[str, str]) -> Any:
            variables = {**queries.repo_variables(repo), "number": number, **cursors}
            answer = await self._transport.graphql(pull_queries.REVIEWS, variables)
            return self._transport.repository(repo, answer)["pullRequest"]

        with self._transport.parsing():
            nodes = await self._transport.all_nodes(await page({}), page, "reviews", "threads")
            inline = defaultdict(list)
            for thread in nodes["threads"]:
                for comment in thread["comments"]["nodes"]:
                    inline[(comment["pullRequestReview"] or {}).get("id")].append((thread, comment))
            submitted = [node for node in nodes["reviews"] if node["state"] in _VERDICTS]
            return [_review(node, inline[node["id"]]) for node in sorted(submitted, key=lambda n: n["submittedAt"])]

    async def editors(self, remark: Remark) -> set[str | None]:
        with self._transport.parsing():
            node = (await self._transport.query(pull_queries.EDITORS, {"id": remark.id}))["node"]
            edits = node["userContentEdits"]
            editors = {responses.login_of(edit["editor"]) for edit in (node, *edits["nodes"])}
            return editors | {None} if edits["totalCount"] >= responses.EDITS_KEPT else editors

    async def _batch_summaries(self, batch: Sequence[PullKey]) -> dict[PullKey, PullSummary | TrackerError]:
        variables = {
            f"p{index}{name}": value
            for index, (repo, number) in enumerate(batch)
            for name, value in {**queries.repo_variables(repo), "number": number}.items()
        }
        with self._transport.parsing():
            answer = await self._transport.graphql(pull_queries.summaries(len(batch)), variables)
        found: dict[PullKey, PullSummary | TrackerError] = {}
        for index, key in enumerate(batch):
            try:
                with self._transport.parsing():
                    if summary := self._summary(key[0], answer, f"p{index}"):
                        found[key] = summary
            except TrackerError as error:
                found[key] = error
        return found

    def _summary(self, repo: str, answer: GraphqlResponse, alias: str) -> PullSummary | None:
        # A fine-grained token may be refused the checks, and still get the rest.
        errors = [error for error in answer.errors if error["path"][0] == alias]
        others = [error for error in errors if "statusCheckRollup" not in error["path"]]
        node = self._transport.repository(repo, replace(answer, errors=others), alias)["pullRequest"]
        state, branch = PullState(node["state"].lower()), typed(node["headRefName"], str)
        head, reviews = typed(node["headRefOid"], str), typed(node["reviews"]["totalCount"], int)
        tip: Any = node["headRef"]["target"] if node["headRef"] else {"oid": head, "statusCheckRollup": None}
        if state is PullState.OPEN and tip["oid"] != head:
            return None  # The old head would pass for a person's push, and its conflict for a new one.
        rollup = tip["statusCheckRollup"]
        ci = _ROLLUPS.get(rollup["state"], CiState.FAILING) if rollup else CiState.NONE
        nonce = responses.nonce_if_recent(node, answer.read_after)
        return PullSummary(
            Pull(typed(node["number"], int), typed(node["url"], str), state, branch),
            head,
            base=typed(node["baseRef"]["target"]["oid"], str) if node["baseRef"] else "",
            base_branch=typed(node["baseRefName"], str),
            version=responses.digest(head, node["updatedAt"], node["comments"], reviews, nonce),
            conflicts=_CONFLICTS.get(node["mergeable"]),
            may_have_reviews=reviews > 0,
            ci=None if errors else ci,
        )


def _review(node: Any, inline: Sequence[tuple[Any, Any]]) -> Review:
    comments = (
        replace(
            _remark(comment, node["submittedAt"]),
            path=typed(thread["path"], str),
            line=thread["line"] or thread["originalLine"],
            is_resolved=thread["isResolved"],
        )
        for thread, comment in inline
    )
    return Review(_remark(node, node["submittedAt"]), _VERDICTS[node["state"]], tuple(comments))


def _remark(node: Any, submitted: str) -> Remark:
    edited = node["lastEditedAt"]
    at = max(timestamp(submitted), timestamp(edited or submitted))
    author = responses.login_of(node["author"])
    return Remark(typed(node["id"], str), author, at, typed(node["body"], str), was_edited=bool(edited))
