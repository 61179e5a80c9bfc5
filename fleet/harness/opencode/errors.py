"""What the error in one of OpenCode's events means. Version 1 gives it a `name`, and version 2 a `type`."""

from fleet.harness.events import JsonValue, parse, shorten
from fleet.harness.faults import Fault, classify
from fleet.harness.resets import plausible_reset
from fleet.model.runs import Outcome

_OUTCOMES_BY_TYPE = {
    "auth": Outcome.AUTH_FAILED,
    **dict.fromkeys(("rate-limit", "quota", "chatgpt-limit", "free-limit", "go-limit"), Outcome.USAGE_LIMIT),
    **dict.fromkeys(("transport", "timeout", "internal", "invalid-output", "no-route"), Outcome.UNAVAILABLE),
}


def fault_of(error: JsonValue) -> Fault:
    return _fault_by_type(error) if error["type"].text else _fault_by_name(error)


def reset_of(error: JsonValue, now: float) -> float | None:
    """When the limit ends according to the provider's reply, or None."""
    data = error["data"]
    body = parse(error["response"]["body"].text or data["responseBody"].text)["error"]
    header = (error["retryAfterMs"].number or 0) / 1000 or parse(data["responseHeaders"]["retry-after"].text).number
    wait = body["resets_in_seconds"].number or header or 0
    return plausible_reset(body["resets_at"].number, now) or plausible_reset(now + wait, now)


def _fault_by_type(error: JsonValue) -> Fault:
    words = error["message"].text or error["type"].text
    source, _, kind = error["type"].text.partition(".")
    if source != "provider":
        return Fault(Outcome.AGENT_FAILED, shorten(words))
    if outcome := _OUTCOMES_BY_TYPE.get(kind):
        return Fault(outcome, shorten(words))
    return classify(words, error["status"].number)


def _fault_by_name(error: JsonValue) -> Fault:
    data = error["data"]
    words = data["message"].text or error["name"].text
    match error["name"].text:
        case "ProviderAuthError":
            return Fault(Outcome.AUTH_FAILED, shorten(words))
        case "APIError":
            status = data["statusCode"].number
            return classify(words, status, Outcome.AGENT_FAILED if status else Outcome.UNAVAILABLE)
        case "UnknownError":
            return classify(words) if "Check server logs" not in words else Fault(Outcome.AGENT_FAILED, shorten(words))
    return Fault(Outcome.AGENT_FAILED, shorten(words))
