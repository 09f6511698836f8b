"""Finds an embedding model's files, in a folder or on the model hub."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ebbtide.errors import ConfigurationError
from ebbtide.stores.hub import HubModel

GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
_LAYOUTS = [*((graph, TOKENIZER) for graph in GRAPHS), ("model.safetensors", TOKENIZER, "config.json")]

# Stored vectors were made with these revisions. A newer one needs another name.
ENGLISH = HubModel(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
)
MULTILINGUAL = HubModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    {
        "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        TOKENIZER: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
        "config.json": "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
    },
)
# The multilingual model's name on the hub stays unpinned: a database may hold vectors of its ONNX graph.
BUILT_IN = {ENGLISH.name: ENGLISH, "multilingual": MULTILINGUAL}


def model_files(model: str, downloads: Path) -> list[Path]:
    """The weights, the tokenizer and, for safetensors, the config. A hub model may end in @revision."""
    if built_in := BUILT_IN.get(model):
        return [built_in.pinned(name, downloads) for name in built_in.sha256]
    if Path(model).is_dir():
        files = _first_layout(lambda name: path if (path := Path(model, name)).is_file() else None)
    else:
        name, _, revision = model.partition("@")
        hub = HubModel(name, revision or None)
        cached, fetched = (partial(find, downloads=downloads) for find in (hub.cached, hub.fetch))
        files = _first_layout(cached) or _first_layout(fetched)
    if not files:
        raise ConfigurationError(
            f"The embedder {model} must be a folder or a hub model with {TOKENIZER}, and with "
            "onnx/model.onnx or else model.safetensors and config.json. Check EBBTIDE_EMBEDDER."
        )
    return files


def _first_layout(find: Callable[[str], Path | None]) -> list[Path]:
    for weights, *others in _LAYOUTS:
        if found := find(weights):
            rest = list(filter(None, map(find, others)))
            return [found, *rest] if len(rest) == len(others) else []
    return []
