"""The agent step, which every worker shares: start the harness, follow it, and judge how it ended."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fleet.harness.adapter import AgentRequest, HarnessReport, Invocation, MissingCommandError, adapter_for
from fleet.harness.discovery import SUITE_SKILL, find_command, find_suite_skill
from fleet.harness.environment import proxy_exemption
from fleet.harness.versions import show_version, usage_error
from fleet.model.errors import explain
from fleet.model.folders import RunFolder
from fleet.model.runs import PROVIDER_FAULTS, Assignment, MissingResource, Outcome, Result, RunKind, Step, Usage
from fleet.model.text import one_line, printable
from fleet.process.files import last_line, remove_tree, tail, write_atomically
from fleet.worker.agent_access import AgentAccess
from fleet.worker.agent_report import read_report
from fleet.worker.commands import SHELL_CANNOT_RUN, Commands, End, Exit
from fleet.worker.meter import UsageMeter
from fleet.worker.preflight.checks import AgentChecks
from fleet.worker.preflight.served_model import fitted

_EARLY_EXIT_SECONDS = 15.0
_SHORTEST_LINGER = 2.0
_LONGEST_HELP = 20_000


class Agent:
    def __init__(self, assignment: Assignment, folder: RunFolder, commands: Commands) -> None:
        self._profile = replace(assignment.profile, thinking=assignment.thinking or assignment.profile.thinking)
        self._repo = assignment.repo
        self._is_in_bubblewrap = bool(self._repo.sandbox and not self._repo.sandbox.command)
        self._is_suite = assignment.kind is RunKind.SUITE
        self._is_router = assignment.kind is RunKind.ROUTER
        self._is_round = assignment.round is not None
        self._slash_command = assignment.slash_command
        self._folder = folder
        self._commands = commands
        self._adapter = None if self._profile.command else adapter_for(self._profile.harness)
        self._reader = self._adapter.reader() if self._adapter else None
        self._access = AgentAccess(assignment, self._adapter, commands.env)
        self._checks = AgentChecks(assignment, commands)
        self._ended = Exit(End.NOT_STARTED)
        self._took = 0.0
        self._report = HarnessReport()
        self._grant = assignment.grant
        self._meter = UsageMeter(assignment, self._reader)

    @property
    def crosses_reserve(self) -> bool:
        return self._meter.crosses_reserve

    def obstacle(self) -> Result | None:
        """The result of a run that cannot work, found before a clone and `setup` are spent on it, or None."""
        if self._is_round:  # It may need no agent, so its prompt's length can wait.
            return self._checks.obstacle()
        return self._checks.obstacle() or self._checks.check_length(self._folder.prompt)

    def run(
        self,
        cwd: Path,
        writable: tuple[Path, ...],
        *,
        postscript: str = "",
        is_dismissed: Callable[[], bool] = lambda: False,
    ) -> Result:
        """Run the agent and return how it ended. `finished` means only a normal end, and says nothing of its work."""
        report = self._folder.agent_report
        try:
            report.parent.mkdir(parents=True, exist_ok=True)
            attached = [self._folder.attachments] if self._folder.attachments.is_dir() else []
            folders = tuple(path.absolute() for path in (*writable, report.parent, *attached))
            invocation = self._invocation(cwd.absolute(), folders, postscript)
            env, access = self._access.prepare(invocation.needs, read=tuple(attached), write=(report.parent,))
            if self._adapter and not self._is_in_bubblewrap:
                env |= proxy_exemption(self._profile.base_url, self._commands.env)
            write_atomically(self._folder.stdin, invocation.stdin, durable=False)
        except MissingCommandError as error:
            detail = f"{error.strerror}{'' if self._is_suite else ', or change `routing.commands`'}."
            return Result(Outcome.AGENT_FAILED, detail, usage=Usage(0.0, 0, 0))
        except OSError as error:
            # An adapter may refuse a repo, and that is no reason to hold the profile for all the others.
            return Result(Outcome.SETUP_FAILED, f"the agent could not start: {explain(error)}")
        if too_long := self._checks.check_length(self._folder.stdin, *invocation.prompt_files):
            return too_long
        self._meter.watches_cost = not invocation.caps_cost
        began = time.monotonic()
        self._ended = self._commands.run(
            Step.AGENT,
            invocation.argv,
            cwd,
            env={**env, **invocation.env, "FLEET_REPORT": str(report.absolute())},
            access=access,
            stdin=self._folder.stdin,
            reader=self._reader,
            supervise=lambda silence: End.DISMISSED if is_dismissed() else self._supervise(silence),
        )
        self._took = time.monotonic() - began
        self._access.maintain_login()
        if self._reader:
            self._report = self._reader.report(self._ended.code if self._ended.end is End.EXITED else None, time.time())
        result = replace(self._classify_exit(), report=read_report(report, self._commands.redactor))
        remove_tree(report.parent)  # It is not redacted.
        return result

    def classify_idle_failure(self, result: Result) -> Result:
        """Reclassify the failure of an agent that got no work done.

        Some failures are the node's or the provider's only if no work came before them.
        """
        ended, no_answer, exited_early = self._ended, not self._report.model_answered, self._took < _EARLY_EXIT_SECONDS
        if ended.end is End.NOT_STARTED:  # We know why already, and it did not crash.
            return result
        if exited_early and self._profile.command[:2] == ("sh", "-c") and ended.code in SHELL_CANNOT_RUN:
            remedy = f"Install the program, or correct the profile {self._profile.name}."
            return replace(
                result, outcome=Outcome.UNAVAILABLE, detail=f"{result.detail} {remedy}", lacking=MissingResource.PROGRAM
            )
        if self._reader and no_answer and result.outcome is Outcome.STALLED:
            return replace(result, outcome=Outcome.UNAVAILABLE, detail=f"the model never answered: {result.detail}")
        if no_answer and result.outcome is Outcome.AGENT_FAILED and exited_early:
            # Names, paths and numbers differ from run to run, while the fault is the same.
            return replace(result, early_death=f"{ended.code} {re.sub(r'[^ ]*[0-9/][^ ]*', '', result.detail)}")
        return result

    def final_message(self) -> str:
        """Sentences that quote the agent's last message and the tools that it was denied, or "" if there are none."""
        words = self._quote(self._report.final_message if self._reader else last_line(self._folder.log(Step.AGENT)))
        denials = self._report.denials
        said = f' It said: "{words}"' if words else ""
        return said + (f" It was denied: {self._quote(', '.join(dict.fromkeys(denials)))}." if denials else "")

    def _rejected_flags(self) -> Result | None:
        """The result of a harness that did not take its command line, as it would not for any other task."""
        if not (self._adapter and self._ended.code) or self._report.model_answered:
            return None
        output = "\n".join(tail(self._folder.log(name), _LONGEST_HELP) for name in ("stderr", Step.AGENT))
        if not (complaint := usage_error(output)):
            return None
        name, tested = self._profile.harness, show_version(self._adapter.VERSIONS.tested[-1])
        remedy = f"Correct `args` in the profile {self._profile.name}, or install" if self._profile.args else "Install"
        detail = f"{name} rejected its command line: {complaint}. {remedy} a version that was tested, such as {tested}."
        return Result(Outcome.UNAVAILABLE, detail, lacking=MissingResource.PROGRAM)

    def _invocation(self, cwd: Path, writable: tuple[Path, ...], postscript: str) -> Invocation:
        text, env = self._folder.prompt.read_text() + postscript, self._commands.env
        if not self._adapter:
            command = SUITE_SKILL if self._is_suite else self._slash_command
            stdin = f"/{command} {text.rstrip()}\n" if command else text
            return Invocation((*self._profile.command, *self._profile.args), stdin)
        skill = find_suite_skill(self._profile.harness, os.environ) if self._is_suite else None
        if self._slash_command:
            # A harness fills a command's arguments in first, and then runs what follows a "!" as shell.
            text = re.sub("!(?=`)|(?<=```)!", " ! ", text)
            skill = find_command(self._profile.harness, self._slash_command, env)
        sandbox, login = self._repo.sandbox, self._access.login_text()
        profile = fitted(self._profile, self._checks.served) if self._profile.base_url else self._profile
        request = AgentRequest(profile, text, cwd, writable, env, skill, self._grant.usd, sandbox, login)
        return self._adapter.invocation(replace(request, version=self._checks.version, max_tokens=self._grant.tokens))

    def _supervise(self, silence: float) -> End | None:
        self._access.maintain_login()
        if self._reader and self._reader.should_abort:
            return End.DISMISSED
        if self._reader and self._reader.is_done:
            # The suite's loop sleeps between results and wakes itself, so only a stall shows that it is over.
            linger = self._repo.stall_timeout if self._is_suite else max(self._repo.stop_grace, _SHORTEST_LINGER)
            return End.DISMISSED if silence >= min(linger, self._repo.stall_timeout) else None
        if self._meter.has_run_out():
            return End.DISMISSED
        return End.STALLED if silence >= self._repo.stall_timeout else None

    def _classify_exit(self) -> Result:
        ended, report = self._ended, self._report
        result = self._commands.failure(Step.AGENT, ended)
        by_itself = ended.end in (End.EXITED, End.DISMISSED)
        if ended.end is End.NOT_STARTED:
            result = replace(result, outcome=Outcome.UNAVAILABLE, lacking=MissingResource.PROGRAM)
        elif ended.end is End.EXITED and (rejected := self._rejected_flags()):
            result = rejected
        elif by_itself and (used_up := self._meter.used_up(report)):
            result = Result(
                Outcome.USAGE_LIMIT, f"it used up its share of the budget ({used_up}).", lacking=MissingResource.BUDGET
            )
        elif report.fault in PROVIDER_FAULTS and (by_itself or ended.end is End.STALLED):
            result = Result(report.fault, self._reported_error() or result.detail, resets_at=report.resets_at)
        elif by_itself and not report.fault and (self._reader or ended.succeeded):
            result = Result(Outcome.FINISHED, "the agent ended normally.", summary=self._summary())
        elif by_itself:
            result = replace(result, detail=self._reported_error() or result.detail)
        usage = replace(report.usage, cost_usd=0.0) if self._profile.is_free else report.usage
        # The code of a process that we dismissed is only that of our own signal.
        code = None if ended.end is End.DISMISSED else ended.code
        return replace(result, exit_code=code, usage=usage, model_answered=report.model_answered)

    def _summary(self) -> str:
        words = self._report.final_message if self._reader else tail(self._folder.log(Step.AGENT))
        redact = self._commands.redactor.text
        return redact(words[-20_000:])[-4000:] if self._is_router else redact(words[:20_000])[:4000]

    def _reported_error(self) -> str | None:
        words = self._quote(self._report.error)
        return f'{self._profile.harness} reported "{words}".' if words else None

    def _quote(self, text: str) -> str:
        return one_line(self._commands.redactor.text(printable(text[:10_000])))[:300]
