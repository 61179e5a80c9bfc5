"""A run, its evidence and its route, as JSON."""

from dataclasses import asdict

from fleet.model.evidence import Evidence
from fleet.model.routes import Route
from fleet.model.routing import FIELDS
from fleet.model.runs import Run
from fleet.model.units import show_time


def run_json(run: Run) -> dict[str, object]:
    return {
        "id": run.id,
        "repo": run.repo,
        "task": run.task,
        "kind": run.kind,
        "node": run.node,
        "profile": run.profile,
        "pid": run.pid,
        "started_at": show_time(run.started_at),
        "ended_at": show_time(run.ended_at),
        "outcome": run.outcome,
        "detail": run.detail,
        "exit_code": run.exit_code,
        "branch": run.branch,
        "pull_request": run.pull_url,
        "base_commit": run.base_commit,
        "start_commit": run.start_commit,
        "commit": run.commit_id,
        "rescue_ref": run.rescue_ref,
        "fallback_from": run.fallback_from,
        "cost_usd": run.usage.cost_usd,
        "input_tokens": run.usage.input_tokens,
        "output_tokens": run.usage.output_tokens,
        "quota": run.usage.quota,
        "evidence": run.evidence and evidence_json(run.evidence),
        **changes_json(run),
        "report": run.report and asdict(run.report),
        "sandboxed": run.sandboxed,
        "blocked_hosts": list(run.blocked_hosts),
        "merged": run.is_merged,
        "route": run.route and route_json(run.route),
    }


def changes_json(run: Run | None) -> dict[str, object]:
    files = run.changes if run else ()
    return {
        "changes": [{"path": file.path, "added": file.added, "removed": file.removed} for file in files],
        "files_changed": run.files_changed if run else 0,
        "leftovers": [file.path for file in files if file.is_leftover],
    }


def evidence_json(evidence: Evidence) -> dict[str, object]:
    return asdict(evidence) | {"fails_before": evidence.fails_before}


def route_json(route: Route) -> dict[str, object]:
    question = route.question
    return {
        **{name: getattr(route, name) for name in (*FIELDS, "confidence", "reasons", "sources")},
        **{name: getattr(route, name) for name in ("candidates", "role_score", "steps")},
        "question": question and {"about": question.about, "text": question.text, "choices": question.choices},
    }
