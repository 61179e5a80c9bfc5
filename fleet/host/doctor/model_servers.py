"""Whether a profile's own server answers, has the model, and gives it enough context."""

from collections.abc import Mapping

from fleet.harness.adapter import adapter_for
from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.settings import Profile
from fleet.worker.preflight.served_model import (
    ServedModel,
    fitted,
    more_context,
    refusal,
    suite_overflow,
)
from fleet.worker.preflight.server_probe import probe

_LOAD_TIMEOUT = 120.0


def check_server(
    profile: Profile, env: Mapping[str, str], *, is_sandboxed: bool = False, skill_size: int = 0
) -> list[Finding]:
    """Ask the server as a worker would.

    `env` holds the variables that the agent gets, and `skill_size` the bytes of the suite's skill, if it runs that.
    """
    check, served = f"server of profile {profile.name}", probe(profile, env, _LOAD_TIMEOUT, is_sandboxed=is_sandboxed)
    if problem := refusal(profile, served) or (skill_size and suite_overflow(profile, served, skill_size)):
        return [fail(check, *split_remedy(problem, "Check the server."))]
    findings = [_context(check, profile, served)]
    if served.is_remote and profile.is_free:
        detail = f"it counts as free, but Ollama runs {profile.model} on another host."
        findings.append(warn(check, detail, "If that host sends a bill, set `free: false` in the profile."))
    return findings


def _context(check: str, profile: Profile, served: ServedModel) -> Finding:
    if served.doubt:
        return warn(check, *split_remedy(served.doubt, "Check the server."))
    if not served.context:
        return _unknown_context(check, profile, served)
    comfortable = adapter_for(profile.harness).CONTEXT_NEEDS.comfortable
    gives = f"{served.server} gives {profile.model} a context of {served.context:,} tokens"
    if served.context < comfortable:
        detail = f"{gives}. Short tasks run, but {profile.harness} needs {comfortable:,} to work for long."
        return warn(check, detail, more_context(served, comfortable))
    if served.context < (profile.ctx or 0):
        detail = f"{gives}, but the profile takes tasks that need {profile.ctx:,}."
        return warn(check, detail, f"{more_context(served, profile.ctx or 0)} Or lower `ctx`.")
    thinking = " It cannot think, so it is sent no thinking level." if served.can_think is False else ""
    return ok(check, f"{gives}, and {profile.harness} is told to use {fitted(profile, served).ctx:,}.{thinking}")


def _unknown_context(check: str, profile: Profile, served: ServedModel) -> Finding:
    if not profile.ctx:
        detail = f"{profile.base_url} answers, but does not say how long a prompt may be."
        return warn(check, detail, "Set `ctx` in the profile to the context that the server gives.")
    told = fitted(profile, served).ctx or profile.ctx
    if served.cuts_prompts:
        detail = f"Ollama does not say what context it gives {profile.model}, and silently cuts a longer prompt."
        return warn(check, detail, f"Make sure that it runs with OLLAMA_CONTEXT_LENGTH={told} or more.")
    if told > profile.ctx:
        detail = f"`ctx` is {profile.ctx:,} tokens, but {profile.harness} needs {told:,}, and is told to use that."
        return warn(check, detail, f"Make sure that the server gives the model {told:,} tokens.")
    return ok(check, f"{profile.base_url} answers, and {profile.harness} is told to use {told:,}.")
