"""A BERT encoder in numpy, for an embedder that is published as safetensors."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

_WORDS = "embeddings.word_embeddings.weight"

Floats = NDArray[np.float32]


class Bert:
    def __init__(self, weights: Path, config: Path) -> None:
        shape = json.loads(config.read_text())
        kind = shape["model_type"], shape["hidden_act"], shape.get("position_embedding_type", "absolute")
        if kind != ("bert", "gelu", "absolute"):
            raise ValueError("only a plain BERT runs from safetensors, so export it to ONNX")
        self._layers, self._heads = shape["num_hidden_layers"], shape["num_attention_heads"]
        self._epsilon = shape["layer_norm_eps"]
        file = safe_open(weights, "numpy")
        # Most of a multilingual model is word vectors. They stay in the mapped file, and few are ever read.
        self._words = file.get_slice(_WORDS)  # type: ignore[no-untyped-call]
        self._weights: dict[str, Floats] = {
            name: file.get_tensor(name).astype(np.float32, copy=False)  # type: ignore[no-untyped-call]
            for name in set(file.keys()) - {_WORDS}  # type: ignore[no-untyped-call]
        }

    def __call__(self, ids: list[int]) -> Floats:
        """A vector for each token of one text."""
        states = np.concatenate([self._words[token : token + 1] for token in ids], dtype=np.float32)
        states += self._weights["embeddings.position_embeddings.weight"][: len(ids)]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalised("embeddings", states)
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            mixed = self._attend(f"{layer}.attention.self", states)
            states += self._linear(f"{layer}.attention.output.dense", mixed)
            states = self._normalised(f"{layer}.attention.output", states)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._normalised(
                f"{layer}.output", states + self._linear(f"{layer}.output.dense", widened)
            )
        return states

    def _attend(self, name: str, states: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{name}.{part}", states).reshape(len(states), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        odds = np.exp(scores - scores.max(-1, keepdims=True))
        return np.asarray((odds / odds.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(states.shape))

    def _linear(self, name: str, states: Floats) -> Floats:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalised(self, name: str, states: Floats) -> Floats:
        unit = (states - states.mean(-1, keepdims=True)) / np.sqrt(
            states.var(-1, keepdims=True) + self._epsilon
        )
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(unit * scale + shift)


def _gelu(values: Floats) -> Floats:
    """The tanh form, since numpy has no erf."""
    return np.asarray(0.5 * values * (1 + np.tanh(0.7978846 * values * (1 + 0.044715 * values * values))))
