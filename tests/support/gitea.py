"""A real Gitea on loopback, and the people who use it."""

import base64
import itertools
import os
import pwd
import secrets
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.support.waiting import missing, until

_PROGRAM = Path(__file__).parents[2] / ".test-tools/gitea/bin/gitea"
_PATH = f"{os.defpath}:/usr/local/bin:/opt/homebrew/bin"
_OWNER = "acme"  # An organisation, which "admin" owns.
_SETTINGS = """
APP_NAME = {name}
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
MAX_IDLE_CONNS = 20
[repository]
ROOT = {folder}/repos
DEFAULT_BRANCH = main
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
ENABLE_REVERSE_PROXY_AUTHENTICATION_API = true
[git.config]
core.hooksPath = {folder}/hooks
[i18n]
LANGS = en-US
NAMES = English
[ui]
DEFAULT_SHOW_FULL_NAME = true
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
# Each of Gitea's hooks starts the whole program, which takes a tenth of a second. These start it only where it has work
# to do: never for its own internal pushes, and not to check the commits that a test makes through the API.
_HOOKS = {
    "pre-receive": '[ "$SSH_ORIGINAL_COMMAND" != gitea-internal ]',
    "update": '[ "${1#refs/pull/}" != "$1" ]',
    "post-receive": "true",
    "proc-receive": "true",
}
_HOOK = """#!/bin/sh
[ "$GITEA_INTERNAL_PUSH" != true ] && {is_needed} && exec {gitea} hook {name} "$@"
exit 0
"""
_LOGIN_HEADER = "X-WEBAUTH-USER"
_HELPER = '!f() { if [ "$1" = get ]; then echo username=bot; echo "password=%s"; fi; }; f'


class Repo:
    def __init__(self, hub, name):
        self.hub = hub
        self.name = name

    @property
    def url(self):
        return f"{self.hub.url}/{self.name}.git"

    def call(self, method, path="", by="maintainer", **body):
        return self.hub.call(method, f"/repos/{self.name}{path}", by, **body)

    def git(self, *arguments):
        return self.hub.run("git", "-C", self.hub.folder / "repos" / f"{self.name.lower()}.git", *arguments)

    def grant(self, login, permission="write"):
        self.call("PUT", f"/collaborators/{login}", "admin", permission=permission)

    def revoke(self, login):
        self.call("DELETE", f"/collaborators/{login}", "admin")

    def commit(self, files, *, branch="main", new=False, by="maintainer"):
        """Add files. A new branch starts from main."""
        where = {"branch": "main", "new_branch": branch} if new else {"branch": branch}
        changes = [
            {"operation": "create", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        self.call("POST", "/contents", by, files=changes, message="By a person", **where)

    def open_issue(self, title="Do it", body="", labels=("auto-implement",), by="maintainer"):
        with self._may_label(by if labels else "maintainer"):
            return self.call("POST", "/issues", by, title=title, body=body, labels=self._label_ids(labels))["number"]

    def label(self, number, name, by="maintainer"):
        with self._may_label(by):
            self.call("POST", f"/issues/{number}/labels", by, labels=self._label_ids([name]))

    def unlabel(self, number, name):
        self.call("DELETE", f"/issues/{number}/labels/{self._label_ids([name])[0]}")

    def edit(self, number, *, title=None, body=None, by="maintainer"):
        self.call("PATCH", f"/issues/{number}", by, title=title, body=body)

    def comment(self, number, text, by="maintainer"):
        self.call("POST", f"/issues/{number}/comments", by, body=text)

    def edit_last_comment(self, number, text, by="maintainer"):
        last = self.call("GET", f"/issues/{number}/comments")[-1]
        self.call("PATCH", f"/issues/comments/{last['id']}", by, body=text)

    def close(self, number):
        self.call("PATCH", f"/issues/{number}", state="closed")

    def reopen(self, number):
        self.call("PATCH", f"/issues/{number}", state="open")

    def attach(self, number, name, content, by="maintainer"):
        return self.hub.upload(f"/repos/{self.name}/issues/{number}/assets", by, name, content)["browser_download_url"]

    def assign(self, number, *logins):
        self.call("PATCH", f"/issues/{number}", assignees=logins)

    def block(self, number, by_number):
        owner, name = self.name.split("/")
        self.call("POST", f"/issues/{number}/dependencies", owner=owner, repo=name, index=by_number)

    def labels(self, number):
        return {label["name"] for label in self.call("GET", f"/issues/{number}")["labels"]}

    def comments(self, number):
        return [comment["body"] for comment in self.call("GET", f"/issues/{number}/comments")]

    def all_comments(self):
        """Every comment on the repo's issues and pull requests, as the API gives it."""
        return self._all("/issues/comments")

    def issues(self):
        """The title and the body of each issue, by its number."""
        found = self.call("GET", "/issues?state=all&type=issues&limit=50")
        return {issue["number"]: (issue["title"], issue["body"]) for issue in reversed(found)}

    def is_open(self, number):
        return self.call("GET", f"/issues/{number}")["state"] == "open"

    def pulls(self):
        return [
            {
                "number": pull["number"],
                "title": pull["title"].removeprefix("WIP: "),
                "body": pull["body"],
                "state": "merged" if pull["merged"] else pull["state"],
                "draft": pull["draft"],
                "branch": pull["head"]["label"],
                "base": pull["base"]["label"],
            }
            for pull in sorted(self._all("/pulls?state=all"), key=lambda pull: pull["number"])
        ]

    def merge(self, number):
        path = f"/repos/{self.name}/pulls/{number}"
        # It answers 405 until its check for conflicts, which runs in the background, is over.
        until(lambda: self.hub.send("POST", f"{path}/merge", "maintainer", Do="merge").status_code != 405)
        assert self.hub.call("GET", path)["merged"]

    def tip(self, branch):
        return self.git("rev-parse", f"refs/heads/{branch}")

    def open_pull(self, branch, title="A change", *, by="maintainer", draft=False):
        title = f"WIP: {title}" if draft else title
        return self.call("POST", "/pulls", by, head=branch, base="main", title=title)["number"]

    def review(self, number, body="", *, verdict="changes", comments=(), by="maintainer"):
        """Submit a review, and return its id. Each inline comment is a path, a line and a text."""
        event = {"changes": "REQUEST_CHANGES", "approve": "APPROVED", "comment": "COMMENT", "pending": "PENDING"}
        inline = [{"path": path, "new_position": line, "body": text} for path, line, text in comments]
        return self.call("POST", f"/pulls/{number}/reviews", by, event=event[verdict], body=body, comments=inline)["id"]

    def dismiss(self, number, review):
        self.call("POST", f"/pulls/{number}/reviews/{review}/dismissals", "admin", message="No longer needed.")

    def set_check(self, branch, name, state, text=""):
        """Report on the branch's tip, with a commit status."""
        self.call("POST", f"/statuses/{self.tip(branch)}", context=name, state=state, description=text)

    def asked_to_review(self, number):
        reviews = self.call("GET", f"/pulls/{number}/reviews", "admin")
        return {review["team"]["name"] if review["team"] else review["user"]["login"] for review in reviews}

    def close_pull(self, number):
        self.call("PATCH", f"/pulls/{number}", state="closed")

    def archive(self):
        self.call("PATCH", by="admin", archived=True)

    def rename(self, new_name):
        self.name = self.call("PATCH", by="admin", name=new_name.rpartition("/")[2])["full_name"]

    def delete(self):
        self.call("DELETE", by="admin")

    def disable_issues(self):
        self.call("PATCH", by="admin", has_issues=False)

    def _all(self, path):
        items = []
        for page in itertools.count(1):
            items += (found := self.call("GET", f"{path}{'&' if '?' in path else '?'}limit=50&page={page}"))
            if len(found) < 50:
                break
        return items

    def _label_ids(self, names):
        known = {label["name"]: label["id"] for label in self._all("/labels")} if names else {}
        return [known.get(name) or self.call("POST", "/labels", name=name, color="#ededed")["id"] for name in names]

    @contextmanager
    def _may_label(self, login):
        """A template labels in its user's name. The API has no templates, so lend an outsider the right."""
        if login == "outsider":
            self.grant(login)
        yield
        if login == "outsider":
            self.revoke(login)


class Hub:
    kind = "gitea"
    login = "bot"

    def __init__(self, folder, client):
        self.folder = folder
        self._client = client
        self._numbers = itertools.count(1)
        self._options = {"cwd": folder, "env": {"PATH": _PATH, "HOME": str(folder), "LANG": "C.UTF-8"}}
        account = pwd.getpwuid(os.geteuid())
        if os.geteuid() == 0:  # It refuses to run as root.
            account = pwd.getpwnam("nobody")
            os.chown(folder, account.pw_uid, account.pw_gid)
            self._options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        self._options["env"]["USER"] = account.pw_name
        # Each push starts it as a hook, and collecting garbage is much of what those cost.
        self._options["env"] |= {"GOGC": "800", "GOMEMLIMIT": "400MiB", "GOMAXPROCS": "1"}
        self._gitea = [_within_reach(folder), "--config", folder / "app.ini"]
        self._server = None

    def start(self):
        self._configure()
        self._write_hooks()
        self.run(*self._gitea, "migrate")
        self._password = secrets.token_hex()
        create = f"admin user create --admin --username admin --email admin@example.com --password {self._password}"
        self.run(*self._gitea, *create.split())
        # Another process may take the port between our choosing it and Gitea's binding it.
        assert any(self._serve() for _ in range(3)), (self.folder / "log.txt").read_text()
        self.call("POST", "/orgs", username=_OWNER)
        for login in ("bot", "maintainer", "outsider"):
            self.add_user(login)
        self.token = self.new_token("bot", "all")
        self.env = {
            "GITEA_TOKEN": self.token,
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"credential.{self.url}.helper",
            "GIT_CONFIG_VALUE_0": _HELPER % f"$(cat '{self.folder}/bot-token')",
        }
        # In a file, as a real helper keeps it: then GITEA_TOKEN is the only variable that holds the token.
        (self.folder / "bot-token").write_text(self.token)

    def stop(self):
        if self._server:
            self._server.kill()
            self._server.wait()

    def run(self, *argv):
        done = subprocess.run(argv, capture_output=True, text=True, check=False, **self._options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def send(self, method, path, by="admin", **body):
        return self._client.request(method, self.api_url + path, headers={_LOGIN_HEADER: by}, json=body or None)

    def call(self, method, path, by="admin", **body):
        response = self.send(method, path, by, **body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def upload(self, path, by, name, content):
        headers, files = {_LOGIN_HEADER: by}, {"attachment": (name, content)}
        return self._client.post(self.api_url + path, headers=headers, files=files).raise_for_status().json()

    def cheap_login(self, path, headers):
        """Return the headers of a request to the API with the bot's name in place of its token, if that is right.

        Gitea hashes a token 10,000 times for each request, and its cache of them does not work in this version.
        """
        if path.startswith("/api/") and headers.get("Authorization") == f"Bearer {self.token}":
            return {name: value for name, value in headers.items() if name != "Authorization"} | {_LOGIN_HEADER: "bot"}
        return headers

    def add_user(self, login):
        account = {"username": login, "email": f"{login}@example.com", "password": self._password}
        self.call("POST", "/admin/users", **account, must_change_password=False)

    def new_token(self, login, *scopes):
        wanted = {"name": secrets.token_hex(4), "scopes": scopes}
        response = self._client.post(f"{self.api_url}/users/{login}/tokens", auth=(login, self._password), json=wanted)
        return response.raise_for_status().json()["sha1"]

    def revoke_token(self, login, token):
        tokens, auth = f"{self.api_url}/users/{login}/tokens", (login, self._password)
        listed = self._client.get(tokens, auth=auth).raise_for_status().json()
        (number,) = (each["id"] for each in listed if token.endswith(each["token_last_eight"]))
        self._client.delete(f"{tokens}/{number}", auth=auth).raise_for_status()

    def repo(self, files={"README": "hello\n"}, *, private=False, owner=_OWNER):  # noqa: B006 (only read)
        name = f"repo{next(self._numbers)}"
        repo = Repo(self, self.call("POST", f"/admin/users/{owner}/repos", name=name, private=private)["full_name"])
        for login in {"bot", "maintainer"} - {owner}:
            repo.grant(login)
        if files:
            repo.commit(files)
        return repo

    @contextmanager
    def token_without_pulls(self, repo):
        """Yield the variables for a token that may read the repo, but not open pull requests."""
        yield {"GITEA_TOKEN": self.new_token("bot", "read:repository", "write:issue", "read:user", "read:organization")}

    def next_second(self):
        second = int(time.time())
        until(lambda: int(time.time()) > second)

    def _configure(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.api_url = f"{self.url}/api/v1"
        settings = self.folder / "app.ini"
        settings.write_text(_SETTINGS.format(name=self.folder.name, folder=self.folder, port=port))
        os.chown(settings, self._options.get("user", -1), -1)  # Gitea adds its secrets to it.

    def _write_hooks(self):
        (self.folder / "hooks").mkdir()
        (self.folder / "hooks").chmod(0o755)
        for name, is_needed in _HOOKS.items():
            hook = self.folder / "hooks" / name
            hook.write_text(_HOOK.format(is_needed=is_needed, gitea=shlex.join(map(str, self._gitea)), name=name))
            hook.chmod(0o755)

    def _serve(self):
        self._configure()
        with (self.folder / "log.txt").open("a") as log:
            argv = [*self._gitea, "web"]
            self._server = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options)
        until(lambda: self._server.poll() is not None or self._is_up(), timeout=120)
        return self._server.poll() is None

    def _is_up(self):
        try:
            return self._client.get(f"{self.url}/api/healthz", timeout=5).json()["description"] == self.folder.name
        except (httpx2.HTTPError, ValueError, KeyError):
            return False


def _within_reach(folder):
    """The program, at a path that `nobody` can run it from: the project may lie in root's home."""
    program = _PROGRAM.resolve()
    if os.geteuid() != 0 or all(path.stat().st_mode & 0o001 for path in (program, *program.parents)):
        return program
    copy = Path(shutil.copy(program, folder))
    copy.chmod(0o755)
    return copy


@contextmanager
def gitea_hub():
    if not _PROGRAM.exists():
        missing("Gitea is not installed; run scripts/install-test-tools gitea")
    # A hook that Gitea started may still be writing as the folder goes.
    with (
        tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as folder,
        httpx2.Client(timeout=120, trust_env=False) as client,
    ):
        hub = Hub(Path(folder).resolve(), client)
        try:
            hub.start()
            yield hub
        finally:
            hub.stop()
