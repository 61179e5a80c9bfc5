"""Whether a profile's own server answers, has the model, and gives it enough context."""

from collections.abc import Mapping

from fleet.host.doctor.findings import Finding, fail, ok, split_remedy, warn
from fleet.model.settings import Profile
from fleet.worker.preflight.served_model import CONTEXT_NEEDS, fitted, more_context, refusal
from fleet.worker.preflight.server_probe import probe

_LOAD_TIMEOUT = 120.0


def check_server(profile: Profile, env: Mapping[str, str]) -> list[Finding]:
    """Ask the server as a worker would. `env` holds the variables that the agent gets."""
    check, served = f"server of profile {profile.name}", probe(profile, env, _LOAD_TIMEOUT)
    if problem := refusal(profile, served):
        return [fail(check, *split_remedy(problem, "Check the server."))]
    findings = []
    least = CONTEXT_NEEDS[profile.harness].least
    gives = f"{served.server} gives {profile.model} a context of {served.context or 0:,} tokens"
    if served.doubt:
        findings.append(warn(check, *split_remedy(served.doubt, "Check the server.")))
    elif served.context and served.context < (profile.ctx or 0):
        detail = f"{gives}, but the profile takes tasks that need {profile.ctx:,}."
        findings.append(warn(check, detail, f"{more_context(served, profile.ctx or 0)} Or lower `ctx`."))
    elif served.context:
        thinking = " It cannot think, so it is sent no thinking level." if served.can_think is False else ""
        told = fitted(profile, served).ctx
        findings.append(ok(check, f"{gives}, and {profile.harness} is told to use {told:,}.{thinking}"))
    elif not profile.ctx:
        detail = f"{profile.base_url} answers, but does not say how long a prompt may be."
        findings.append(warn(check, detail, "Set `ctx` in the profile to the context that the server gives."))
    elif profile.ctx < least:
        detail = f"`ctx` is {profile.ctx:,} tokens, and {profile.harness} needs {least:,} to work."
        findings.append(warn(check, detail, "Give the model a longer context, and raise `ctx`."))
    else:
        findings.append(ok(check, f"{profile.base_url} answers, and {profile.harness} is told to use {profile.ctx:,}."))
    if served.is_remote and profile.is_free:
        detail = f"it counts as free, but Ollama runs {profile.model} on another host."
        findings.append(warn(check, detail, "If that host sends a bill, set `free: false` in the profile."))
    return findings
