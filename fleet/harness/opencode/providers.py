"""The servers and the key variables of OpenCode's common providers."""

from fleet.model.frozen import frozen


@frozen
class Provider:
    url: str = ""
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    login_hosts: tuple[str, ...] = ()
    """The other hosts that a subscription uses."""
    takes_base_url: bool = True
    """Whether one base URL serves all its models."""


PROVIDERS = {
    "anthropic": Provider("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "openai": Provider(
        "https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", ("chatgpt.com", "auth.openai.com")
    ),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "google": Provider(
        "https://generativelanguage.googleapis.com/v1beta",
        ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "cerebras": Provider("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    "deepseek": Provider("https://api.deepseek.com", ("DEEPSEEK_API_KEY",)),
    "fireworks-ai": Provider("https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",)),
    "groq": Provider("https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "mistral": Provider("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "moonshotai": Provider("https://api.moonshot.ai/v1", ("MOONSHOT_API_KEY",)),
    "togetherai": Provider("https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    "xai": Provider("https://api.x.ai/v1", ("XAI_API_KEY",)),
    "zai": Provider("https://api.z.ai/api/paas/v4", ("ZHIPU_API_KEY",)),
    "zai-coding-plan": Provider("https://api.z.ai/api/coding/paas/v4", ("ZHIPU_API_KEY",)),
    "lmstudio": Provider("http://127.0.0.1:1234/v1", ("LMSTUDIO_API_KEY",)),
    "github-copilot": Provider(
        "https://api.githubcopilot.com", login_hosts=("*.githubcopilot.com",), takes_base_url=False
    ),
    "opencode": Provider("https://opencode.ai", ("OPENCODE_API_KEY",), takes_base_url=False),
    "opencode-go": Provider("https://opencode.ai", ("OPENCODE_API_KEY",), takes_base_url=False),
}
