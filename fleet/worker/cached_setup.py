"""Restoring what `setup` made, and filling the cache for that from the base commit."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fleet.model.errors import explain
from fleet.model.folders import RunFolder
from fleet.model.runs import Assignment, Step
from fleet.model.sandbox import Access
from fleet.model.text import count, first_few, one_line
from fleet.process.files import remove_tree
from fleet.worker.commands import Commands, End, Exit
from fleet.workspace.clones.clone import Clone
from fleet.workspace.setup_cache import storage
from fleet.workspace.setup_cache.capture import Capture, NotCacheableError
from fleet.workspace.setup_cache.entry import DamagedError, EntryReader, Summary
from fleet.workspace.setup_cache.key import cache_key, digest, matching, possible_sources, read_tree, unmatched_globs
from fleet.workspace.setup_cache.reads import ReadTracker, records_reads
from fleet.workspace.setup_cache.restore import restore

_CHECKPOINT_INTERVAL = 0.25
_MOST_NAMED = 5


class _EndedError(Exception):
    """The step is over, because `setup` failed or the run must end."""

    def __init__(self, ended: Exit) -> None:
        self.ended = ended


class CachedSetup:
    """Sets one clone up from the cache. If anything goes wrong with the cache, `setup` is left to run as usual."""

    def __init__(
        self,
        assignment: Assignment,
        folder: RunFolder,
        commands: Commands,
        step: Step,
        clone: Clone,
        *,
        is_trusted: bool,
        recreate: Callable[[], None],
    ) -> None:
        assert assignment.repo.setup
        self._repo = assignment.repo
        self._command = assignment.repo.setup
        self._size_limit = assignment.max_setup_cache
        self._folder = folder
        self._commands = commands
        self._step = step
        self._clone = clone
        self._is_trusted = is_trusted
        self._recreate = recreate
        self._tree = read_tree(clone.repository)
        self._is_fresh = True
        self._next_checkpoint = 0.0
        self._why = "nothing is saved for these inputs"

    def attempt(self) -> Exit | None:
        """Return how the step ended, or None if `setup` must run. The clone is then fresh, and the log says why."""
        try:
            if self._restore_or_fill():
                return Exit(End.EXITED, 0)
        except _EndedError as error:
            return error.ended
        except NotCacheableError as error:
            self._why = f"its result cannot be saved, because {error}"
        except OSError as error:
            self._why = f"the cache cannot be used: {explain(error).rstrip('.')}"
        self._refresh()
        self._note(f"setup runs: {self._why}.")
        return None

    def _restore_or_fill(self) -> bool:
        repo, tree = self._repo, self._tree
        if not matching(tree, repo.setup_inputs):
            self._why = "setup_inputs matches no tracked file, so nothing is reused"
            return False
        sees_reads = records_reads(self._folder.work)
        if not sees_reads and possible_sources(repo, tree):
            self._note("This disk does not record reads, so every tracked file counts as an input of setup.")
        key = cache_key(repo, self._commands.env_of(self._step), self._clone.path, tree, sees_reads=sees_reads)
        files = storage.KeyFiles(self._folder.state.setup_cache(repo.name), key)
        seen = files.entries()
        if self._restore_any(seen):
            return True
        if isinstance(lock := self._commands.wait_for(files.lock), Exit):
            raise _EndedError(lock)
        with lock:
            if self._is_trusted and not any(map(self._fits, files.entries())):
                self._fill(files)
        return self._restore_any([path for path in files.entries() if self._is_trusted or path not in seen])

    def _fits(self, path: Path) -> bool:
        with suppress(OSError, DamagedError), path.open("rb") as file:
            return not storage.why_unfit(EntryReader(file).summary, self._tree, self._size_limit)
        return False

    def _restore_any(self, paths: list[Path]) -> bool:
        for path in paths:
            try:
                with path.open("rb") as file:
                    if self._restore(EntryReader(file), path):
                        return True
            except DamagedError:
                self._why = "the saved result is damaged"
                storage.delete([path])
            except OSError as error:
                self._why = f"the saved result cannot be restored here: {explain(error).rstrip('.')}"
                storage.delete([path] if self._is_trusted else [])
        return False

    def _restore(self, entry: EntryReader, path: Path) -> bool:
        summary, began = entry.summary, time.monotonic()
        if why := storage.why_unfit(summary, self._tree, self._size_limit):
            self._why = why
            return False
        with suppress(OSError):
            os.utime(path)
        if summary.refusal:
            raise NotCacheableError(summary.refusal)
        # Build tools compare times, so no source may look older than what was built from another commit.
        self._is_fresh &= (self._clone.repository.git_dir / "config").stat().st_mtime > summary.created
        self._refresh()
        self._is_fresh = False
        restore(entry, self._folder, self._commands.sandbox.prepare(self._command), self._checkpoint)
        self._note(f"setup was restored from the cache in {time.monotonic() - began:.1f}s.")
        return True

    def _fill(self, files: storage.KeyFiles) -> None:
        """Run `setup` and save its result. This clone then restores that too, so that all are alike."""
        self._refresh()
        if unmatched := unmatched_globs(self._tree, self._repo.setup_inputs):
            self._note(f"No tracked file matches {', '.join(unmatched)} in setup_inputs.")
        index = self._index_version()
        private = self._commands.sandbox.prepare(self._command)
        reads = ReadTracker(self._clone.path, possible_sources(self._repo, self._tree))
        capture = Capture(self._folder, self._clone.path, self._tree, private, self._checkpoint)
        reads.track_folders()
        self._note(f"setup runs, and its result will be saved: {self._why}.")
        self._is_fresh = False
        with self._moved_aside() as work:
            access = Access(write=(work,), is_trusted=True)
            ended = self._commands.run(self._step, self._command, work / self._clone.path.name, access=access)
        if not ended.succeeded:
            raise _EndedError(ended)
        try:
            if self._index_version() != index:
                raise NotCacheableError("it changed git's index")
            self._note_reads(reads.files_read())
            files.add(lambda writer: capture.write(writer, self._size_limit, reads), self._checkpoint)
        except NotCacheableError as error:
            refusal = Summary(time.time(), "", refusal=str(error), size_limit=self._size_limit)
            files.add(lambda _: refusal, self._checkpoint)
            raise
        finally:
            spare = storage.spare_files(self._folder.state.setup_caches, self._size_limit)
            storage.delete(path for path in spare if path.suffix != ".lock")  # Another run may be about to take one.

    def _note_reads(self, paths: list[str]) -> None:
        if paths:
            examples = one_line(first_few(paths, _MOST_NAMED))
            self._note(f"The result also depends on {count(len(paths), 'file')} outside setup_inputs ({examples}).")

    @contextmanager
    def _moved_aside(self) -> Iterator[Path]:
        """Move the clone to a path that exists only during the block.

        A path that `setup` stores compressed or hashed cannot be rewritten. It must lead nowhere, and never into this
        run's clone, where another run's check would find this run's source.
        """
        work, aside = self._folder.work, self._folder.setup_work
        work.rename(aside)
        try:
            work.mkdir()  # By this, clean-up finds both if the worker is killed.
            yield aside
        finally:
            remove_tree(work)
            aside.rename(work)

    def _index_version(self) -> str:
        listing = self._clone.repository.ask("ls-files", "--stage", "-v", "-z")
        self._commands.sandbox.end_processes()
        return digest(listing)

    def _refresh(self) -> None:
        if not self._is_fresh:
            self._recreate()
            self._is_fresh = True

    def _checkpoint(self) -> None:
        if time.monotonic() >= self._next_checkpoint:
            self._next_checkpoint = time.monotonic() + _CHECKPOINT_INTERVAL
            if ended := self._commands.interrupted():
                raise _EndedError(ended)

    def _note(self, text: str) -> None:
        self._commands.note(self._step, text.encode(errors="replace").decode())
