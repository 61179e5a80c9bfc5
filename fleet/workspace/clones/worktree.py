"""The git worktrees in which 0.1.0 ran. One may still hold work, if that release's worker died after an upgrade."""

from collections.abc import Mapping
from pathlib import Path

from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment
from fleet.process.files import remove_tree
from fleet.sandbox.base import Sandbox
from fleet.workspace.clones import history
from fleet.workspace.clones.agent_clone import AgentClone


class Worktree(AgentClone):
    """It shares the checkout's objects and refs, so its work needs no bundle, and most branches are not its own."""

    def __init__(self, work: Assignment, folder: RunFolder, env: Mapping[str, str], sandbox: Sandbox) -> None:
        super().__init__(work, folder, env, sandbox)
        self.path = folder.work
        self.git_dir = _git_dir(work)
        self._record = self.git_dir / "fleet-start.json"
        self._branch = f"refs/heads/fleet/run-{work.run_id}"

    def tidy(self) -> None:
        super().tidy()
        remove_tree(self.git_dir)
        self._checkout.ask("update-ref", "-d", self._branch)

    def _repair(self) -> None:
        """Do nothing, since its repository is in the checkout."""

    def _unpushed(self, *known: str) -> tuple[str, ...]:
        logs = (self._repository.ask("reflog", "show", "--format=%H", name, "--") for name in ("HEAD", "refs/stash"))
        logged = {commit for log in logs for commit in (log or "").split()}
        return history.tips(
            self._repository, "HEAD", self._branch, self._ref, *logged, "--not", self._work.base, *known
        )

    def _hand_over(self, commit: str) -> None:
        self._checkout.git("update-ref", self._ref, commit)


def clone_or_worktree(work: Assignment, folder: RunFolder, env: Mapping[str, str], sandbox: Sandbox) -> AgentClone:
    return (Worktree if _git_dir(work).is_dir() else AgentClone)(work, folder, env, sandbox)


def _git_dir(work: Assignment) -> Path:
    return work.repo.checkout / ".git" / "worktrees" / work.run_id
