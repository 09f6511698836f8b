"""Text to vectors, by a local model or an OpenAI-compatible endpoint."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ebbtide.errors import ConfigurationError
from ebbtide.settings import Settings
from ebbtide.stores.endpoint_embedder import Endpoint
from ebbtide.stores.model_files import model_files

MAX_TOKENS = 256
MAX_CHARACTERS = 4096

Encoder = Callable[[list[int]], NDArray[np.float32]]


class Embedder(Hashable, Protocol):
    def embed(self, texts: Sequence[str]) -> NDArray[np.int8]:
        """One row a text, each scaled to fill -127..127. Compare rows by cosine."""


def open_embedder(model: str, url: str | None, settings: Settings) -> Embedder:
    """Nothing is loaded, downloaded or contacted before the first `embed`."""
    return EndpointEmbedder(model, url, settings) if url else LocalEmbedder(model, settings)


def quantise(rows: Sequence[Any]) -> NDArray[np.int8]:
    if not len(rows):
        return np.zeros((0, 0), np.int8)
    vectors = np.asarray(rows, np.float32)
    peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-12)
    return np.asarray(np.rint(vectors / peaks * 127), np.int8)


class EndpointEmbedder:
    def __init__(self, model: str, url: str, settings: Settings) -> None:
        self._endpoint = Endpoint(model, url, settings)

    @property
    def texts_per_request(self) -> int:
        """As far as its refusals have shown."""
        return self._endpoint.most_texts

    def embed(self, texts: Sequence[str]) -> NDArray[np.int8]:
        return quantise(self._endpoint.vectors([text[:MAX_CHARACTERS] for text in texts]))


class LocalEmbedder:
    """The mean of a sentence-transformers model's token vectors."""

    def __init__(self, model: str, settings: Settings) -> None:
        self._model = model
        self._settings = settings
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> NDArray[np.int8]:
        with self._lock:
            tokenizer, encode = self._loaded
        # One run a text: a quantised model takes its ranges from the whole batch, so that
        # a text's vector would depend on its batch mates.
        outputs = (encode(tokenizer.encode(text[:MAX_CHARACTERS]).ids) for text in texts)
        return quantise([output.mean(axis=0) if output.ndim == 2 else output for output in outputs])

    @cached_property
    def _loaded(self) -> tuple[Any, Encoder]:
        import tokenizers

        from ebbtide.stores.bert import Bert

        weights, vocabulary, *config = model_files(self._model, self._settings.downloads)
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
            encoder = Bert(weights, *config) if config else _onnx(weights, self._settings.model_threads)
            return tokenizer.compile(), encoder
        except Exception as error:  # These libraries' errors have no narrower base.
            raise ConfigurationError(f"The embedder {self._model} cannot be loaded: {error}") from None


def _onnx(graph: Path, threads: int) -> Encoder:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    inputs = [each.name for each in session.get_inputs()]

    def encode(tokens: list[int]) -> NDArray[np.float32]:
        ids = np.array([tokens], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return np.asarray(session.run(None, {name: feed[name] for name in inputs})[0][0])

    return encode
