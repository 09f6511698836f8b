"""The steps of one training run, in order."""

import argparse
import logging
import random
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file

from ebbtide.domain.detection import Thresholds
from ebbtide.settings import Settings
from ebbtide.stores import tuned
from ebbtide.stores.embedder import open_embedder
from ebbtide.stores.tuned.base import WORDS, base_file
from ebbtide.stores.tuned.detector import Detector
from ebbtide.stores.tuned.probe import EMBEDDER
from ebbtide.stores.tuned.tokens import Vocabulary
from training import chats, detector, memora, pairs, probe, tagger
from training.calibrate import calibrate, meetings
from training.chat_pairs import ChatPairs
from training.export import export, write_card
from training.fit import Trainer

SEED = 0
STEPS = ("tagger", "probe", "detector", "thresholds")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description="Train the two tuned models.")
    parser.add_argument("--memora", type=Path, help="Memora's statements, as JSON lines")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--data", type=Path, default=Path(__file__).with_name("data"))
    parser.add_argument("--out", type=Path, default=Path(tuned.__file__).parent)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("training").setLevel(logging.INFO)
    settings = Settings.load()
    embedder = open_embedder(settings.embedder, settings.embedder_url, settings)
    labelled = chats.read_all(arguments.data / "chats")
    statements = memora.read(arguments.memora) if arguments.memora else []
    base = load_file(base_file(settings, "model.safetensors"))
    del base["deberta.embeddings.position_ids"]
    words = base.pop(WORDS)
    vocabulary = Vocabulary(base_file(settings, "tokenizer.json"))

    if "tagger" in arguments.steps:
        rng, folder = _seeded(), arguments.out / "tagger_model"
        encoder = {name: weight for name, weight in base.items() if name.startswith("deberta")}
        tagging = Trainer(tagger.Tagging(vocabulary), encoder, words, rng)
        tagger.train(tagging, labelled, memora.chatter(statements), rng)
        export(encoder, tagging.adapter, tagger.Tagging.logits, folder)
        write_card(folder, "tagger")
    if "probe" in arguments.steps:
        probe.train(labelled, open_embedder(EMBEDDER, None, settings), arguments.out / "tagger_model")

    folder = arguments.out / "detector_model"
    if "detector" in arguments.steps:
        rng = _seeded()
        comparing = Trainer(detector.Comparing(vocabulary), base, words, rng)
        written = pairs.read((arguments.data / "train").glob("*.jsonl"))
        from_chats = ChatPairs(labelled, embedder, rng)
        detector.train(
            comparing, written, lambda: from_chats.draw() + memora.pairs(statements, rng), embedder, rng
        )
        export(base, comparing.adapter, detector.Comparing.logits, folder)
        write_card(folder, "change", thresholds=asdict(Thresholds(close=1.0, unsure=1.0)))
    if "thresholds" in arguments.steps:
        validation = pairs.read([arguments.data / "validation.jsonl"])
        met = meetings(validation, embedder, Detector(settings, folder))
        write_card(folder, "change", thresholds=asdict(calibrate(validation, met)))


def _seeded() -> random.Random:
    torch.manual_seed(SEED)
    return random.Random(SEED)
