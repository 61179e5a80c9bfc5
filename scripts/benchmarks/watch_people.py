"""The people of the watched repos, who open and change issues and review pull requests at seeded times."""

import random
from collections import deque
from dataclasses import dataclass
from typing import Any

from benchmarks.watch_services import Service
from fleet.model.units import HOUR

REPOS = 1000
ACTIVE = 100
PULLS = 200
CHANGES = {"new": 90, "new by outsider": 40, "approval": 20, "edit": 60, "comment": 50, "close": 40, "new in idle": 20}
PULL_CHANGES = {"review": 60, "pull comment": 40, "green check": 60, "red check": 20}


@dataclass(eq=False)
class Issue:
    repo: Any
    key: Any
    author: str
    at: float
    is_in_idle_repo: bool = False
    polls: int = 0
    """Those that began after it was opened, up to the one that saw it."""
    is_seen: bool = False


@dataclass
class Pull:
    repo: Any
    number: int
    branch: str
    is_red: bool = False
    reviews_asking_for_changes: int = 0

    def set_check(self, *, is_red: bool) -> None:
        self.is_red = is_red
        self.repo.set_check(self.branch, "test", "failure" if is_red else "success", "The log.", is_job=True)


class People:
    """They act at their own times, in the middle of a poll too."""

    def __init__(self, service: Service, seed: int, waiting: int) -> None:
        self._service = service
        self._clock = service.hub.clock
        self._random = random.Random(seed)
        self.repos = [service.hub.repo() for _ in range(REPOS)]
        shuffled = self._random.sample(self.repos, REPOS)
        self._active, self._idle = shuffled[:ACTIVE], shuffled[ACTIVE:]
        self._open: list[Issue] = []
        for index, repo in enumerate(self._active):
            first = repo.open_issue()  # It is left alone, so that the repo stays active.
            self._open_issue(repo, "maintainer", f"Depends on #{first}" if index < waiting else "").is_seen = True
            self._open_issue(repo, "outsider" if index % 4 == 0 else "maintainer").is_seen = True
            repo.made_up_tips |= {"main": "f" * 40, "topic": "e" * 40}
            repo.open_pull("topic")
        self.pulls = [self._open_our_pull(self._active[index % ACTIVE], index) for index in range(PULLS)]
        service.hub.next_second()
        changes = CHANGES | PULL_CHANGES
        times = sorted(self._clock() + self._random.uniform(0, HOUR) for _ in range(sum(changes.values())))
        kinds = self._random.sample(list(changes), len(times), counts=list(changes.values()))
        self._plans = deque(zip(times, kinds, strict=True))
        self.new_issues: list[Issue] = []

    def catch_up(self) -> None:
        now = self._clock.now
        for pull in self.pulls:
            if pull.is_red and self._service.is_rerunning(pull.repo, pull.repo.tip(pull.branch)):
                pull.set_check(is_red=True)  # No second try ever helps.
        while self._plans and self._plans[0][0] <= now:
            self._clock.now, kind = self._plans.popleft()
            if kind in PULL_CHANGES:
                self._act_on_pull(kind)
            else:
                self._act_on_issue(kind)
        self._clock.now = now

    def _open_issue(self, repo: Any, author: str, body: str = "") -> Issue:
        self._open.append(issue := Issue(repo, repo.open_issue(body=body, by=author), author, self._clock()))
        return issue

    def _open_our_pull(self, repo: Any, index: int) -> Pull:
        """Open a pull request with checks. One in four has a review already, and one in ten is red."""
        branch = f"fleet/task-local-{index}"
        repo.made_up_tips[branch] = f"{index:040}"
        pull = Pull(repo, repo.open_pull(branch, by="bot"), branch)
        pull.set_check(is_red=index % 10 == 0)
        if index % 4 == 0:
            repo.review(pull.number, "Good.", verdict="approve")
        return pull

    def _act_on_pull(self, kind: str) -> None:
        pull = self._random.choice(self.pulls)
        if kind == "review":
            pull.repo.review(pull.number, "Not yet.", comments=[("README", 1, "Reword this.")])
            pull.reviews_asking_for_changes += 1
        elif kind == "pull comment":
            pull.repo.comment(pull.number, "Thanks.")
        else:
            pull.set_check(is_red=kind == "red check")

    def _act_on_issue(self, kind: str) -> None:
        if kind.startswith("new"):
            repo = self._idle.pop() if kind == "new in idle" else self._random.choice(self._active)
            self.new_issues.append(self._open_issue(repo, "outsider" if kind == "new by outsider" else "maintainer"))
            self.new_issues[-1].is_in_idle_repo = kind == "new in idle"
            return
        choices = [issue for issue in self._open if issue.is_seen and not issue.is_in_idle_repo]
        issue = self._random.choice([each for each in choices if kind != "approval" or each.author == "outsider"])
        if kind == "edit":
            issue.repo.edit(issue.key, body=f"Edited at {self._clock()}.", by=issue.author)
        elif kind == "close":
            issue.repo.close(issue.key)
            self._open.remove(issue)
        elif kind == "approval":
            issue.repo.comment(issue.key, "/fleet approve")
        else:
            issue.repo.comment(issue.key, "Any news?", by="outsider")
