"""A report, and a reason to wait, as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from fleet.model.units import show_time
from fleet.policy.decisions import Waiting
from fleet.policy.holds import describe
from fleet.reporting.costs import Cost
from fleet.reporting.coverage import Coverage
from fleet.reporting.formats.pull_state import pull_state_json
from fleet.reporting.formats.run_json import changes_json, evidence_json, run_json
from fleet.reporting.formats.status_json import nodes_json
from fleet.reporting.report import CampaignReport, Report
from fleet.reporting.status import Status
from fleet.reporting.task_report import Group, TaskReport, with_details
from fleet.store.store import Store


def report_json(report: Report, store: Store, status: Status) -> dict[str, object]:
    """The report as JSON. Its tasks and campaigns are iterators that read the store, so they never all take memory."""

    def tasks_json(rows: Sequence[TaskReport]) -> Iterator[dict[str, object]]:
        return (_task_json(row, report.until) for row in with_details(store, status, rows))

    merged, merged_usd = report.totals[Group.MERGED], report.merged_cost.usd
    return {
        "since": show_time(report.since),
        "until": show_time(report.until),
        "totals": {"tasks": len(report.tasks)} | {group.value: total for group, total in report.totals.items()},
        "concerns": [{"headline": c.headline, "detail": c.detail, "command": c.command} for c in report.concerns],
        "tasks": tasks_json(report.tasks),
        "campaigns": (campaign_json(each) | {"tasks": list(tasks_json(each.tasks))} for each in report.campaigns),
        "autospec_run": [
            {
                "repo": suite.repo,
                "ready": suite.ready,
                "why": why_json(suite.why),
                "runs": [run_json(run) for run in suite.runs],
                "cost": cost_json(suite.cost),
            }
            for suite in report.suites
        ],
        "outcomes": Counter(run.outcome or "live" for run in report.runs),
        "spending": {
            "total": cost_json(report.cost),
            "accounts": [
                {
                    "account": account.account,
                    **cost_json(account.cost),
                    "daily_usd": account.limits.daily_usd,
                    "daily_tokens": account.limits.daily_tokens,
                    "counted_usd": account.counted_usd if account.limits.daily_usd is not None else None,
                    "counted_tokens": account.counted_tokens if account.limits.daily_tokens is not None else None,
                    "week_used": account.week_used,
                }
                for account in report.accounts
            ],
            "merged": {**cost_json(report.merged_cost), "usd_each": merged_usd and merged_usd / merged},
        },
        "coverage": _coverage_json(report.coverage),
        "nodes": nodes_json(report.nodes),
    }


def campaign_json(report: CampaignReport) -> dict[str, object]:
    """A campaign without its tasks."""
    campaign = report.campaign
    return {
        **{name: getattr(campaign, name) for name in ("name", "title", "profile", "canary", "schedule")},
        "created_at": show_time(campaign.created_at),
        "resumed_at": show_time(campaign.resumed_at),
        "state": report.state,
        "repos": len(report.tasks),
        "states": Counter(row.state for row in report.tasks),
        "cost": cost_json(report.cost),
    }


def why_json(why: Waiting) -> dict[str, object]:
    names = ("code", "reason", "until", "clears_when", "command", "needs_you")
    return {name: getattr(why, name) for name in names} | {"until": show_time(why.until)}


def _task_json(row: TaskReport, now: float) -> dict[str, object]:
    task, run, opinion = row.task, row.run, row.task.hints.second_opinion
    return {
        "task": task.name,
        "title": task.title,
        "state": row.state,
        "attempts": task.attempts,
        "reason": describe(row.why, now),
        "group": row.group,
        "why": why_json(row.why),
        "run": run and run.id,
        "outcome": run and run.outcome,
        "grade": row.grade,
        "branch": run and run.branch,
        "pull_request": task.pull_url,
        "pull_request_state": pull_state_json(task),
        "evidence": evidence_json(run.evidence) if run and run.evidence else None,
        "report": asdict(run.report) if run and run.report else None,
        **changes_json(run),
        "second_opinion": opinion and {"profile": opinion.profile, "objections": opinion.objections},
        "cost": cost_json(row.cost),
    }


def cost_json(cost: Cost) -> dict[str, object]:
    return asdict(cost) | {"usd": cost.usd}


def _coverage_json(coverage: Coverage) -> dict[str, object]:
    def span(began_at: float, ended_at: float | None) -> dict[str, object]:
        return {"from": show_time(began_at), "to": show_time(ended_at)}

    return {
        "nodes": [
            {
                "node_id": node.node,
                "first_tick_at": show_time(node.first_tick_at),
                "last_tick_at": show_time(node.last_tick_at),
                "gaps": [span(gap.began_at, gap.ended_at) | {"seconds": round(gap.seconds)} for gap in node.gaps],
            }
            for node in coverage.nodes
        ],
        "unread": [
            {"repo": outage.repo, "node_id": outage.node, "reason": outage.reason}
            | span(outage.began_at, outage.ended_at)
            for outage in coverage.unread
        ],
    }
