"""The clone in which an agent works: noting how it found things, and committing and handing over what it changed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fleet.model.errors import FleetError
from fleet.model.runs import Assignment
from fleet.model.units import show_size
from fleet.process.files import read_record, remove_tree, write_record
from fleet.workspace import lfs
from fleet.workspace.changes import FileChange, TreeEntry, changes_in
from fleet.workspace.clones import nested
from fleet.workspace.clones.clone import Clone
from fleet.workspace.clones.preparation import Preparation, separate, stamps_of
from fleet.workspace.gitcall import LOCAL_TRANSPORT, NO_INDEX, SUBMODULE, GitError, split
from fleet.workspace.repository import Repository
from fleet.workspace.rescue import Saved, rescue_ref
from fleet.workspace.staging import LARGEST_FILE, Index, Staged, is_within

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--")


class AgentClone:
    def __init__(self, work: Assignment, folder: Path, env: Mapping[str, str]) -> None:
        """The clone lies in `folder`, beside our notes on it. `env` is the agent's, since its config can run code."""
        self._work = work
        self._folder = folder
        self._env = env
        self._checkout = Repository(work.repo.checkout)
        self._ref = rescue_ref(work.run_id)
        self._record = folder / ".preparation.json"
        self._checked_out: str | None = None
        self.path = folder / (work.repo.name.rpartition("/")[2].lstrip(".") or "repo")
        self.git_dir = self.path / ".git"
        self.clone = Clone(work.repo, self.path, work.run_id, work.base, work.base_branch)

    def note_checkout(self) -> None:
        """Note the files as git checked them out, before any `setup`."""
        self._checked_out = self._work.base
        # Only attributes, or names that collide on this disk, make a fresh checkout differ from its commit.
        if self.clone.ignores_case or self._repository.git("ls-files", ":(glob)**/.gitattributes"):
            index = self._open_index()
            self._stage(index, self._work.base, self._work.base)
            self._checked_out = index.write_tree()

    def note_start(self, *, after_setup: bool) -> None:
        """Remember what is here before the agent, so that it is never taken for the agent's work."""
        assert self._checked_out
        repository, tree, known = self._repository, self._checked_out, self._unpushed()
        before = Preparation(tree, stashes=known, checked_out=tree)
        if after_setup:
            index = self._open_index()
            staged = self._stage(index, self._work.base, self._work.base)
            # Against the base, since `setup` may have staged or committed what it made.
            listing = Index(repository, self._folder / ".base-index")
            listing.git("read-tree", self._work.base)
            made = tuple(split(listing.git("ls-files", "-z", "--others", "--directory", "--no-empty-directory")))
            changed = tuple(self._with_work(staged.nested, staged.submodules, self._work.base))
            before = Preparation(index.write_tree(), made, changed, known, tree, stamps_of(self.path, made))
        write_record(self._record, before)

    def merge_saved_work(self, work: str) -> str | None:
        """Merge an interrupted run's commit, and return the new HEAD. None, with no change, if it no longer merges."""
        options = ("-q", "--ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", "--no-autostash", "--no-log")
        try:
            self._repository.git("merge", *options, "-m", "Carry on from saved work", work, env=self.clone.identity)
        except GitError:
            self._repository.ask("merge", "--abort")
            return None
        return self._repository.resolve("HEAD")

    def save(self, message: str) -> Saved:
        """Commit the agent's edits on top of its own commits, and put all of its work in the checkout's rescue ref."""
        self._repair()
        repository, before = self._repository, read_record(self._record, Preparation) or Preparation(self._work.base)
        head, upstream = repository.resolve("HEAD") or self._work.base, self._upstream()
        base = self._pulled(head, upstream)
        index = self._open_index()
        staged = self._stage(index, head, before.tree)
        self._refuse_oversized(staged, before, base, head)
        everything = index.write_tree()

        pending = changes_in(repository, base, everything)
        parts = separate(repository, index, before, self._work.base, pending, everything)
        strays = self._stray_pointers(pending)
        corrections = {**parts.corrections, **{path: pending[path].old for path in strays}}
        index.put(corrections)
        tree = index.write_tree() if corrections else everything

        # A history that left the base, or that swept up what must stay out (a local .env, say), is not built on.
        can_build_on_head = repository.contains(head, base) and not self._has_swept_up(base, head, corrections, before)
        commit = self._commit(tree, [head if can_build_on_head else base], message)
        aside = list(self._unpushed(commit, *before.stashes))
        aside += [self._commit(everything, [commit], "What was left out of the commit\n")] if parts.left_out else []
        rescue = self._commit(tree, [commit, *(other for other in aside if other != commit)], message)
        if rescue != base:
            self._hand_over(rescue)

        is_change = tree not in {repository.tree_of(known) for known in {base, upstream}}
        inner = (*staged.nested, *(f"{path}/" for path in strays))
        with_work = set(self._with_work(inner, set(staged.submodules) - strays, before.tree)) - set(before.nested)
        of_setup = {path for path in with_work if is_within(path.rstrip("/"), before.untracked) and path in inner}
        moved = [p for p, c in pending.items() if c.new and c.new.mode == SUBMODULE and p not in corrections]
        unsaved = next((f"{path} is a git repository of its own" for path in sorted(with_work - of_setup)), None)
        return Saved(
            commit_id=commit if is_change else None,
            rescue_ref=self._ref if rescue != base else None,
            base=base,
            left_out=(*parts.left_out, *sorted(of_setup)),
            separated=parts.separated,
            unsaved=unsaved or self._unfetchable(commit, moved),
        )

    def tidy(self) -> None:
        """Remove the clone, once its work is saved. Whatever resists deletion stays."""
        remove_tree(self._folder)

    @property
    def _repository(self) -> Repository:
        # The clone knows the checkout's objects by an absolute path, which is wrong once the fleet's folder has moved.
        objects = json.dumps(str((self._checkout.git_dir / "objects").absolute()), ensure_ascii=False)
        return Repository(self.path, {**self._env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects}, git_dir=self.git_dir)

    def _open_index(self) -> Index:
        return Index(self._repository, self._record.with_name(".index"))

    def _repair(self) -> None:
        self.clone.repair(self._repository)

    def _stage(self, index: Index, head: str, start: str) -> Staged:
        """Stage the files, and the commit of each submodule that has been moved since `start`."""
        staged = index.stage_everything(head)
        heads = {path: nested.head_of(self._repository, path) for path in staged.submodules}
        moved = {path: at for path, at in heads.items() if at and at != self._pointer(start, path)}
        index.put({path: TreeEntry(SUBMODULE, at) for path, at in moved.items()})
        return staged

    def _pointer(self, tree: str, path: str) -> str | None:
        return self._repository.ask("rev-parse", "--verify", "--quiet", f"{tree}:{path}")

    def _with_work(self, others: Iterable[str], submodules: Iterable[str], start: str) -> Iterable[str]:
        """The repositories inside the clone that have work. A submodule's HEAD is judged later, by its remote."""
        repository = self._repository
        yield from (path for path in others if nested.holds_work(repository, path))
        for path in submodules:
            if nested.holds_work(repository, path, "HEAD", self._pointer(start, path) or "HEAD"):
                yield path

    def _stray_pointers(self, pending: Mapping[str, FileChange]) -> set[str]:
        """The repositories that `git add` staged as pointers, though they are not submodules."""
        added = {
            path
            for path, change in pending.items()
            if change.new and change.new.mode == SUBMODULE and (not change.old or change.old.mode != SUBMODULE)
        }
        return added and added - nested.listed_submodules(self._repository)

    def _upstream(self) -> str:
        """The tip of the remote's base branch, if the agent has fetched anything. The clone's word is not taken."""
        branch = self._work.base_branch
        if not (branch and self._repository.resolve("FETCH_HEAD")):
            return self._work.base
        tracking = f"refs/remotes/origin/{branch}"
        with suppress(GitError):
            self._checkout.git(*_FETCH, self._work.repo.url, f"+refs/heads/{branch}:{tracking}")
        return self._checkout.resolve(tracking) or self._work.base

    def _pulled(self, head: str, upstream: str) -> str:
        """The newest commit of the base branch that the agent's history holds. Up to there, nothing is its work."""
        base = self._work.base
        shared = upstream != base and self._repository.ask("merge-base", head, upstream)
        return shared if shared and self._repository.contains(shared, base) else base

    def _refuse_oversized(self, staged: Staged, before: Preparation, base: str, head: str) -> None:
        names = [path for path in staged.oversized if not is_within(path, before.untracked)]
        if head != base and not names:
            large = (f"--filter=blob:limit={LARGEST_FILE + 1}", "--filter-print-omitted", "--quiet")
            omitted = self._repository.git("rev-list", "--objects", *large, f"{base}..{head}")
            names = ["a file in the agent's commits"] if omitted else []
        if names:
            raise FleetError(f"{names[0]} is larger than {show_size(LARGEST_FILE)}, the limit outside Git LFS")

    def _has_swept_up(self, base: str, head: str, corrected: Mapping[str, object], before: Preparation) -> bool:
        """Whether one of the agent's own commits holds something that is kept out of ours."""
        if head == base:
            return False
        commits = self._repository.git("rev-list", f"{base}..{head}")
        listing = ("diff-tree", "--stdin", "--root", "--no-commit-id", "--name-only", "--no-renames", "-r", "-c", "-z")
        touched = split(self._repository.git(*listing, stdin=f"{commits}\n", env=NO_INDEX))
        made = set(before.untracked)
        return any(path in corrected or is_within(path, made) for path in touched)

    def _commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """Commit a tree and return the commit. If it adds nothing to a single parent, that parent is returned."""
        if len(parents) == 1 and tree == self._repository.tree_of(parents[0]):
            return parents[0]
        return self._repository.commit(tree, parents, message, self.clone.identity)

    def _unpushed(self, *known: str) -> tuple[str, ...]:
        """The tips of all that the clone has, on a branch, stashed or abandoned, beyond the remote's and `known`."""
        everything = (
            "--exclude=refs/tags/*",
            "--exclude=refs/fleet/*",
            "--exclude=refs/remotes/*",
            "--all",
            "--reflog",
        )
        return self._tips(*everything, "--not", "--remotes", self._work.base, *known)

    def _tips(self, *revisions: str) -> tuple[str, ...]:
        listed = self._repository.git("rev-list", "--parents", "--ignore-missing", *revisions)
        lines = [line.split() for line in listed.splitlines()]
        return tuple(sorted({line[0] for line in lines} - {parent for line in lines for parent in line[1:]}))

    def _hand_over(self, commit: str) -> None:
        """Put the commit in the checkout's rescue ref. It travels as a bundle, which runs none of the clone's code."""
        bundle = (self._folder / ".work.bundle").absolute()
        bundle.with_name(f"{bundle.name}.lock").unlink(missing_ok=True)
        self._repository.git("update-ref", self._ref, commit)
        self._repository.git("bundle", "create", "--quiet", str(bundle), self._ref, "--not", self._work.base)
        lfs.copy_objects(self.git_dir, self._checkout.git_dir)
        self._checkout.git(*LOCAL_TRANSPORT, *_FETCH, str(bundle), f"+{self._ref}:{self._ref}")
        bundle.unlink()

    def _unfetchable(self, commit: str, submodules: Sequence[str]) -> str | None:
        """Why a fresh clone cannot check out one of these submodules, if it cannot."""
        if not submodules:
            return None
        work, scratch = self._work, self._folder / ".submodules"
        try:
            Clone(work.repo, scratch, work.run_id, work.base, work.base_branch).create(commit)
            for path in submodules:
                try:
                    Repository(scratch).git("submodule", "update", "--init", "--checkout", "--", f":(literal){path}")
                except GitError as error:
                    return f"{path} is a submodule, and its remote does not give the commit that it points to: {error}"
        finally:
            remove_tree(scratch)
        return None
