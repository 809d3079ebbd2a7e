"""Turns texts into vectors with a small local model. The model is optional, and loads lazily."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from parley.core.extras import installed
from parley.core.paths import data_folder

if TYPE_CHECKING:
    from fastembed import TextEmbedding

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL = f"{REPOSITORY}@{REVISION[:8]}"  # stored beside each vector
LOAD_WAIT_SECONDS = 5  # for the first load, which goes on in the background after that
RETRY_SECONDS = 600

_WEIGHTS = "onnx/model_quantized.onnx"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
_DIMENSIONS = 384
_FLOAT = "<f4"

logger = logging.getLogger(__name__)
_loader_lock = threading.Lock()


def embed(texts: Sequence[str]) -> list[bytes] | None:
    """Return a unit vector for each text, or None while the model is not available."""
    if os.environ.get("PARLEY_EMBEDDINGS") == "off":
        return None
    with _loader_lock:
        loader = _loader(data_folder() / "models")
    if not (model := loader.model()):
        return None
    return [vector.astype(_FLOAT).tobytes() for vector in model.embed(texts)]


def nearest(wanted: bytes, vectors: Sequence[bytes], least: float, limit: int) -> list[int]:
    """Return the positions of the vectors at least `least` similar to `wanted`, best first."""
    import numpy as np

    matrix = np.frombuffer(b"".join(vectors), _FLOAT).reshape(-1, _DIMENSIONS)
    cosines = np.einsum("ij,j->i", matrix, np.frombuffer(wanted, _FLOAT))  # on one core
    return [int(n) for n in np.argsort(-cosines)[:limit] if cosines[n] >= least]


class _Loader:
    """Loads the model in a background thread, and retries until it succeeds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._model: TextEmbedding | None = None
        self._tried = threading.Event()
        self._deadline = time.monotonic() + LOAD_WAIT_SECONDS
        threading.Thread(target=self._keep_trying, name="embeddings", daemon=True).start()

    def model(self) -> "TextEmbedding | None":
        self._tried.wait(max(0, self._deadline - time.monotonic()))
        return self._model

    def _keep_trying(self) -> None:
        if not installed("memory"):
            logger.info("Memories are recalled by their words: the memory extra is not installed.")
            self._tried.set()
            return
        while True:
            try:
                self._model = _load_model(self._folder)
                return
            except Exception as error:  # the network, the disk and ONNX each have their own
                if not self._tried.is_set():
                    logger.warning(
                        "Memories are recalled by their words until %s can be loaded into %s: %s",
                        REPOSITORY,
                        self._folder,
                        str(error).partition("\n")[0],
                    )
            finally:
                self._tried.set()
            time.sleep(RETRY_SECONDS)


_loader = cache(_Loader)


def _load_model(folder: Path) -> "TextEmbedding":
    from huggingface_hub import hf_hub_download

    # Given a commit, the client asks the network only for the files that it lacks.
    files = [
        hf_hub_download(REPOSITORY, file, revision=REVISION, cache_dir=folder, token=False)
        for file in (*_FILES, _WEIGHTS)
    ]
    snapshot = str(Path(files[0]).parent)
    return _register_model()(REPOSITORY, str(folder), threads=1, specific_model_path=snapshot)


@cache
def _register_model() -> "type[TextEmbedding]":
    """Register the quantized weights with fastembed, which allows that only once."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        REPOSITORY,
        pooling=PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=REPOSITORY),
        dim=_DIMENSIONS,
        model_file=_WEIGHTS,
    )
    return TextEmbedding
