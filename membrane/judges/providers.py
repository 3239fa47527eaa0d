"""From a name such as `anthropic:claude-haiku-5-5` to LangChain's model. A name with no provider is OpenAI's."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from membrane import extras
from membrane.errors import ConfigError
from membrane.state.base import Json
from membrane.state.settings import Models

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


@dataclass(frozen=True)
class ModelProvider:
    keys: tuple[str, ...] = ()  # The variables that may hold its key.
    variables: Mapping[str, str] = field(default_factory=dict)  # Options that the environment may give.
    extra: str | None = None  # Ours, that installs it.
    tuning: Json = field(default_factory=dict)  # What works best there, unless the operator says otherwise.


_KNOWN = {
    "openai": ModelProvider(("OPENAI_API_KEY",), {"base_url": "OPENAI_BASE_URL"}),
    "azure_openai": ModelProvider(
        ("AZURE_OPENAI_API_KEY",), {"azure_endpoint": "AZURE_OPENAI_ENDPOINT", "api_version": "OPENAI_API_VERSION"}
    ),
    "anthropic": ModelProvider(
        ("ANTHROPIC_API_KEY",), {"base_url": "ANTHROPIC_BASE_URL"}, "anthropic", {"structured_output": "json_schema"}
    ),
    "google_genai": ModelProvider(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"), {"base_url": "GOOGLE_GEMINI_BASE_URL"}, "google"
    ),
    # It has no json_schema, and can't be made to call a tool while it thinks.
    "deepseek": ModelProvider(
        ("DEEPSEEK_API_KEY",),
        {"base_url": "DEEPSEEK_API_BASE"},
        "deepseek",
        {"structured_output": "json_mode", "tool_choice": "auto"},
    ),
    # Its own window of 4,096 tokens holds little more than our instructions.
    "ollama": ModelProvider(
        (), {"base_url": "OLLAMA_HOST"}, "ollama", {"options": {"base_url": "127.0.0.1:11434", "num_ctx": 32_768}}
    ),
}
# The rest of those that `init_chat_model` knows. They read their own variables.
PROVIDERS = _KNOWN | dict.fromkeys(
    (
        *("anthropic_bedrock", "azure_ai", "baseten", "bedrock", "bedrock_converse", "bedrock_mantle_anthropic"),
        *("bedrock_mantle_openai", "cohere", "fireworks", "google_anthropic_vertex", "google_vertexai", "groq"),
        *("huggingface", "ibm", "langsmith", "litellm", "meta", "mistralai", "nvidia", "openrouter", "perplexity"),
        *("together", "upstage", "xai"),
    ),
    ModelProvider(extra="agent"),  # That brings `init_chat_model`, which then names the provider's own package.
)
VARIABLES = frozenset(name for each in _KNOWN.values() for name in (*each.keys, *each.variables.values()))
_SECRET_OPTIONS = ("api_key", "_token", "secret_access_key")


def split(name: str) -> tuple[str, str]:
    """The provider and its own name for the model. That may have a colon too, as in `qwen3:8b`."""
    provider, _, model = name.partition(":")
    return (provider.lower(), model) if provider.lower() in PROVIDERS and model else ("openai", name)


def for_models(environ: Mapping[str, str]) -> dict[str, str]:
    """The part of an environment that reaches a model, and no other service."""
    return {name: value for name, value in environ.items() if name in VARIABLES or name == "MEMBRANE_MODEL"}


def tuned(name: str, models: Models, environ: Mapping[str, str]) -> Models:
    """Each setting from the first to give it: this model's own table, `[models]`, the environment, the provider."""
    provider, own = PROVIDERS[split(name)[0]], models.of(name)
    given = {option: environ[variable] for option, variable in provider.variables.items() if environ.get(variable)}
    usual = {key: value for key, value in provider.tuning.items() if getattr(own, key) is None}
    return own.model_copy(update=usual | {"options": provider.tuning.get("options", {}) | given | own.options})


def host_of(name: str, models: Models, environ: Mapping[str, str]) -> str | None:
    """Where the model runs, if that is known. Ollama passes a cloud model's prompts on."""
    options = tuned(name, models, environ).options
    url = str(options.get("azure_endpoint" if split(name)[0] == "azure_openai" else "base_url", ""))
    with suppress(ValueError):
        return None if name.endswith(("-cloud", ":cloud")) else urlsplit(url if "//" in url else f"//{url}").hostname
    return None


def key_of(name: str, environ: Mapping[str, str]) -> str:
    return next(filter(None, (environ.get(key, "").strip() for key in PROVIDERS[split(name)[0]].keys)), "")


def chat_model(name: str, models: Models, environ: Mapping[str, str]) -> "BaseChatModel":
    """It makes one try for each call, since the judge does the retrying, in one way for all providers."""
    models = tuned(name, models, environ)
    _check(name, models, environ)
    model = _build(name, models, key_of(name, environ))
    fields = type(model).model_fields
    known = sorted({*fields, *(each.alias for each in fields.values() if each.alias)})
    if unknown := sorted(models.options.keys() - known):  # Its class would drop them without a word.
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(unknown[0], known, 1))
        raise ConfigError(
            f"The model {name!r} has no option {unknown[0]}: see LangChain's {type(model).__name__}.{hint}"
        )
    most = (model.profile or {}).get("max_output_tokens")
    if most and most < models.max_tokens and "max_tokens" not in models.model_fields_set:
        return _build(name, models.changed({"max_tokens": most}), key_of(name, environ))
    return model


def _check(name: str, models: Models, environ: Mapping[str, str]) -> None:
    provider, model = split(name)
    keys, prefix = PROVIDERS[provider].keys, name.partition(":")[0]
    if model == name != prefix and prefix != "ft" and "base_url" not in models.options:  # `ft:` is a fine-tuned one.
        close = [known for known in _KNOWN if prefix.lower() in known] or get_close_matches(prefix, PROVIDERS, 1)
        hint = f"Did you mean {close[0]}?" if close else f"If it runs on Ollama, write ollama:{name}."
        raise ConfigError(f"The model {name!r} names no provider that LangChain knows. {hint}")
    if secret := next((option for option in models.options if option.endswith(_SECRET_OPTIONS)), None):
        where = keys[0] if keys else "the variable that its provider reads"
        raise ConfigError(f"A secret doesn't belong in membrane.toml. Take {secret} out, and set {where}.")
    if keys and not key_of(name, environ):
        local = " For a local server, any value will do." * (provider == "openai")
        raise ConfigError(f"The model {name!r} needs {keys[0]}.{local}")


def _build(name: str, models: Models, key: str) -> "BaseChatModel":
    provider, model = split(name)
    if extra := PROVIDERS[provider].extra:
        extras.require(extra, f"The model {name!r}")
    options: dict[str, Any] = {"timeout": models.timeout, "max_retries": 0, "max_tokens": models.max_tokens}
    if provider == "ollama":
        options = {"client_kwargs": {"timeout": models.timeout}, "num_predict": models.max_tokens}
    elif provider == "google_genai":
        options["max_retries"] = 1  # It counts the first try.
    options |= ({"api_key": key} if key else {}) | models.options
    try:
        if provider in ("openai", "azure_openai"):
            from langchain_openai import AzureChatOpenAI, ChatOpenAI

            options["max_completion_tokens"] = options.pop("max_tokens")
            return (ChatOpenAI if provider == "openai" else AzureChatOpenAI)(model=model, **options)
        from langchain.chat_models import init_chat_model

        built: BaseChatModel = init_chat_model(model, model_provider=provider, **options)
        return built
    except ImportError as error:
        raise ConfigError(f"The model {name!r} needs its provider's package. {error}") from None
    except ValidationError as error:  # Its own text would quote the key.
        first = error.errors()[0]
        why = ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
        raise ConfigError(f"The model {name!r} can't be set up. {why}") from None
    except (ValueError, TypeError) as error:
        raise ConfigError(f"The model {name!r} can't be set up. {error}") from None
