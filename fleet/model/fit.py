"""Whether a profile's model is strong enough for a task, by the suite's `ctx:` and `reasoning:` labels."""

import re
from collections.abc import Iterable

from fleet.model.settings import Profile

REASONING = {"shallow": 1, "low": 1, "medium": 2, "deep": 3, "high": 3}

_USUAL_CTX = "64k"
_USUAL_REASONING = "medium"


def parse_ctx(text: str) -> int | None:
    """Parse a number of tokens, such as `64k`, `1m` or `64000`."""
    match = re.fullmatch(r"([0-9]{1,9}) ?([km]?)", re.sub("[,_]", "", text.lower()))
    return int(match[1]) * {"": 1, "k": 1000, "m": 10**6}[match[2]] if match else None


def misfit(profile: Profile, labels: Iterable[str]) -> str | None:
    """Why the profile cannot take a task with these labels. Of several labels, the most demanding counts."""
    if profile.ctx is None and profile.reasoning is None:
        return None
    pairs = [label.lower().partition(":")[::2] for label in labels]
    sizes = {size: value for key, value in pairs if key == "ctx" and (size := parse_ctx(value))}
    ctx = sizes[max(sizes)] if sizes else _USUAL_CTX
    depths = (value for key, value in pairs if key == "reasoning" and value in REASONING)
    reasoning = max(depths, key=REASONING.__getitem__, default=_USUAL_REASONING)
    if profile.ctx and (parse_ctx(ctx) or 0) > profile.ctx:
        return f"it counts as ctx:{ctx}, which is more than the `ctx` of the profile {profile.name}."
    if profile.reasoning and REASONING[reasoning] > REASONING[profile.reasoning]:
        return f"it counts as reasoning:{reasoning}, which is more than the `reasoning` of the profile {profile.name}."
    return None
