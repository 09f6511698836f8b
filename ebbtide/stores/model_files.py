"""Finds an embedding model's graph and tokenizer, in a folder or on the model hub."""

import hashlib
import os
from pathlib import Path

from ebbtide.errors import ConfigurationError, Unavailable

GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
PINNED_SHA256 = {
    "Xenova/all-MiniLM-L6-v2": (
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    ),
}


def model_files(model: str, downloads: Path) -> tuple[Path, Path]:
    """The graph and the tokenizer. The hub is asked only for what the cache lacks."""
    if Path(model).is_dir():
        graph = next((path for name in GRAPHS if (path := Path(model, name)).is_file()), None)
        if graph is None or not Path(model, TOKENIZER).is_file():
            raise _incomplete(model)
        return graph, Path(model, TOKENIZER)
    cache = downloads / "models"
    files = _from_hub(model, GRAPHS, cache), _from_hub(model, (TOKENIZER,), cache)
    for path, expected in zip(files, PINNED_SHA256.get(model, ()), strict=False):
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise ConfigurationError(
                    f"{path} does not have the pinned checksum. Delete {path.resolve()} to download it again."
                )
    return files


def _from_hub(model: str, names: tuple[str, ...], cache: Path) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(model, name, cache_dir=cache), str):
                return Path(cached)
        for name in names:
            try:
                return Path(hf_hub_download(model, name, cache_dir=cache))
            except errors.RemoteEntryNotFoundError:
                continue
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        pass
    except Exception as error:  # The hub's client lets its transport's errors through.
        advice = f"{model} could not be downloaded to {cache}. EBBTIDE_EMBEDDER may also name a folder."
        raise Unavailable("The model hub", advice) from error
    raise _incomplete(model)


def _incomplete(model: str) -> ConfigurationError:
    return ConfigurationError(
        f"The embedder {model} must be a folder or a hub model with {TOKENIZER} and onnx/model.onnx."
    )
