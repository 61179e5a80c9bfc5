"""Where state lives on disk. These names are a stored format; see docs/compatibility.md.

Paths are cached because idle processes look at the same few every second, and joining one costs more than the look.
"""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fleet.model.address import slug
from fleet.model.frozen import frozen


def hide_from_git(folder: Path) -> None:
    # Not "*": linters read the ignore files above a run's clone, would skip every file in it, and pass.
    with (folder / ".gitignore").open("wb", buffering=0) as file:
        file.write(b"/*\n")
        os.fsync(file.fileno())


@frozen
class StateFolder:
    """`.autospec-fleet/`, beside the fleet file."""

    path: Path

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self.path / ".gitignore").exists():
            # A clone into the workspace may have made the folder already, with the usual mode.
            with suppress(PermissionError):  # Someone else's folder, such as a mounted volume, keeps its mode.
                self.path.chmod(0o700)
            hide_from_git(self.path)

    def relative(self, path: Path) -> Path:
        """The path as it is stored: relative to the fleet's folder if it is inside, so that both can move."""
        return path.relative_to(self.path.parent) if path.is_relative_to(self.path.parent) else path

    def locate(self, stored: Path) -> Path:
        """Where a stored path is now. An absolute one into a state folder is looked for in this folder first."""
        _, found, rest = str(stored).rpartition(f"/{self.path.name}/")
        return self.path / rest if found and (self.path / rest).exists() else self.path.parent / stored

    @cached_property
    def database(self) -> Path:
        return self.path / "fleet.db"

    @cached_property
    def emptied_database(self) -> Path:
        """Where a database file that was found empty is put, until `resume`."""
        return self.path / "fleet.db.emptied"

    @cached_property
    def location(self) -> Path:
        """The file with the path at which this folder was last supervised, by which a copy is recognised."""
        return self.path / "location"

    @cached_property
    def copy_marker(self) -> Path:
        """The file that marks this folder as a copy until `resume`, wherever its original goes meanwhile."""
        return self.path / "copied"

    @cached_property
    def supervisor_lock(self) -> Path:
        return self.path / "supervisor.lock"

    @cached_property
    def heartbeat(self) -> Path:
        return self.path / "supervisor.json"

    @cached_property
    def starts(self) -> Path:
        """The folder with the last start of `run` for each way in which it was invoked."""
        return self.path / "starts"

    @cached_property
    def log(self) -> Path:
        return self.path / "supervisor.log"

    @cached_property
    def wakeup_pipe(self) -> Path:
        return self.path / "doorbell"

    @cached_property
    def stop(self) -> Path:
        return self.path / "stop"

    @cached_property
    def alarm(self) -> Path:
        """A marker that a person has been told that the database cannot be written."""
        return self.path / "alarm"

    @cached_property
    def dashboard_token(self) -> Path:
        return self.path / "dashboard.token"

    @cached_property
    def instance(self) -> Path:
        """The file with a random id, which tells this folder from another that has the same `node_id`."""
        return self.path / "instance"

    @cached_property
    def resumed(self) -> Path:
        """A marker that `resume` touches, so that it outranks an earlier stop of all nodes."""
        return self.path / "resumed"

    @cached_property
    def obeyed(self) -> Path:
        """The file that records which broadcast to all nodes this one last obeyed."""
        return self.path / "obeyed"

    @cached_property
    def cleaned(self) -> Path:
        """A marker that is touched at each automatic clean-up."""
        return self.path / "cleaned"

    @cached_property
    def runs(self) -> Path:
        return self.path / "runs"

    @cached_property
    def worktrees(self) -> Path:
        """Where the runs of 0.1.0 worked."""
        return self.path / "worktrees"

    @cached_property
    def bases(self) -> Path:
        return self.path / "bases"

    @cached_property
    def base_locks(self) -> Path:
        """The locks of the runs that check a base. They are kept apart from the results, which `retry` deletes."""
        return self.path / "base-locks"

    @cached_property
    def package_caches(self) -> Path:
        return self.path / "package-caches"

    @cached_property
    def setup_caches(self) -> Path:
        return self.path / "setup-caches"

    @cached_property
    def host_lists(self) -> Path:
        return self.path / "hosts"

    @cached_property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @cached_property
    def control_repo(self) -> Path:
        return self.path / "control" / "repo.git"

    @cached_property
    def control_copy(self) -> Path:
        """The last fleet file from the control repo that was valid."""
        return self.path / "control" / "autospec-fleet.yml"

    @cached_property
    def control_problem(self) -> Path:
        return self.path / "control" / "problem.txt"

    @cached_property
    def suite_runs(self) -> Path:
        """The folder with an empty file for each live autospec-run worker."""
        return self.path / "suite" / "runs"

    @cached_property
    def suite_lock(self) -> Path:
        return self.path / "suite" / "lock"

    @cached_property
    def suite_flag_copy(self) -> Path:
        """What we wrote into the suite's stop flag, to tell ours from anyone else's."""
        return self.path / "suite" / "stop.flag"

    @cached_property
    def suite_flag_displaced(self) -> Path:
        """Someone's expired flag, to be put back when ours comes down."""
        return self.path / "suite" / "displaced.flag"

    def base_checks(self, repo: str) -> Path:
        """The folder that caches what `verify` gave on the repo's base commits."""
        return self.bases / slug(repo)

    def package_cache(self, repo: str) -> Path:
        """The folder with what package managers downloaded for the repo's base, in the sandbox. It may be deleted."""
        return self.package_caches / slug(repo)

    def setup_cache(self, repo: str) -> Path:
        """The folder with what `setup` made on the repo's base commits. It may be deleted."""
        return self.setup_caches / slug(repo)

    def known_hosts(self, repo: str) -> Path:
        """The file that lists the hosts that the repo's base has used from the sandbox, one on each line."""
        return self.host_lists / slug(repo)

    def push_check(self, repo: str) -> Path:
        """The file that records the settings with which a push to the repo was proved possible."""
        return self.path / "push-checks" / slug(repo)

    def run(self, run_id: str) -> "RunFolder":
        return RunFolder(self.runs / run_id)


@frozen
class RunFolder:
    """`runs/<id>/`: all that a worker and a supervisor say to each other."""

    path: Path

    @cached_property
    def run_id(self) -> str:
        return self.path.name

    @cached_property
    def state(self) -> StateFolder:
        return StateFolder(self.path.parent.parent)

    @cached_property
    def work_dir_record(self) -> Path:
        """The file with the `work_dir` that was in force at the launch. A run of 0.1.0 has none."""
        return self.path / "work-dir"

    @cached_property
    def clone_notes(self) -> Path:
        """The folder with what the fleet keeps about the run's clone, for as long as that exists."""
        return self.path / "clone"

    @cached_property
    def git_inputs(self) -> Path:
        """The folder for the files that we give to git in the clone. In a sandbox, git can only read it."""
        return self.clone_notes / "git-inputs"

    @cached_property
    def git_outputs(self) -> Path:
        """The folder for the files that git in the clone writes for us, which are as untrusted as the clone."""
        return self.clone_notes / "git-outputs"

    @cached_property
    def sandbox_files(self) -> Path:
        """The folder with the sandbox's HOME and /tmp, which are new for each clone."""
        return self.clone_notes / "sandbox"

    @cached_property
    def agent_report(self) -> Path:
        """The file that `FLEET_REPORT` names. Its folder holds nothing else, since the agent may write there."""
        return self.clone_notes / "agent" / "report.json"

    @cached_property
    def blocked_hosts(self) -> Path:
        """The file that lists the hosts that the sandbox refused, one on each line."""
        return self.path / "blocked-hosts.txt"

    @cached_property
    def attachments(self) -> Path:
        """The folder with the files that were attached to the task's issue."""
        return self.path / "attachments"

    @property
    def work(self) -> Path:
        """The folder that holds the run's clone."""
        try:
            stored = os.fsdecode(self.work_dir_record.read_bytes())
        except OSError:
            return self.state.worktrees / self.run_id
        return self.state.path.parent / stored / self.run_id

    @property
    def setup_work(self) -> Path:
        """Where `work` is while a `setup` that fills the cache runs. The two paths have the same length."""
        return self.work.with_name(self.run_id.replace("-", "_"))

    @cached_property
    def assignment(self) -> Path:
        return self.path / "assignment.json"

    @cached_property
    def prompt(self) -> Path:
        return self.path / "prompt.txt"

    @cached_property
    def stdin(self) -> Path:
        """The prompt, in the form that the harness takes."""
        return self.path / "stdin.txt"

    @cached_property
    def checkout_before(self) -> Path:
        return self.path / "checkout.json"

    @cached_property
    def progress(self) -> Path:
        return self.path / "progress.json"

    @cached_property
    def lease(self) -> Path:
        return self.path / "lease.json"

    @cached_property
    def result(self) -> Path:
        return self.path / "result.json"

    @cached_property
    def stop(self) -> Path:
        return self.path / "stop"

    @cached_property
    def cancelled(self) -> Path:
        """A marker that the task was cancelled after this run, so that a rebuilt database does not publish its work."""
        return self.path / "cancelled"

    @cached_property
    def drain(self) -> Path:
        """A marker that asks this run alone to stop gracefully."""
        return self.path / "drain"

    @cached_property
    def known_usage(self) -> Path:
        """The least that is used of the account's week, written when an autospec-run worker crosses the reserve."""
        return self.path / "usage.json"

    @cached_property
    def idle(self) -> Path:
        """A marker that tells an autospec-run worker that it has nothing left to do."""
        return self.path / "idle"

    @cached_property
    def suite_marker(self) -> Path:
        return self.state.suite_runs / self.run_id

    @cached_property
    def lock(self) -> Path:
        """The lock that is held for exactly as long as the worker lives."""
        return self.path / ".lock"

    @cached_property
    def tag(self) -> Path:
        """A file that the run's processes keep open, which identifies even one that cleared its environment."""
        return self.path / ".tag"

    @cached_property
    def reserve(self) -> Path:
        """Disk space set aside for the result."""
        return self.path / ".reserve"

    @cached_property
    def out_of_space(self) -> Path:
        """A marker left in place of a result by a worker that the full disk ended. It is empty, so it needs no room."""
        return self.path / ".out-of-space"

    def log(self, name: str) -> Path:
        return self.path / f"{name}.log"
