"""Making the assignment for a run: what every kind gets, and what each kind adds."""

from collections.abc import Sequence
from dataclasses import replace

from fleet.harness.adapter import adapter_for
from fleet.model.agent_report import AgentReport, ReportStatus
from fleet.model.config import Config
from fleet.model.folders import RunFolder, StateFolder
from fleet.model.runs import CHARGED, ESCALATING, PUBLISHED, Amount, Assignment, Outcome, Run, RunKind, Step, new_run_id
from fleet.model.sync import Synced
from fleet.model.tasks import Task
from fleet.model.text import printable
from fleet.model.units import MINUTE
from fleet.observe.snapshot import repo_fingerprint
from fleet.policy import follow_up
from fleet.policy.decisions import Start
from fleet.policy.snapshot import Snapshot
from fleet.process.files import tail
from fleet.reporting.formats.change_wording import evidence_in_words
from fleet.routing.effort import own_thinking, with_profile
from fleet.store.store import Store
from fleet.worker.run_files import read_assignment

ROUTER_TIMEOUT = 10 * MINUTE
_LOG_SHOWN = 4000
_TESTS_SHOWN = 20
_QUESTIONS_SHOWN = 5
_EVENTS_READ = 100_000


def make_assignment(
    store: Store,
    state: StateFolder,
    snapshot: Snapshot,
    action: Start,
    synced: Synced,
    builds_on: str | None,
    now: float,
) -> Assignment:
    assert synced.base
    config, queue = snapshot.config, snapshot.queues.get(action.repo)
    work = Assignment(
        run_id=new_run_id(now),
        repo=config.repos[action.repo],
        profile=action.profile,
        task=action.task,
        base=synced.base,
        base_branch=synced.branch,
        kind=action.kind,
        builds_on=builds_on,
        shares_repo=config.repos[action.repo].is_parallel and bool(snapshot.runs_in(action.repo)),
        queue=queue.signature if queue else None,
        settings=repo_fingerprint(config, action.repo),
        fallback_from=action.fallback_from,
        grant=snapshot.ledger(now).grant(action.profile, action.task),
        reserve=config.account(action.profile.account).reserve,
        max_setup_cache=config.max_setup_cache,
        campaign=store.campaigns.get(action.task.campaign) if action.task and action.task.campaign else None,
    )
    match action.kind:
        case RunKind.FOLLOW_UP:
            return _with_round(_with_route(work, config), store, state, config)
        case RunKind.TASK if not work.has_agent:
            return _with_handed_in_work(work, store)
        case RunKind.TASK:
            return _with_earlier_runs(_with_route(work, config), store, state, snapshot)
        case RunKind.ROUTER:
            return replace(
                work, repo=replace(work.repo, run_timeout=min(work.repo.run_timeout or ROUTER_TIMEOUT, ROUTER_TIMEOUT))
            )
        case RunKind.REVIEW:
            assert work.task
            reviewed = _awaiting_opinion(store, work.task)
            base = reviewed.base_commit or work.base
            return replace(work, base=base, start=reviewed.commit_id, under_review=_describe_change(reviewed))
        case RunKind.SUITE:
            thinking = own_thinking(work.profile) or (queue and queue.thinking) or work.profile.thinking
            return replace(work, worker_id=config.worker_id(work.repo), thinking=thinking)


def _with_route(work: Assignment, config: Config) -> Assignment:
    assert work.task
    assert work.task.route
    route = with_profile(work.task.route, work.profile)
    command = config.routing.commands.get(route.workflow)
    return replace(work, task=replace(work.task, route=route), thinking=route.thinking, slash_command=command)


def _with_earlier_runs(work: Assignment, store: Store, state: StateFolder, snapshot: Snapshot) -> Assignment:
    """Add what earlier runs have left: work to carry on from, the log of a failure, and word of a failing base."""
    task = work.task
    assert task
    if opinion := task.hints.pending_opinion:
        first = _awaiting_opinion(store, task)
        return replace(work, start=first.commit_id, objections=opinion.objections or (), earlier_report=first.report)
    history = store.runs.of_task(task)
    runs = _runs_since_reset(task, history)
    work = replace(work, questions=_questions(history))
    splits = [run.report for run in history if run.outcome is Outcome.SPLIT]
    work = replace(work, earlier_split=splits[-1] if splits else None)
    failed = next((run for run in runs if run.outcome in ESCALATING), None)
    witnesses = [task] if task.may_fix_base else snapshot.tasks_of(task.repo)
    return replace(
        work,
        start=_saved_work([run for run in runs if _can_carry_on(work, run, state, snapshot.config)]),
        last_failure=_describe_failure(failed, state.run(failed.id)) if failed else None,
        checks_base_first=any(other.hints.met_red_base for other in witnesses),
    )


def _questions(history: Sequence[Run]) -> tuple[str, ...]:
    asked = [run.report.summary for run in history if run.outcome is Outcome.ASKED and run.report]
    return tuple(filter(None, asked))[-_QUESTIONS_SHOWN:]


def _with_handed_in_work(work: Assignment, store: Store) -> Assignment:
    """Add the commit to check. If an agent finished that very commit, its account of the change still stands."""
    assert work.task
    assert work.task.hints.handed_in
    commit = work.task.hints.handed_in.commit
    reports = (run.report for run in reversed(store.runs.of_task(work.task)) if run.commit_id == commit)
    report = next((report for report in reports if report and report.status is ReportStatus.DONE), None)
    return replace(work, start=commit, earlier_report=report, grant=Amount(0.0, 0))


def _with_round(work: Assignment, store: Store, state: StateFolder, config: Config) -> Assignment:
    """Add the round's signals, the account of the change so far, and what a run that was cut short has saved."""
    assert work.task
    round_, history = follow_up.next_round(work.task, work.repo), store.runs.of_task(work.task)
    assert round_
    last = history[-1] if history and _can_carry_on(work, history[-1], state, config) else None
    pushed = next((run for run in reversed(history) if run.branch), None)
    is_unfinished = last and last.kind is RunKind.FOLLOW_UP and (work.task.round or last.outcome is Outcome.ASKED)
    return replace(
        work,
        round=round_,
        questions=_questions(history),
        start=last.commit_id if last and is_unfinished and not round_.merges_base else None,
        earlier_report=pushed.report if pushed else None,
        earlier_results=pushed.evidence.results if pushed and pushed.evidence else None,
        extends_document=pushed is not None and pushed.is_document(work.repo),
        slash_command=None,
    )


def _can_carry_on(work: Assignment, run: Run, state: StateFolder, config: Config) -> bool:
    """Whether the run's work is here, and brings back neither a commit that the branch has lost nor half a merge."""
    if not config.owns(run):
        return False
    if (earlier := read_assignment(state.run(run.id))) is None:
        return work.task is not None and work.task.change is None
    return earlier.builds_on == work.builds_on and not (earlier.round and earlier.round.merges_base)


def _awaiting_opinion(store: Store, task: Task) -> Run:
    assert task.hints.pending_opinion
    run = store.runs.get(task.hints.pending_opinion.run_id)
    assert run
    return run


def _describe_change(run: Run) -> str:
    report = run.report or AgentReport()
    said = {"title": report.title, "summary": report.summary, "declared changes of behaviour": report.behaviour_changes}
    lines = [f"{run.outcome}: {run.detail}", *evidence_in_words(run)] if run.evidence else evidence_in_words(run)
    return "\n".join([*(f"The agent's {name}: {text}" for name, text in said.items() if text), *lines])


def _runs_since_reset(task: Task, history: Sequence[Run]) -> list[Run]:
    """The task's runs since it was last published or retried, the latest first."""
    runs, charged = [], 0
    for run in reversed(history):
        charged += run.outcome in CHARGED
        if run.outcome in PUBLISHED or charged > task.attempts:
            break
        runs.append(run)
    return runs


def _saved_work(runs: Sequence[Run]) -> str | None:
    """The latest work that is worth carrying on from. What a crash or giving up left behind may be anything."""
    unfit = (CHARGED - ESCALATING) | {Outcome.GAVE_UP}
    return next((run.commit_id for run in runs if run.commit_id and run.outcome not in unfit), None)


def _describe_failure(run: Run, folder: RunFolder) -> str:
    """What went wrong, in which tests, and the end of the log of the step in which it did."""
    results = run.evidence.results if run.evidence else None
    failed = results.now_fail[:_TESTS_SHOWN] if results else ()
    tests = "".join(f"\n- {name}: {results.messages.get(name, 'failed')}" for name in failed if results)
    is_verifys = run.outcome in (Outcome.VERIFY_FAILED, Outcome.TIMED_OUT) and folder.log(Step.VERIFY).exists()
    log = tail(folder.log(Step.VERIFY), _LOG_SHOWN) if is_verifys else _agents_log(folder)
    return printable(f"{run.outcome}: {run.detail}{tests}\n\n{log}").strip()


def _agents_log(folder: RunFolder) -> str:
    work, text = read_assignment(folder), tail(folder.log(Step.AGENT), _EVENTS_READ)
    if work and not work.profile.command:
        transcript = adapter_for(work.profile.harness).transcript
        text = "\n".join(shown for line in text.encode().splitlines() for shown in transcript(line))
    return text[-_LOG_SHOWN:]
