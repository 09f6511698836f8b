"""Text to vectors, by a local ONNX model or an OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.settings import Settings
from ebbtide.stores.model_files import model_files

MAX_TOKENS = 256
MAX_CHARACTERS = 4096
REQUEST_TEXTS = 64
REQUEST_TIMEOUT_SECONDS = 30


class Embedder(Hashable, Protocol):
    def embed(self, texts: Sequence[str]) -> NDArray[np.int8]:
        """One row a text, each scaled to fill -127..127. Compare rows by cosine."""


def open_embedder(model: str, url: str | None, settings: Settings) -> Embedder:
    """Nothing is loaded, downloaded or contacted before the first `embed`."""
    return EndpointEmbedder(model, url, settings) if url else OnnxEmbedder(model, settings)


def quantise(rows: Sequence[Any]) -> NDArray[np.int8]:
    if not len(rows):
        return np.zeros((0, 0), np.int8)
    vectors = np.asarray(rows, np.float32)
    peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-12)
    return np.asarray(np.rint(vectors / peaks * 127), np.int8)


class OnnxEmbedder:
    """The mean of a sentence-transformers model's token vectors."""

    def __init__(self, model: str, settings: Settings) -> None:
        self._model = model
        self._settings = settings
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> NDArray[np.int8]:
        with self._lock:
            tokenizer, session, inputs = self._loaded
        rows = []
        # One run a text: a quantised model takes its ranges from the whole batch, so that
        # a text's vector would depend on its batch mates.
        for text in texts:
            ids = np.array([tokenizer.encode(text[:MAX_CHARACTERS]).ids], np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
            output = session.run(None, {name: feed[name] for name in inputs})[0][0]
            rows.append(output.mean(axis=0) if output.ndim == 2 else output)
        return quantise(rows)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, at import.
        import onnxruntime
        import tokenizers

        graph, vocabulary = model_files(self._model, self._settings.downloads)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._settings.model_threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
            session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
            return tokenizer.compile(), session, [each.name for each in session.get_inputs()]
        except Exception as error:  # onnxruntime's errors have no narrower base.
            raise ConfigurationError(f"The embedder {self._model} cannot be loaded: {error}") from None


class EndpointEmbedder:
    def __init__(self, model: str, url: str, settings: Settings) -> None:
        import openai  # Slow to import, and most installations never need it.

        key = settings.embedder_api_key
        self._model = model
        self._client = openai.OpenAI(
            base_url=url,
            api_key=key.get_secret_value() if key else "none",
            max_retries=0,
            timeout=REQUEST_TIMEOUT_SECONDS,
        )

    def embed(self, texts: Sequence[str]) -> NDArray[np.int8]:
        import openai

        # The endpoint's own message may quote the text, so it is neither repeated nor chained.
        try:
            starts = range(0, len(texts), REQUEST_TEXTS)
            return quantise([row for at in starts for row in self._ask(texts[at : at + REQUEST_TEXTS])])
        except openai.APIStatusError as error:
            problem = f"It returned HTTP {error.status_code}."
        except openai.OpenAIError:
            problem = "The request failed or timed out."
        except (AttributeError, TypeError, ValueError):
            problem = "Its reply was not one vector for each text."
        advice = "Check EBBTIDE_EMBEDDER_URL, EBBTIDE_EMBEDDER and EBBTIDE_EMBEDDER_API_KEY."
        raise Unavailable("The embedder", f"{problem} {advice}")

    def _ask(self, texts: Sequence[str]) -> NDArray[np.float32]:
        reply = self._client.embeddings.create(
            model=self._model, input=[text[:MAX_CHARACTERS] for text in texts], encoding_format="float"
        )
        rows = np.array([row.embedding for row in sorted(reply.data, key=lambda row: row.index)], np.float32)
        if rows.ndim != 2 or len(rows) != len(texts) or not rows.size or not np.isfinite(rows).all():
            raise ValueError
        return rows
