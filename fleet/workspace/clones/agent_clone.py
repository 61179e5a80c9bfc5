"""The clone in which an agent works: noting how it found things, and committing and handing over what it changed."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from fleet.model.errors import FleetError
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, RunKind
from fleet.model.sandbox import Access
from fleet.model.units import show_size
from fleet.process.files import read_record, remove_tree, stays_within, write_record
from fleet.sandbox.base import Runner, Sandbox
from fleet.workspace import lfs
from fleet.workspace.changes import FileChange, TreeEntry, changes_in
from fleet.workspace.clones import history, nested
from fleet.workspace.clones.clone import Clone
from fleet.workspace.clones.merging import MERGE, Merge, merge_base_branch
from fleet.workspace.clones.preparation import Preparation, Separation, sizes_of, stamps_of
from fleet.workspace.clones.replay import onto_base
from fleet.workspace.gitcall import LOCAL_TRANSPORT, SUBMODULE, GitError, joined, split
from fleet.workspace.repository import Repository
from fleet.workspace.rescue import Saved, rescue_ref
from fleet.workspace.staging import LARGEST_FILE, Index, Staged, is_within


class AgentClone:
    def __init__(self, work: Assignment, folder: RunFolder, env: Mapping[str, str], sandbox: Sandbox) -> None:
        """Address a run's clone. Its config can run code, so our git commands in it get the `env` and the sandbox."""
        self._work = work
        self._env = env
        self._sandbox = sandbox
        self._folder = folder
        self._checkout = Repository(work.repo.checkout)
        self._ref = rescue_ref(work.run_id)
        self._work_folder = folder.work
        self._notes = folder.clone_notes
        self._record = self._notes / "preparation.json"
        self._origin = work.builds_on or work.base
        self._before = Preparation(self._origin, checked_out=self._origin)
        self.path = self._work_folder / (work.repo.name.rpartition("/")[2].lstrip(".") or "repo")
        self.git_dir = self.path / ".git"
        self.clone = self._fresh_clone(self.path, sandbox.run)

    def create(self) -> Merge | None:
        """Make the clone, and note its files as git checks them out. Returns the merge that a round began with."""
        work, merge = self._work, None
        self._make_folders()
        self.clone.create(self._origin)
        if work.round and work.round.merges_base:
            merge = merge_base_branch(self._repository, work.base, self._merge_message, self.clone.identity)
        base = merge.commit if merge else self._origin
        self._before = Preparation(base, checked_out=base, merge=merge)
        # Only attributes, or names that collide on this disk, make a fresh checkout differ from its commit.
        if self.clone.ignores_case or self._repository.git("ls-files", ":(glob)**/.gitattributes"):
            index = self._open_index()
            self._stage(index, base, base)
            tree = index.write_tree()
            sizes = sizes_of(self.path, changes_in(self._repository, base, tree))
            self._before = replace(self._before, tree=tree, checked_out=tree, sizes=sizes)
        return merge

    def hand_to_agent(self, *, ran_setup: bool = True) -> str | None:
        """Remember what is here, so that it is never taken for the agent's work, and merge in any saved work.

        Returns the HEAD if that holds earlier work: the task's branch, or saved work that still merges.
        """
        start = self._work.start
        in_the_way = self._files_changed_by(start) if start else []
        self._restore(in_the_way, "--force")
        before = self._after_setup() if ran_setup and self._work.repo.setup else self._before
        write_record(self._record, replace(before, stashes=self._unpushed()))
        return (start and self._merge(start, in_the_way)) or (self._work.builds_on and self._start(before))

    def save(self, message: str) -> Saved:
        """Commit the agent's edits on top of its own commits, and put all of its work in the checkout's rescue ref."""
        self._make_folders()
        self._repair()
        repository, index, work = self._repository, self._open_index(), self._work
        before = read_record(self._record, Preparation) or Preparation(self._origin)
        start = self._start(before)
        head, upstream = repository.resolve("HEAD") or start, history.upstream_tip(repository, work)
        base = start if work.builds_on else history.pulled_base(repository, start, head, upstream)
        is_on_base = repository.contains(head, base)

        staged = self._stage(index, head, before.tree)
        self._refuse_oversized(staged, before, base, head)
        if not is_on_base and (seen := history.departure_of(repository, head, base)):
            index.put(onto_base(repository, seen, index.write_tree(), base, edits_win=bool(work.builds_on)))
        everything = index.write_tree()
        changes = changes_in(repository, base, everything)
        parts = Separation(repository, index, before, start, everything)
        parts.judge(changes)
        strays = nested.stray_pointers(repository, changes)
        corrections = parts.corrections | {path: changes[path].old for path in strays}
        index.put(corrections)
        tree = index.write_tree() if corrections else everything

        # A history that left the base, or that swept up what must stay out (a local .env, say), is not built on.
        barred = {*corrections, *before.untracked}
        builds_on_head = is_on_base and not history.touches(repository, base, head, lambda p: is_within(p, barred))
        is_new = tree not in {repository.tree_of(known) for known in {base, upstream}}
        if before.merge and before.merge.conflicts:  # Its commit holds the markers, so the resolution takes its place.
            commit = self._commit(tree, [self._origin, work.base], f"{self._merge_message}\n\n{message}")
            is_new = True
        else:
            parents = (
                [head] if builds_on_head else [base, *(self._merged_since(base, head, upstream) if is_on_base else ())]
            )
            commit = self._commit(tree, parents, message)
            # A merge is worth publishing by itself, and so is the branch that a retried task found to be finished.
            is_new = is_new or bool(work.builds_on and (work.kind is RunKind.TASK or start != self._origin))
        left_out = [changes[path] for path in parts.left_out if path in changes]
        is_rescued = self._rescue(index, None if is_new else base, commit, left_out, before, message)

        inner = self._new_work_inside(staged, before, strays)
        by_setup = [path for path in inner if path.endswith("/") and is_within(path, before.untracked)]
        unsaved = next((f"{path} is a git repository of its own" for path in inner if path not in by_setup), None)
        moved = [path for path in nested.moved_pointers(changes) if path not in corrections]
        base = (repository.ask("merge-base", commit, upstream) or work.base) if work.builds_on else base
        self._confirm(commit, base, upstream)
        return Saved(
            commit_id=commit if is_new else None,
            rescue_ref=self._ref if is_rescued else None,
            base=base,
            left_out=(*sorted(parts.left_out), *by_setup),
            separated=tuple(sorted(parts.separated)),
            unsaved=unsaved or self._unfetchable(commit, moved),
        )

    def tidy(self) -> None:
        """Remove the clone, once its work is saved. Whatever resists deletion stays."""
        self._sandbox.end_processes()
        remove_tree(self._folder.setup_work)
        remove_tree(self._work_folder)
        remove_tree(self._notes)

    @property
    def _repository(self) -> Repository:
        # The clone knows the checkout's objects by an absolute path, which is wrong once the fleet's folder has moved.
        objects = json.dumps(str((self._checkout.git_dir / "objects").absolute()), ensure_ascii=False)
        env = {**self._env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects}
        return Repository(
            self.path, env, git_dir=self.git_dir, runner=self._sandbox.run, scratch=self._folder.git_inputs
        )

    @property
    def _merge_message(self) -> str:
        return f"Merge branch '{self._work.base_branch}'"

    def _fresh_clone(self, path: Path, runner: Runner) -> Clone:
        # Without a sandbox it gets our own environment, so that Git LFS can log in to the remote.
        return Clone(
            self._work, Repository(path, self._env if self._work.repo.sandbox else None, runner=runner), self._sandbox
        )

    def _make_folders(self) -> None:
        for folder in (self._folder.git_inputs, self._folder.git_outputs):
            folder.mkdir(parents=True, exist_ok=True)

    def _confirm(self, commit: str, base: str, upstream: str) -> None:
        """Check against the checkout what git in the clone told us, since the agent can make that say anything."""
        work, checkout = self._work, self._checkout
        are_ids = all(re.fullmatch("[0-9a-f]{40,64}", name) for name in (commit, base))
        is_upstream = are_ids and (base == work.base or checkout.contains(upstream, base))
        if not is_upstream or not (work.builds_on or checkout.contains(base, work.base)):
            raise FleetError("git in the clone reports a base commit that is not on the remote's base branch")

    def _start(self, before: Preparation) -> str:
        """The commit that `setup` ran on."""
        return before.merge.commit if before.merge else self._origin

    def _merged_since(self, base: str, head: str, upstream: str) -> list[str]:
        """The commit of the base branch that the agent merged into a published branch, if it did."""
        shared = self._work.builds_on and self._repository.ask("merge-base", head, upstream)
        return [shared] if shared and not self._repository.contains(base, shared) else []

    def _open_index(self) -> Index:
        return Index(self._repository, self._folder.git_outputs / "index")

    def _after_setup(self) -> Preparation:
        repository, index, base = self._repository, self._open_index(), self._start(self._before)
        staged = self._stage(index, base, base)
        listing = ("--porcelain", "-z", "--untracked-files=normal", "--ignored=matching", "--ignore-submodules=all")
        entries = split(repository.git("status", *listing, "--no-renames"))
        made = tuple(entry[3:] for entry in entries if entry.startswith(("?? ", "!! ")))
        return replace(
            self._before,
            tree=index.write_tree(),
            untracked=made,
            stamps=stamps_of(self.path, made),
            nested_work=nested.unsaved_work(repository, staged, base),
        )

    def _files_changed_by(self, work: str) -> list[str]:
        """The base's files that saved work changes. Git would not merge it over what `setup` has done to them."""
        fork = self._repository.ask("merge-base", self._origin, work)
        changes = changes_in(self._repository, fork, work).values() if fork else ()
        return [change.path for change in changes if change.old and change.old.is_regular]

    def _restore(self, paths: Sequence[str], *options: str) -> None:
        with suppress(GitError):  # A path may be gone from the base, or hidden by a sparse checkout.
            if paths:
                self._repository.git("checkout-index", "--quiet", *options, "-z", "--stdin", stdin=joined(paths))

    def _merge(self, work: str, in_the_way: Sequence[str]) -> str | None:
        self._sandbox.end_processes()
        for path in in_the_way:  # One that predates its attribute looks edited even now, and a missing one does not.
            with suppress(OSError):
                if stays_within((self.path / path).parent, self._work_folder):
                    (self.path / path).unlink()
        try:
            self._repository.git(*MERGE, "-m", "Carry on from saved work", work, env=self.clone.identity)
        except GitError:
            self._repository.ask("merge", "--abort")
            return None
        finally:
            self._restore(in_the_way)
        return self._repository.resolve("HEAD")

    def _repair(self) -> None:
        self.clone.repair(self._repository)

    def _stage(self, index: Index, head: str, start: str) -> Staged:
        """Stage the files, and the commit of each submodule that has been moved since `start`."""
        repository, staged = self._repository, index.stage_everything(head)
        for path in staged.submodules:
            if (at := nested.head_of(repository, path)) and at != nested.pointer_in(repository, start, path):
                index.put({path: TreeEntry(SUBMODULE, at)})
        return staged

    def _refuse_oversized(self, staged: Staged, before: Preparation, base: str, head: str) -> None:
        names = [path for path in staged.oversized if not is_within(path, before.untracked)]
        if head != base and not names:
            large = (f"--filter=blob:limit={LARGEST_FILE + 1}", "--filter-print-omitted", "--quiet")
            omitted = self._repository.git("rev-list", "--objects", *large, f"{base}..{head}")
            names = ["a file in the agent's commits"] if omitted else []
        if names:
            raise FleetError(f"{names[0]} is larger than {show_size(LARGEST_FILE)}, the limit outside Git LFS")

    def _commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """Commit a tree and return the commit. If it adds nothing to a single parent, that parent is returned."""
        if len(parents) == 1 and self._repository.tree_of(tree) == self._repository.tree_of(parents[0]):
            return parents[0]
        return self._repository.commit(tree, parents, message, self.clone.identity)

    def _rescue(
        self,
        index: Index,
        base: str | None,
        commit: str,
        left_out: Sequence[FileChange],
        before: Preparation,
        message: str,
    ) -> bool:
        """Make the rescue ref show the commit's files and reach all other work. Returns False if there is none."""
        aside = list(self._unpushed(commit, *before.stashes))
        if left_out:
            index.put({change.path: change.new for change in left_out})
            aside.append(self._commit(index.write_tree(), [commit], "What was left out of the commit\n"))
        tip = self._commit(f"{commit}^{{tree}}", [commit, *aside], message) if aside else commit
        if tip == self._work.builds_on != base:
            self._checkout.git("update-ref", self._ref, tip)
        elif tip != base:
            self._hand_over(tip)
        return tip != base

    def _unpushed(self, *known: str) -> tuple[str, ...]:
        """The tips of all that the clone has, on a branch, stashed or abandoned, beyond the remote's and `known`."""
        theirs = ("--exclude=refs/tags/*", "--exclude=refs/fleet/*", "--exclude=refs/remotes/*")
        return history.tips(self._repository, *theirs, "--all", "--reflog", "--not", "--remotes", self._origin, *known)

    def _hand_over(self, commit: str) -> None:
        """Put the commit in the checkout's rescue ref. It travels as a bundle, which runs none of the clone's code."""
        bundle = (self._notes / "work.bundle").absolute()
        self._repository.git("update-ref", self._ref, commit)
        self._repository.git(
            "bundle", "create", "--quiet", "-", self._ref, "--not", self._origin, self._work.base, to=bundle
        )
        self._sandbox.end_processes()
        with bundle.open("rb") as file:  # Git would take another text for a pointer to a repository, and open that.
            if file.read(16) not in (b"# v2 git bundle\n", b"# v3 git bundle\n"):
                raise FleetError("git in the clone did not write a bundle")
        lfs.copy_objects(self.git_dir, self._checkout.git_dir, within=self._work_folder)
        self._checkout.fetch(str(bundle), f"+{self._ref}:{self._ref}", *LOCAL_TRANSPORT)
        bundle.unlink()

    def _new_work_inside(self, staged: Staged, before: Preparation, strays: set[str]) -> list[str]:
        """The repositories in the run's folder in which the agent has left work."""
        found = nested.unsaved_work(self._repository, staged, before.tree, strays)
        return [
            path for path, work in found.items() if work != before.nested_work.get(path) and path not in before.nested
        ]

    def _unfetchable(self, commit: str, submodules: Sequence[str]) -> str | None:
        """Why a fresh clone cannot check out one of these submodules, if it cannot."""
        if not submodules:
            return None
        scratch = self._notes / "submodules" / self.path.name
        clone = self._fresh_clone(scratch, partial(self._sandbox.run, access=Access(write=(scratch.parent,))))
        try:
            clone.create(commit)
            for path in submodules:
                try:
                    clone.repository.git("submodule", "update", "--init", "--checkout", "--", f":(literal){path}")
                except GitError as error:
                    return f"{path} is a submodule, and its remote does not give the commit that it points to: {error}"
        finally:
            remove_tree(scratch.parent)
        return None
