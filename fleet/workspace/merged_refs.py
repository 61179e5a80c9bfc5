"""Deleting the refs of work that has been merged. Each clone of a checkout, and each fetch into it, reads them all."""

from collections.abc import Callable, Collection, Iterable

from fleet.model.frozen import frozen
from fleet.workspace.repository import Repository
from fleet.workspace.rescue import published_ref, rescue_ref, signed_ref


@frozen
class _Ref:
    name: str
    commit: str
    parents: int

    @property
    def run_id(self) -> str:
        return self.name.rpartition("/")[2]


def prune_merged_refs(checkout: Repository, merged_heads: Collection[str], may_go: Callable[[str], bool]) -> list[str]:
    """Delete each run's refs if `may_go` allows it and one of the `merged_heads` holds all of their commits.

    A ref that also keeps a stash or an abandoned commit is in no such history, and so it stays. Returns the runs whose
    rescue refs were deleted, because a later run carried on from them.
    """
    refs = {ref.name: ref for ref in _list_refs(checkout) if may_go(ref.run_id)}
    merged = _held_by(checkout, merged_heads, refs.values())
    # Signing made every commit again, so neither the originals nor the work that they build on is in that history.
    originals = (refs.get(published_ref(ref.run_id)) for ref in merged if ref.name == signed_ref(ref.run_id))
    if unsigned := [ref.commit for ref in originals if ref and not _may_keep_more(checkout, ref)]:
        merged = _held_by(checkout, [*merged_heads, *unsigned], refs.values())
    if merged:
        checkout.git("update-ref", "--stdin", stdin="".join(f"delete {ref.name} {ref.commit}\n" for ref in merged))
    return [ref.run_id for ref in merged if ref.name == rescue_ref(ref.run_id)]


def _list_refs(checkout: Repository) -> list[_Ref]:
    folders = (name("") for name in (published_ref, signed_ref, rescue_ref))
    lines = checkout.git("for-each-ref", "--format=%(refname) %(objectname) %(parent)", *folders).splitlines()
    return [_Ref(name, commit, len(parents)) for name, commit, *parents in map(str.split, lines)]


def _held_by(checkout: Repository, heads: Iterable[str], refs: Collection[_Ref]) -> list[_Ref]:
    """The refs whose commits are in the history of one of the heads. A head that was never fetched holds none."""
    if not refs:
        return []
    revisions = "".join([*(f"{ref.commit}\n" for ref in refs), *(f"^{head}\n" for head in heads)])
    outside = set(checkout.git("rev-list", "--ignore-missing", "--stdin", stdin=revisions).split())
    return [ref for ref in refs if ref.commit not in outside]


def _may_keep_more(checkout: Repository, ref: _Ref) -> bool:
    """Whether the ref looks like one that keeps other work beside the run's commit: as further parents, unmerged."""
    return ref.parents > 1 and checkout.tree_of(ref.commit) == checkout.tree_of(f"{ref.commit}^")
