"""The pretrained weights that the change detector and the tagger adapt, pinned by checksum."""

from pathlib import Path

from ebbtide.settings import Settings
from ebbtide.stores.hub import HubModel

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
    return HubModel(MODEL, REVISION, SHA256).pinned(name, settings.downloads, settings.detector_base)
