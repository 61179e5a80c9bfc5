"""The remotes of a chaos run, as the people who use them see them: plain git, or a repo on Gitea."""

import subprocess
import threading
from collections import defaultdict

from tests.chaos.repo_kinds import FILES, SETUP, VERIFY

BY_A_PERSON = "By a person"
"""The message of every commit that a person makes."""


class Remote:
    def __init__(self, people, kind, name, path):
        self.kind, self.name, self.path = kind, name, path
        self.settings = {"setup": SETUP, "verify": VERIFY, **kind.settings}
        self.locks = defaultdict(threading.RLock)
        self._people = people

    def git(self, *arguments):
        return self._people.git(self.path.parent, "--git-dir", self.path, *arguments)

    def task_branches(self):
        """The branch of each task that has one. A key that starts with 0 is that of a trial push."""
        branches = self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/*/task-[!0]*").split()
        return {f"{self.name}#{branch.partition('/task-')[2]}": branch for branch in branches}

    def updates(self, branch):
        """Yield each move of the branch: the commit before it or None, the new one, and whether the fleet made that."""
        before = None
        for line in reversed(self.git("log", "--walk-reflogs", "--format=%H %s", branch).splitlines()):
            commit, _, subject = line.partition(" ")
            yield before, commit, subject != BY_A_PERSON
            before = commit

    def branch_of(self, task):
        return f"{self.settings.get('branch_prefix', 'fleet/')}task-{task.partition('#')[2]}"


class PlainRemote(Remote):
    def __init__(self, people, kind):
        made = people.remote(f"org/{kind.name}", FILES | kind.files)
        super().__init__(people, kind, made.name, made.path)
        self.settings["url"] = str(made.path)
        if kind.name == "lfs":  # Under `safe.bareRepository=explicit`, Git LFS reads only a folder named `.git`.
            (folder := people.root / "lfs-remote").mkdir()
            made.path.symlink_to(made.path.rename(folder / ".git"))
        if kind.history:
            subprocess.run(["sh", "-c", kind.history], cwd=made.clone, env=people.env, check=True, capture_output=True)
            people.git(made.clone, "add", "-A")
            people.git(made.clone, "commit", "--allow-empty", "-qm", BY_A_PERSON)
            people.git(made.clone, "push", "-q", "origin", "main")

    def commit(self, branch, path, *, is_new=False):
        """Add a file as a person, with no force. Returns whether the remote took it."""
        stream = (
            f"commit refs/heads/{branch}\ncommitter person <person@localhost> now\ndata <<END\n{BY_A_PERSON}\nEND\n"
            f"from refs/heads/{'main' if is_new else branch}^0\nM 644 inline {path}\ndata <<END\n{BY_A_PERSON}\nEND\n"
        )
        argv = ["git", "--git-dir", self.path, "fast-import", "--quiet", "--date-format=now"]
        return subprocess.run(argv, input=stream, text=True, env=self._people.env, capture_output=True).returncode == 0


class ForgeRemote(Remote):
    def __init__(self, people, kind, hub, proxy):
        self.forge = hub.repo(FILES | kind.files)
        super().__init__(people, kind, self.forge.name, hub.folder / "repos" / f"{self.forge.name}.git")
        self.settings |= {"url": f"{proxy.origin}/{self.name}.git", "tracker": "gitea", "api_url": proxy.url}

    def commit(self, branch, path, *, is_new=False):
        try:
            self.forge.commit({path: f"{BY_A_PERSON}\n"}, branch=branch, new=is_new)
        except AssertionError:  # The fleet pushed first, or the file is there already.
            return False
        return True

    def open_pulls(self):
        return self.forge.call("GET", "/pulls?state=open&limit=50")

    def comments_by(self, login):
        """That user's comments, by the number of their issue or pull request."""
        comments = defaultdict(list)
        for comment in self.forge.all_comments():
            if comment["user"]["login"] == login:
                url = comment["issue_url"] or comment["pull_request_url"]
                comments[url.rpartition("/")[2]].append(comment["body"])
        return comments

    def end_pull(self, pull):
        """Merge it if it can be merged, and otherwise close it."""
        path = f"/repos/{self.name}/pulls/{pull['number']}/merge"
        if not self.forge.hub.send("POST", path, "maintainer", Do="merge").is_success:
            self.forge.hub.send("PATCH", path.removesuffix("/merge"), "maintainer", state="closed")
