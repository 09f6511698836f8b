"""The steps of one training run, in order."""

import argparse
import hashlib
import json
import logging
import random
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file

from ebbtide.domain.detection import Thresholds
from ebbtide.settings import Settings
from ebbtide.stores.detector import SHIPPED, Detector
from ebbtide.stores.detector_base import UNUSED, WORDS, base_file
from ebbtide.stores.detector_tokens import PairTokenizer
from ebbtide.stores.embedder import Embedder, open_embedder
from training.calibrate import calibrate, meetings
from training.export import export
from training.fit import Trainer
from training.mining import AGREEMENT_NEEDED, negatives, neighbours
from training.pairs import Pair, about_someone_else, read, reversed_pairs

log = logging.getLogger(__name__)

SEED = 0
EPOCHS = 4
WRITTEN_SHARE_REPEATED = 0.5
SCREENED_PER_EPOCH = 2_500
MINED_PER_EPOCH = 900
SIMILARITY_JITTER = 0.3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description="Train the change detector.")
    parser.add_argument("--data", type=Path, default=Path(__file__).with_name("data"))
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument(
        "--calibrate-only", action="store_true", help="set the thresholds of the model in --out"
    )
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("training").setLevel(logging.INFO)
    settings = Settings.load()
    embedder = open_embedder(settings.embedder, settings.embedder_url, settings)

    if not arguments.calibrate_only:
        train(read((arguments.data / "train").glob("*.jsonl")), embedder, settings, arguments.out)
        write_card(arguments.out, Thresholds(close=1.0, unsure=1.0))
    validation = read([arguments.data / "validation.jsonl"])
    met = meetings(validation, embedder, Detector(settings, arguments.out))
    write_card(arguments.out, calibrate(validation, met))


def train(written: list[Pair], embedder: Embedder, settings: Settings, out: Path) -> None:
    """Each epoch takes what is still hard, a share of the rest, and negatives not seen before."""
    rng = random.Random(SEED)
    torch.manual_seed(SEED)
    derived = [*reversed_pairs(written), *about_someone_else(written, rng)]
    rng.shuffle(derived)
    similarity = neighbours(written, embedder)
    # The product meets distant neighbours far more often than this dense data does, so they come first.
    candidates = sorted(similarity, key=lambda pair: similarity[pair] + rng.random() * SIMILARITY_JITTER)
    log.info("%d written pairs, %d derived, %d neighbours", len(written), len(derived), len(candidates))

    base = load_file(base_file(settings, "model.safetensors"))
    del base[UNUSED]
    words = base.pop(WORDS)
    trainer = Trainer(base, words, PairTokenizer(base_file(settings, "tokenizer.json")), rng)
    for epoch in range(EPOCHS):
        screened = candidates[epoch::EPOCHS][:SCREENED_PER_EPOCH]
        if epoch == 0:
            mined = [pair for pair in screened if similarity[pair] < AGREEMENT_NEEDED[0][0]]
        else:
            mined = negatives(similarity, trainer.agreement(screened))
        pairs = [
            *trainer.worth_repeating(),
            *(pair for pair in written if epoch == 0 or rng.random() < WRITTEN_SHARE_REPEATED),
            *derived[epoch::EPOCHS],
            *mined[:MINED_PER_EPOCH],
        ]
        trainer.epoch(list(dict.fromkeys(pairs)), epoch / EPOCHS, (epoch + 1) / EPOCHS)
    export(base, trainer.adapter, out)


def write_card(out: Path, thresholds: Thresholds) -> None:
    digest = hashlib.sha256((out / "adapter.safetensors").read_bytes()).hexdigest()
    card = {"version": f"change-{digest[:8]}", "thresholds": asdict(thresholds)}
    (out / "model.json").write_text(json.dumps(card, indent=2) + "\n")
