"""Fit the probe of `core.index.rules.information` to the development set: python -m benchmarks.recall.fit_probe"""

import json
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.recall.data import DEV, conversations
from ebbtide.core.index.rules import information
from ebbtide.domain import terms
from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder

RIDGE = 2


def main() -> None:
    texts, points, wanted = [], [], []
    for _, turns, questions in conversations(DEV):
        for _, session in groupby(turns, key=lambda turn: turn["session"]):
            said = [turn["text"] for turn in session]
            for at, (before, text, reply) in enumerate(zip(["", *said], said, [*said[1:], ""], strict=False)):
                points.append(
                    information.points(information.Turn(text, at + 1, terms.analyse(before).asks, reply))
                )
            texts += said
        evidence = [each["evidence"] for each in questions]
        wanted += [sum((turn["metadata"]["turn"] in ids) / len(ids) for ids in evidence) for turn in turns]
    settings = Settings.load()
    vectors = open_embedder(settings.embedder, None, settings).embed(texts).astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    features = np.c_[np.array(points) / 10, vectors]
    features -= features.mean(axis=0)
    weights = np.linalg.solve(
        features.T @ features + RIDGE * np.eye(features.shape[1]), features.T @ np.sqrt(wanted)
    )
    direction = weights[1:] / weights[0] * 10
    offset = -float((vectors @ direction).mean())
    probe = {"model": settings.embedder, "offset": round(offset, 2), "direction": direction.round(2).tolist()}
    Path(information.__file__).with_name("information_probe.json").write_text(json.dumps(probe) + "\n")


if __name__ == "__main__":
    main()
