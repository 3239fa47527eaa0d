"""The embedded model: MiniLM, run on the CPU by fastembed. It is downloaded once, into the user's cache.

This module can be imported without the embedded extra. The model is then unavailable, as after a failed download.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

from platformdirs import user_cache_path

from membrane import extras
from membrane.errors import MembraneError

if TYPE_CHECKING:
    import numpy as np
    from fastembed import TextEmbedding
    from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 32

Matrix: TypeAlias = "NDArray[np.floating[Any]]"
Embed = Callable[[Sequence[str]], Matrix]

log = logging.getLogger(__name__)

# fastembed's list of models belongs to the process, so one lock covers every instance.
_loading = threading.Lock()


class ModelUnavailable(MembraneError):
    """The embedded model isn't installed, or can't be downloaded or loaded."""


@runtime_checkable
class Caching(Protocol):
    def cached(self, sentences: Sequence[str]) -> Matrix:
        """The same vectors, kept on disk for later runs. Never for a person's words."""


class MiniLM:
    """Turns sentences into unit vectors, one a row. The first call loads the model, and only it tries to."""

    def __init__(self, cache: Path | None = None) -> None:
        self._cache = cache
        self._model: TextEmbedding | None = None
        self._tried = False

    def __call__(self, sentences: Sequence[str]) -> Matrix:
        if not extras.has("embedded"):
            raise ModelUnavailable(extras.needs("embedded", "A search by meaning"))
        import numpy as np

        with _loading:
            if not self._tried:
                self._model = _load_or_warn(self._folder())
                self._tried = True
        if self._model is None:
            raise ModelUnavailable("The embedded model couldn't be loaded, so there are no suggestions.")
        # A batch is padded to its longest sentence, so like lengths go together.
        order = np.argsort([len(sentence) for sentence in sentences], kind="stable")
        vectors = self._model.embed([sentences[int(at)] for at in order], batch_size=_BATCH)
        return np.array(list(vectors), dtype=np.float64)[np.argsort(order)]

    def cached(self, sentences: Sequence[str]) -> Matrix:
        from membrane.judges.embedded.vector_cache import cached

        return cached(self._folder() / "vectors.zip", MODEL, self, sentences)

    def _folder(self) -> Path:
        return self._cache or user_cache_path("membrane") / "models"


def _load_or_warn(cache: Path) -> "TextEmbedding | None":
    try:
        return _load(cache)
    except Exception as error:  # The hub, the tokenizer and onnxruntime share no narrower base.
        log.warning(
            "The embedded model %s couldn't be downloaded or loaded, so cases get no suggestions. Check "
            "that Hugging Face can be reached (or set HF_ENDPOINT to a mirror) and that %s is writable; "
            "delete that folder if it is damaged. Then start Membrane again. Cause: %s",
            MODEL,
            cache,
            " ".join(str(error).split()),
        )
        return None


def _load(cache: Path) -> "TextEmbedding":
    # These take about a second to import, which a run without free text shouldn't pay.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub.utils.tqdm import tqdm

    class NoProgress(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call]

    if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MODEL), dim=384
        )
    description = TextEmbedding._get_model_description(MODEL)
    # Left to the constructor, a failed download sleeps between three attempts and logs each one.
    folder = TextEmbedding.download_model(description, str(cache), optional=True, tqdm_class=NoProgress)
    return TextEmbedding(MODEL, cache_dir=str(cache), specific_model_path=str(folder))
