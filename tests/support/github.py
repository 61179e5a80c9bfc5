"""A fake GitHub Enterprise Server on loopback, with GitHub's documented rate limits."""

import secrets
import threading
import time
import zlib
from collections import Counter, defaultdict, deque
from contextlib import contextmanager
from itertools import count

from tests.support import github_actions, github_git, github_rest
from tests.support.fake_forge import FakeHub, Reply, handler_for, refusal
from tests.support.github_graphql import Query, QueryError, schema
from tests.support.github_repo import Repo
from tests.support.servers import serving

_TIMEOUT = 10


class Hub(FakeHub):
    kind = "github"
    login = "bot"
    """The login that the fleet acts as."""

    def __init__(self, folder, clock):
        super().__init__(clock)
        self.folder = folder
        self.url = self.api_url = None
        self.lock = threading.RLock()
        self.ids = count(1)
        self.repos = {}
        self.remarks = {}
        self.users = {f"ghp_{secrets.token_hex(18)}": login for login in ("bot", "maintainer", "outsider")}
        self.env = {"GH_ENTERPRISE_TOKEN": self.token_of("bot")}

        self.hourly = {"graphql": 5000, "core": 5000}
        self.secondary = {
            ("graphql", 60): 2000,
            ("core", 60): 900,
            ("graphql seconds", 60): 60,
            ("writes", 60): 80,
            ("writes", 3600): 500,
        }
        """The most of each thing in so many seconds."""
        self.seconds_per_repo = 0.0
        """What a query takes for each repo in it. It needs a simulated clock."""
        self.most_repos = None
        """A query about more exceeds the resource limits."""
        self.scopes = "repo, workflow"
        """The scopes of a classic token. None makes every token a fine-grained one."""
        self.unknown_fields = set()
        """Those that an older server would lack."""

        self.points = Counter()
        """Spent since the start, by resource: "graphql" and "core"."""
        self.times_limited = 0
        self._windows = {}
        self._spent = defaultdict(deque)

    @property
    def token(self):
        return self.token_of(self.login)

    @property
    def gh_env(self):
        """The variables that make this server the real gh's proxy. It speaks plain HTTP only to github.localhost."""
        return {"GH_HOST": "github.localhost", "HTTP_PROXY": self.url, "HTTPS_PROXY": self.url}

    def token_of(self, person):
        return next(token for token, login in self.users.items() if login == person)

    def bearer_of(self, token):
        return self.users.get(token)

    def budget_of(self, user):
        """Whose rate limits a request counts against."""
        return user

    def sees(self, user, repo):
        return True

    def allows(self, user, repo, permission, level):
        return level == "read" or repo.roles.get(user) in ("admin", "maintain", "write")

    def route(self, user, request):
        return github_rest.answer(self, user, request)

    def repo(self, files=None, *, owner="org"):
        with self.lock:
            repo = Repo(self, f"{owner}/repo-{len(self.repos) + 1}", {"README": "hello\n"} if files is None else files)
            self.repos[repo.name.casefold()] = repo
            return repo

    @contextmanager
    def token_without_pulls(self, repo):
        """Yield the variables for a token that may read the repo, but not open pull requests."""
        self.scopes, repo.refuses = None, {"pulls"}
        yield self.env
        repo.refuses = set()

    def find(self, name):
        repo = self.repos.get(name.casefold())
        return None if repo is None or repo.is_deleted else repo

    def answer(self, request):
        if github_git.PATH.fullmatch(request.path):
            return github_git.answer(self, request)
        with self.lock:
            if request.path.startswith(github_actions.STORAGE):
                return Reply(200, github_actions.stored_log(self, request.path), {"Content-Type": "text/plain"})
            user = self.bearer_of(request.headers.get("authorization", "").partition(" ")[2])
            if user is None:
                return refusal(401, "Bad credentials")
            if request.headers.get("x-github-api-version", "2022-11-28") != "2022-11-28":
                return refusal(400, "That API version is not supported.")
            # The second is github.com's path, which `gh` uses when this server is its proxy for github.localhost.
            is_graphql = request.method == "POST" and request.path in ("/api/graphql", "/graphql")
            reply = self._graphql(user, request) if is_graphql else self._rest(user, request)
            resource = "graphql" if is_graphql else "core"
            reply.headers |= {
                "x-ratelimit-resource": resource,
                "x-ratelimit-limit": self.hourly[resource],
                "x-ratelimit-remaining": self._remaining(user, resource),
                "x-ratelimit-reset": self._window(user, resource)["reset"],
                **({} if self.scopes is None else {"x-oauth-scopes": self.scopes}),
            }
            return reply

    def _rest(self, user, request):
        writes = request.method != "GET"
        if reply := self._too_fast(user, {"core": 5 if writes else 1, "writes": writes}):
            return reply
        reply = None if writes else self.route(user, request)
        if reply and reply.status == 200:
            reply.headers["ETag"] = f'W/"{zlib.crc32(repr((user, reply.body)).encode())}"'
            if request.headers.get("if-none-match") == reply.headers["ETag"]:
                return Reply(304, b"", reply.headers)
        if not self._charge(user, "core", 1):
            return refusal(403, "API rate limit exceeded for user ID 1.")
        return reply or self.route(user, request)

    def _graphql(self, user, request):
        try:
            query = Query(request.body["query"], request.body.get("variables") or {}, self.unknown_fields)
        except QueryError as error:
            return Reply(200, {"errors": [error.entry]})
        seconds = min(query.repos * self.seconds_per_repo, _TIMEOUT)
        amounts = {"graphql": 5 if query.is_mutation else 1, "graphql seconds": seconds, "writes": query.is_mutation}
        if reply := self._too_fast(user, amounts):
            return reply
        if not self._charge(user, "graphql", query.cost):
            return Reply(200, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]})
        if self.most_repos is not None and query.repos > self.most_repos:
            error = {"type": "RESOURCE_LIMITS_EXCEEDED", "message": "Resource limits for this query exceeded."}
            return Reply(200, {"data": {"r0": None}, "errors": [{**error, "path": ["r0", "issues"]}]})
        reply = refusal(502, "Bad Gateway") if seconds >= _TIMEOUT else Reply(200, query.run(self, user))
        if seconds:
            self.clock.now += seconds
        return reply

    def _window(self, user, resource):
        key = self.budget_of(user), resource
        if self.clock() >= self._windows.get(key, {"reset": 0})["reset"]:
            self._windows[key] = {"reset": self.now() + 3600, "used": 0}
        return self._windows[key]

    def _remaining(self, user, resource):
        return max(0, self.hourly[resource] - self._window(user, resource)["used"])

    def _charge(self, user, resource, points):
        if points > self._remaining(user, resource):
            self.times_limited += 1
            return False
        self._window(user, resource)["used"] += points
        self.points[resource] += points
        return True

    def _too_fast(self, user, amounts):
        now, budget = self.clock(), self.budget_of(user)
        counted = [(key, amounts[key[0]]) for key in self.secondary if amounts.get(key[0])]
        for (what, seconds), amount in counted:
            spent = self._spent[budget, what, seconds]
            while spent and spent[0][0] <= now - seconds:
                spent.popleft()
            if sum(earlier for _, earlier in spent) + amount > self.secondary[what, seconds]:
                self.times_limited += 1
                return Reply(403, {"message": "You have exceeded a secondary rate limit."}, {"retry-after": 60})
        for key, amount in counted:
            self._spent[budget, *key].append((now, amount))
        return None


@contextmanager
def github_hub(folder, clock=time.time, kind=Hub):
    schema()
    hub = kind(folder.resolve(), clock)
    with serving(handler_for(hub)) as url:
        hub.url, hub.api_url = url, f"{url}/api/v3"
        yield hub
