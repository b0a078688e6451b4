"""The environment variables that hold keys, and the addresses that go with them."""

from typing import NamedTuple


class ProviderVariables(NamedTuple):
    key: str
    address: str


PROVIDERS = {
    "openai": ProviderVariables("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic": ProviderVariables("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "ollama": ProviderVariables("OLLAMA_API_KEY", "OLLAMA_HOST"),
}
HUB_TOKEN = "HF_TOKEN"
PROVIDER_VARIABLES = (*(name for provider in PROVIDERS.values() for name in provider), HUB_TOKEN)

ALLOWED = "EVALKIT_ALLOW"  # what a TOML file may send, as --allow names it

GITHUB_ADDRESS = "GITHUB_API_URL"
GENERAL_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
GITHUB_TOKENS = GENERAL_TOKENS + ENTERPRISE_TOKENS
