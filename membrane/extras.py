"""The optional parts of an install. Whatever needs one asks here, before it imports that extra's libraries."""

from importlib.util import find_spec

from membrane.errors import MissingExtra

# The extras of pyproject.toml, each with the modules by which it is known to be installed.
EXTRAS = {
    "agent": ("langchain",),
    "anthropic": ("langchain", "langchain_anthropic"),
    "deepseek": ("langchain", "langchain_deepseek"),
    "embedded": ("fastembed", "numpy"),
    "google": ("langchain", "langchain_google_genai"),
    "imap": ("imapclient",),
    "mcp": ("langchain", "fastmcp"),
    "oauth": ("google_auth_oauthlib", "msal"),
    "ollama": ("langchain", "langchain_ollama"),
    "pdf": ("pypdf", "cryptography"),
    "photos": ("PIL", "pillow_heif"),
    "postgres": ("psycopg_binary",),
    "shopify": ("i18naddress",),
    "sql": ("sqlglot",),
    "stripe": ("stripe",),
    "studio": ("langgraph_cli",),
}


def has(extra: str) -> bool:
    """Whether it is installed. This imports nothing."""
    return all(find_spec(module) for module in EXTRAS[extra])


def needs(extra: str, feature: str) -> str:
    """What to tell an operator who lacks it. The command comes last, with no full stop, so that it can be pasted."""
    command = f'pip install -c constraints.txt ".[{extra}]"'
    return f"{feature} needs the {extra} extra. In Membrane's checkout, run: {command}"


def require(extra: str, feature: str) -> None:
    """Raises `MissingExtra` unless it is installed."""
    if not has(extra):
        raise MissingExtra(needs(extra, feature))
