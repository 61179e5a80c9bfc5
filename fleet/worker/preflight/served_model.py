"""What a model server says about a profile's model, and what follows from that for a run."""

from dataclasses import replace
from enum import StrEnum

from fleet.model.frozen import frozen
from fleet.model.routes import Thinking
from fleet.model.settings import HarnessKind, Profile

RECOMMENDED_CONTEXT = 64_000
_BYTES_PER_TOKEN = 3
"""Too few for most text, since an estimate that is too low would let a prompt be cut."""


@frozen
class ContextNeeds:
    own_prompt: int
    """The tokens of the harness's instructions and tools, which come before the task."""
    least: int
    """The smallest context in which it can work for a while before it must compact."""


CONTEXT_NEEDS = {
    # It starts to compact 13,000 tokens short of the room that it keeps for an answer.
    HarnessKind.CLAUDE: ContextNeeds(own_prompt=19_000, least=40_000),
    HarnessKind.CODEX: ContextNeeds(own_prompt=11_000, least=16_000),
    HarnessKind.OPENCODE: ContextNeeds(own_prompt=11_000, least=16_000),
}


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


def refusal(profile: Profile, served: ServedModel) -> str | None:
    """Why the profile can run no task on its server, with the remedy as the last sentence, or None."""
    least = CONTEXT_NEEDS[profile.harness].least
    if served.problem:
        return served.problem
    if served.context and served.context < least:
        harm = "cut the prompt without a word" if served.server is ServerKind.OLLAMA else "refuse the prompt"
        return (
            f"{served.server} gives {profile.model} a context of {served.context:,} tokens, and {profile.harness} "
            f"needs {least:,}, so it would {harm}. {more_context(served, least)}"
        )
    if served.server is ServerKind.OLLAMA and not (served.context or served.is_remote or profile.ctx):
        return (
            f"Ollama does not say what context it gives {profile.model}, and it cuts a longer prompt without a word. "
            f"Start it with OLLAMA_CONTEXT_LENGTH={RECOMMENDED_CONTEXT}, and give the profile the same `ctx`."
        )
    return None


def overflow(profile: Profile, served: ServedModel, prompt: str) -> str | None:
    """Why this one prompt is too long for the server, with the remedy, or None."""
    tokens = CONTEXT_NEEDS[profile.harness].own_prompt + len(prompt.encode(errors="replace")) // _BYTES_PER_TOKEN
    if not served.context or tokens <= served.context:
        return None
    return (
        f"the prompt has up to {tokens:,} tokens, and {served.server} gives {profile.model} a context of "
        f"{served.context:,}, so the agent was not started. {more_context(served, tokens)}"
    )


def more_context(served: ServedModel, needed: int) -> str:
    """One sentence on how to get a context of at least `needed` tokens."""
    if served.longest_context and served.longest_context < needed:
        return f"Choose a model with a longer context, since this one has at most {served.longest_context:,} tokens."
    wanted = max(needed, RECOMMENDED_CONTEXT)
    size = min(wanted, served.longest_context or wanted)
    if served.server is ServerKind.OLLAMA:
        return f"Restart Ollama with OLLAMA_CONTEXT_LENGTH={size}, or raise `num_ctx` if the model sets its own."
    return f"Restart llama-server with `--ctx-size {size}` for each of its `--parallel` slots."


def fitted(profile: Profile, served: ServedModel) -> Profile:
    """The profile as the harness should get it: with a context and a thinking level that the server can give."""
    if served.context:
        # A small `ctx` may only be meant to keep large tasks away, and must not starve the harness.
        wanted = max(profile.ctx or served.context, CONTEXT_NEEDS[profile.harness].least)
        profile = replace(profile, ctx=min(wanted, served.context))
    # Not None, which would let the harness send a level from the user's own config.
    return replace(profile, thinking=Thinking.OFF) if served.can_think is False else profile
