"""Noticing that a server has dropped part of a prompt. Ollama does so in silence, and only its count tells."""

from langchain_core.language_models import BaseChatModel

from membrane.state.base import Reason

_SMALLEST = 1024  # No server cuts to less unless told to. A lower count leaves a cache out, or is a placeholder.
_USUAL_WINDOWS = [2**n for n in range(11, 19)]


def cut_prompt(model: BaseChatModel, prompt: str, tokens: int) -> Reason | None:
    """A whole prompt that happens to be as long as a window is taken for a cut one, and a person looks."""
    too_few = _SMALLEST <= tokens < 0.9 * len(prompt.split())  # A word takes at least one token.
    is_self_hosted = hasattr(model, "num_ctx") or getattr(model, "openai_api_base", None)
    windows = [getattr(model, "num_ctx", None) or _USUAL_WINDOWS[0], *_USUAL_WINDOWS] if is_self_hosted else []
    # Ollama keeps a window's worth, or in later versions half of that and two tokens.
    at_an_edge = any(tokens in (window - 1, window, window // 2 + 2) for window in windows)
    if too_few or (at_an_edge and len(prompt.encode()) > 2 * tokens):
        text = f"The model's server read only {tokens:,} tokens of a longer prompt. It needs a larger context window."
        return Reason(code="prompt_cut", text=text)
    return None
