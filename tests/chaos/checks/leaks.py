"""No leaks: secrets stay where they were put, task text stays text, and a sandbox hides the node's home."""

from tests.chaos.checks.observation import Finding
from tests.chaos.testbed import MODEL_KEY, UNLISTED_SECRET
from tests.chaos.workload import ESCAPE_CODE


def no_leaks(seen):
    bed, unconfined = seen.bed, seen.journal.runs("unconfined")
    secrets = [MODEL_KEY, UNLISTED_SECRET, *bed.forge_tokens]
    for entry in seen.journal.entries("started"):
        if (path := bed.shared / "environments" / entry.run).exists():
            withheld = [UNLISTED_SECRET] if entry.detail == "suite" else [UNLISTED_SECRET, *bed.forge_tokens]
            yield Finding("agents' environments without our secrets", entry.run, not _holds(path, withheld))
        if bed.remote_of(entry.task).settings.get("sandbox"):
            is_confined = entry.run not in unconfined
            yield Finding("sandboxed agents that could not see their node's home", entry.run, is_confined)

    for node in bed.nodes:
        for path in (node.output, *node.state.rglob("*")):
            if path.is_file():
                yield Finding("files without a secret", path, not _holds(path, secrets))
        for command in (("status",), ("task", "list"), ("runs",), ("report",)):
            yield Finding("reports without a task's escape code", command, ESCAPE_CODE not in node.attempt(*command))
        for path in node.logs():
            yield Finding("logs without a task's escape code", path, not _holds(path, [ESCAPE_CODE]))

    posts = [(name, text) for name, texts in seen.comments.items() for text in texts]
    posts += [(name, pull["body"]) for name, pulls in seen.pulls.items() for pull in pulls]
    for name, text in posts:
        is_clean = not any(secret in text for secret in secrets)
        yield Finding("comments and pull requests without a secret", name, is_clean)
    yield Finding("commands in task text that never ran", "injected", not (bed.shared / "injected").exists())


def _holds(path, texts):
    content = path.read_bytes()
    return any(text.encode() in content for text in texts)
