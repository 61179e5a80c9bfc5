"""No lost work: all that an agent wrote can be found after a clean-up, and nothing of a person's is overwritten."""

from tests.chaos.checks.observation import Finding
from tests.chaos.testbed import PERSONS_NOTE


def no_lost_work(seen):
    bed, in_refs, in_files = seen.bed, set(), set()
    for node in bed.nodes:
        for remote in bed.remotes:
            checkout = bed.checkout(node, remote)
            patches = bed.git_output(checkout, "log", "--glob=refs/fleet", "--patch", "-m", "--format=")
            yield Finding("checkouts whose saved work can be read", checkout, patches is not None)
            in_refs |= {line[1:] for line in (patches or "").splitlines()}
        for name in ("work-*-*-*", "notes-?", "new-*-*-*"):
            in_files.update(line for path in node.folder.rglob(name) for line in path.read_text().splitlines())

    for entry in seen.journal.entries("wrote"):
        piece = f"{entry.detail}:{entry.run}"
        where = "a folder that was kept" if piece in in_files and piece not in in_refs else "a ref"
        is_found = piece in in_refs or piece in in_files
        yield Finding(f"pieces of agents' work in {where}", f"{entry.task} {piece}", is_found)

    for push in seen.pushes:
        if push.before:
            only_adds = push.remote.git("merge-base", push.before, push.commit) == push.before
            yield Finding("pushes that only added to their branch", f"{push.task} {push.commit}", only_adds)
    for path in bed.persons_files:
        yield Finding("people's files untouched", path, path.exists() and path.read_text() == PERSONS_NOTE)
