"""The pretrained weights that the change detector and the tagger adapt, pinned by checksum."""

import hashlib
import os
from pathlib import Path

from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.settings import Settings

MODEL = "cross-encoder/nli-deberta-v3-xsmall"
REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
SHA256 = {
    "model.safetensors": "4e4fc4977f8d29d2a164255c8f69b9d6c158deeb309bb5e70445b94666ccd9e9",
    "tokenizer.json": "5124ef2ead1a10a717703bc436de7f353da76d6340e4587719b42b1693707964",
}
WORDS = "deberta.embeddings.word_embeddings.weight"
POSITIONS = "deberta.encoder.rel_embeddings.weight"


def base_file(settings: Settings, name: str) -> Path:
    """One of the base model's files, from EBBTIDE_DETECTOR_BASE or else the model hub."""
    path = settings.detector_base / name if settings.detector_base else _from_hub(name, settings.downloads)
    advice = f"It must be {name} of {MODEL}, revision {REVISION}."
    try:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ConfigurationError(
            f"The change detector cannot read {path}: {error.strerror}. {advice}"
        ) from None
    if checksum != SHA256[name]:
        raise ConfigurationError(f"{path} has the wrong checksum. {advice} Delete or replace it.")
    return path


def _from_hub(name: str, downloads: Path) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cache = downloads / "models"
    cached = try_to_load_from_cache(MODEL, name, cache_dir=cache, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(MODEL, name, revision=REVISION, cache_dir=cache))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        advice = f"Check the network, or set EBBTIDE_DETECTOR_BASE to a folder with the files of {MODEL}."
        raise Unavailable("The model hub", advice) from error
