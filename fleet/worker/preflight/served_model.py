"""What a model server says about a profile's model, and what follows from that for a run."""

from dataclasses import replace
from enum import StrEnum

from fleet.harness.adapter import adapter_for
from fleet.harness.discovery import SUITE_SKILL
from fleet.model.frozen import frozen
from fleet.model.routes import Thinking
from fleet.model.settings import Profile

RECOMMENDED_CONTEXT = 64_000
_FEWEST_BYTES_PER_TOKEN = 3
_MOST_BYTES_PER_TOKEN = 5


class ServerKind(StrEnum):
    OLLAMA = "Ollama"
    LLAMA_CPP = "llama.cpp"
    OTHER = "the server"


@frozen
class ServedModel:
    server: ServerKind = ServerKind.OTHER
    problem: str | None = None
    """Why no run can work, with the remedy as its last sentence."""
    doubt: str | None = None
    """Why a run may not work, in the same form. The harness may get further than we did."""
    context: int | None = None
    """The tokens that a request gets."""
    longest_context: int | None = None
    """The most that the model could be given."""
    can_think: bool | None = None
    is_remote: bool = False
    """Whether Ollama passes its requests on to another host, which is usually its cloud."""

    @property
    def cuts_prompts(self) -> bool:
        """Whether it silently shortens a prompt that is too long, where other servers refuse it."""
        return self.server is ServerKind.OLLAMA and not self.is_remote


def refusal(profile: Profile, served: ServedModel) -> str | None:
    """Why the profile can run no task on its server, with the remedy as the last sentence, or None."""
    if served.problem:
        return served.problem
    needs, context = adapter_for(profile.harness).CONTEXT_NEEDS, _limit(profile, served)
    if served.cuts_prompts and not context:
        return (
            f"Ollama does not say what context it gives {profile.model}, and it silently cuts a longer prompt. "
            f"Start it with OLLAMA_CONTEXT_LENGTH={RECOMMENDED_CONTEXT}, and give the profile the same `ctx`."
        )
    if served.cuts_prompts:
        least = needs.compacts_within
        harm = f"{profile.harness} needs {least:,}, so Ollama would silently cut the prompt"
    else:
        least = needs.own_prompt[0]
        harm = f"{profile.harness}'s own prompt has at least {least:,}, so every request would be refused"
    if context and context < least:
        return f"{_gives(profile, served)}, and {harm}. {more_context(served, least)}"
    return None


def overflow(profile: Profile, served: ServedModel, size: int, subject: str = "the prompt") -> str | None:
    """Why a prompt of `size` bytes is too long for the server, with the remedy, or None.

    A server that would cut it gets the highest estimate. One that would refuse it is left to judge any doubtful case.
    """
    fewest, most = adapter_for(profile.harness).CONTEXT_NEEDS.own_prompt
    if served.cuts_prompts:
        bound, tokens = "up to", most + size // _FEWEST_BYTES_PER_TOKEN
    else:
        bound, tokens = "at least", fewest + size // _MOST_BYTES_PER_TOKEN
    if tokens <= (_limit(profile, served) or tokens):
        return None
    return (
        f"{subject} has {bound} {tokens:,} tokens, and {_gives(profile, served)}, so the agent is not started. "
        f"{more_context(served, tokens)}"
    )


def suite_overflow(profile: Profile, served: ServedModel, size: int) -> str | None:
    """As `overflow`, for a prompt that holds the suite's skill."""
    return overflow(profile, served, size, f"the prompt with the /{SUITE_SKILL} skill")


def _limit(profile: Profile, served: ServedModel) -> int | None:
    """The context that a prompt must fit. Where Ollama hides its own, `ctx` is all that we know of it."""
    return served.context or (profile.ctx if served.cuts_prompts else None)


def _gives(profile: Profile, served: ServedModel) -> str:
    source = "" if served.context else ", going by the profile's `ctx`"
    return f"{served.server} gives {profile.model} a context of {_limit(profile, served):,} tokens{source}"


def more_context(served: ServedModel, needed: int) -> str:
    """One sentence on how to get a context of at least `needed` tokens."""
    if served.longest_context and served.longest_context < needed:
        return f"Choose a model with a longer context, since this one has at most {served.longest_context:,} tokens."
    wanted = max(needed, RECOMMENDED_CONTEXT)
    size = min(wanted, served.longest_context or wanted)
    if served.server is ServerKind.OLLAMA and not served.context:
        return f"Start Ollama with OLLAMA_CONTEXT_LENGTH={size}, and give the profile the same `ctx`."
    if served.server is ServerKind.OLLAMA:
        return f"Restart Ollama with OLLAMA_CONTEXT_LENGTH={size}, or raise `num_ctx` if the model sets its own."
    return f"Restart llama-server with `--ctx-size {size}` for each of its `--parallel` slots."


def fitted(profile: Profile, served: ServedModel) -> Profile:
    """The profile as the harness should get it: with a context and a thinking level that the server can give."""
    if sizes := [size for size in (profile.ctx, served.context) if size]:
        # A small `ctx` may only be meant to keep large tasks away, and must not starve the harness.
        profile = replace(profile, ctx=max(min(sizes), adapter_for(profile.harness).CONTEXT_NEEDS.comfortable))
    # Not None, which would let the harness send a level from the user's own config.
    return replace(profile, thinking=Thinking.OFF) if served.can_think is False else profile
