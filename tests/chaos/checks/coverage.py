"""How much of the product a run exercised. A run in which nothing got done would keep every promise."""

from tests.chaos.workload import CAMPAIGN


def coverage(seen):
    """How often each thing happened."""
    runs, answers = seen.runs.values(), seen.claims.answers.values()
    ours = [push for push in seen.pushes if push.is_ours]
    logs = [path for node in seen.bed.nodes for path in node.state.glob("runs/*/*.log")]
    return {
        "commits pushed": len(ours),
        "pull requests opened": sum(map(len, seen.pulls.values())),
        "pull requests merged": sum(pull["state"] == "merged" for pulls in seen.pulls.values() for pull in pulls),
        "rounds pushed": sum(run["kind"] == "follow_up" and bool(run["branch"]) for run in runs),
        "sandboxed runs pushed": sum(run["sandboxed"] and bool(run["branch"]) for run in runs),
        "campaign tasks pushed": sum(push.task.endswith(f"#{CAMPAIGN}") for push in ours),
        "runs of the suite": sum(run["outcome"] == "finished" for run in runs),
        "agents beside another in their repo": len(seen.journal.runs("parallel")),
        "setups restored from the cache": sum(b"restored from the cache" in path.read_bytes() for path in logs),
        "tasks held by a budget": sum(why["code"] == "budget" for why in answers),
    }
