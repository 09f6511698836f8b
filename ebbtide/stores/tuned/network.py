"""Runs a shipped graph on the base weights plus its adapter, without PyTorch."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from safetensors import safe_open
from safetensors.numpy import load_file

from ebbtide.settings import Settings
from ebbtide.stores.tuned.base import POSITIONS, WORDS, base_file
from ebbtide.stores.tuned.tokens import Tokens, Vocabulary

# isort: split
import onnxruntime  # After the settings, which turn its telemetry off.

# English against the likeliest language. Terse notes look like no language, and must still pass.
MIN_ENGLISH_ODDS = 0.1

# Each takes about 100 MB, so the models share them.
_vocabulary = cache(Vocabulary)
_languages = cache(lambda: LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True))


class Network:
    def __init__(self, settings: Settings, folder: Path) -> None:
        base, vocabulary = (base_file(settings, name) for name in ("model.safetensors", "tokenizer.json"))
        # First, so that the others can reuse the memory that loading it takes.
        self._session = _session(
            folder, _merged(base, folder / "adapter.safetensors"), settings.model_threads
        )
        # Two thirds of the weights are word vectors. They stay in the mapped file, and few are ever read.
        self._words = safe_open(base, "numpy").get_slice(WORDS)  # type: ignore[no-untyped-call]
        self.vocabulary = _vocabulary(vocabulary)
        self._languages = _languages()

    def run(self, tokens: Tokens) -> list[NDArray[np.float64]]:
        """The graph's outputs, each as probabilities along its last axis."""
        words = np.concatenate([self._words[token : token + 1] for token in tokens.ids])
        feed = {"words": words[None], "token_marks": np.array([tokens.marks], dtype=np.int64)}
        odds = [np.exp(logits[0].astype(np.float64)) for logits in self._session.run(None, feed)]
        return [each / each.sum(-1, keepdims=True) for each in odds]

    def is_english(self, text: str) -> bool:
        ranking = self._languages.rank(text)
        return bool(dict(ranking)["en"] >= MIN_ENGLISH_ODDS * ranking[0][1])


def _session(folder: Path, weights: dict[str, NDArray[Any]], threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weight) for weight in weights.values()]
    options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(folder / "graph.onnx", options, ["CPUExecutionProvider"])


def _merged(base_path: Path, adapter_path: Path) -> dict[str, NDArray[Any]]:
    adapter = {name: weight.astype(np.float32) for name, weight in load_file(adapter_path).items()}
    with safe_open(base_path, "numpy") as base:
        names = {name.removesuffix(".up") for name in adapter if name.endswith(".up")} | {POSITIONS}
        weights = {name: base.get_tensor(name) for name in sorted(names)}
    for name, weight in weights.items():
        if f"{name}.up" in adapter:
            weight += adapter.pop(f"{name}.up") @ adapter.pop(f"{name}.down")
    return weights | adapter
