"""The thinking level that a run really gets."""

from collections.abc import Iterable
from dataclasses import replace

from fleet.model.routes import Route, Source, Thinking
from fleet.model.settings import TIER_B, Profile


def own_thinking(profile: Profile) -> Thinking | None:
    """The level that the profile sets, which counts as a config rule. None for built-in tier-b, as nobody set it."""
    return None if profile.is_built_in and profile.name == TIER_B else profile.thinking


def with_profile(route: Route, profile: Profile) -> Route:
    level = own_thinking(profile)
    if not level or route.sources.get("thinking") in (Source.DIRECTIVE, Source.LABEL, Source.RULE):
        return route
    return replace(
        route,
        thinking=level,
        reasons=route.reasons | {"thinking": f"the profile {profile.name} sets it"},
        sources=route.sources | {"thinking": Source.RULE},
    )


def most_thinking(routes: Iterable[Route | None]) -> Thinking | None:
    """The highest level of these routes. An autospec-run worker needs it, as it may take any of the ready issues."""
    return max((route.thinking for route in routes if route), key=list(Thinking).index, default=None)
