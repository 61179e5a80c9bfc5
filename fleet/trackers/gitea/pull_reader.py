"""Reads how Gitea's pull requests stand."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fleet.model.follow_up import CiState, ReviewState
from fleet.trackers.api import MOST_PAGES
from fleet.trackers.batches import ask_each
from fleet.trackers.gitea import responses
from fleet.trackers.gitea.session import PAGE_SIZE, Session
from fleet.trackers.parsing import digest, parses_responses, string, timestamp
from fleet.trackers.protocols import PullState, TrackerError
from fleet.trackers.pull_reader import CheckState, CiCheck, PullKey, PullSummary, Remark, Review

_VERDICTS = {
    "APPROVED": ReviewState.APPROVED,
    "REQUEST_CHANGES": ReviewState.CHANGES_REQUESTED,
    "COMMENT": ReviewState.NONE,
}
_STATES = {
    **dict.fromkeys(("success", "skipped", "warning"), CheckState.PASSED),
    **dict.fromkeys(("failure", "error"), CheckState.FAILED),
    "pending": CheckState.PENDING,
}
_JOB = re.compile(r"/actions/runs/\d+/jobs/\d+$")


class GiteaPullReader:
    def __init__(self, session: Session) -> None:
        self.session = session

    async def summaries(self, pulls: Sequence[PullKey]) -> dict[PullKey, PullSummary | TrackerError]:
        return await ask_each(pulls, lambda key: self._summary(*key))

    @parses_responses
    async def reviews(self, repo: str, number: int) -> list[Review]:
        path, reviews = f"/pulls/{number}/reviews", []
        items = [item for item in await self.session.uncounted_list(repo, path) if item["state"] in _VERDICTS]
        items.sort(key=lambda item: (timestamp(item["submitted_at"]), item["id"]))
        dismissed = await self._dismissed_by_hand(repo, number) if any(item["dismissed"] for item in items) else set()
        for item in items:
            if item["dismissed"] and item["id"] in dismissed:
                continue
            body, place = _remark(item), f"{path}/{int(item['id'])}/comments"
            inline = await self.session.call("GET", repo, place) if item["comments_count"] else ()
            reviews.append(Review(body, _VERDICTS[item["state"]], tuple(_comment(each, body) for each in inline)))
        return reviews

    async def editors(self, remark: Remark) -> set[str | None]:
        """Return nobody. Gitea names no editors, but lets only the author and people with write access edit."""
        return set()

    @parses_responses
    async def checks(self, repo: str, commit: str) -> list[CiCheck]:
        checks: dict[str, CiCheck] = {}
        for page in range(1, MOST_PAGES + 1):
            # Its `total_count` counts only the page, and its `state` is `failure` while other checks are pending.
            query = {"limit": PAGE_SIZE, "page": page}
            answer = await self.session.call("GET", repo, f"/commits/{commit}/status", params=query)
            found = {check.name: check for check in map(_check, answer["statuses"] or ())}
            if found.keys() <= checks.keys():
                return [checks[name] for name in sorted(checks)]
            checks |= found
        raise self.session.api.too_many_pages()

    async def log(self, repo: str, check: CiCheck) -> str:
        # The API wants the job's id, which only an owner can list. The web page's log is there if anyone may read.
        site = self.session.site
        return await self.session.api.tail_without_token(f"{site}/{repo}{check.job}/logs") if check.job else ""

    async def rerun_once(self, repo: str, check: CiCheck, *, dry_run: bool) -> bool:
        """Return False, since Gitea has no route that runs a job again."""
        return False

    async def _dismissed_by_hand(self, repo: str, number: int) -> set[int]:
        """Return the reviews that someone dismissed. Gitea also marks one so when its author gives another verdict."""
        events = await self.session.uncounted_list(repo, f"/issues/{number}/timeline", first={})
        return {event["review_id"] for event in events if event["type"] == "dismiss_review"}

    @parses_responses
    async def _summary(self, repo: str, number: int) -> PullSummary:
        asked_at = self.session.api.clock()
        item = await self.session.call("GET", repo, f"/pulls/{number}")
        pull, head = responses.pull(item), string(item["head"]["sha"])
        # Times are in whole seconds, so a review within this one would leave `updated_at` as it is.
        nonce = os.urandom(8) if timestamp(item["updated_at"]) + 1 > asked_at else None
        checks = await self.checks(repo, head) if pull.state is PullState.OPEN else []
        return PullSummary(
            pull,
            head,
            base=string(item["base"]["sha"]),
            base_branch=string(item["base"]["ref"]),
            version=digest(head, item["updated_at"], item["comments"], item.get("review_comments"), nonce),
            # It is false for every draft too, and for a while after either branch moves.
            conflicts=False if item["mergeable"] else None,
            may_conflict=not item["mergeable"],
            ci=None if checks else CiState.NONE,
            checks_version=digest(checks),
        )


def _remark(item: Any) -> Remark:
    at = timestamp(item["updated_at"])
    return Remark(str(int(item["id"])), responses.author(item), at, string(item["body"]))


def _comment(item: Any, review: Remark) -> Remark:
    remark = _remark(item)
    return replace(
        remark,
        at=max(remark.at, review.at),
        path=string(item["path"]),
        line=int(item["position"] or item["original_position"]) or None,
        is_resolved=bool(item["resolver"]),
    )


def _check(item: Any) -> CiCheck:
    job = _JOB.search(item["target_url"] or "")
    # Actions reports a cancelled job as a failure, and only these words tell them apart.
    was_cancelled = job and item["description"] == "Has been cancelled"
    return CiCheck(
        string(item["context"]),
        CheckState.INCONCLUSIVE if was_cancelled else _STATES.get(item["status"], CheckState.INCONCLUSIVE),
        timestamp(item["updated_at"]),
        "\n".join(filter(None, (item["description"], item["target_url"]))),
        job[0] if job else None,
    )
