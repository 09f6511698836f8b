"""Training the change detector on written pairs, and on pairs that follow from other data."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ebbtide.stores.embedder import Embedder
from ebbtide.stores.tuned.tokens import Tokens, Vocabulary
from training.fit import Trainer
from training.mining import AGREEMENT_NEEDED, negatives, neighbours
from training.network import pair_logits
from training.pairs import LABELS, Pair, about_someone_else, reversed_pairs

log = logging.getLogger(__name__)

EPOCHS = 3
LEARNT_LOSS = 0.1
SHARE_REPEATED = 0.5
SCREENED_PER_EPOCH = 2_000
MINED_PER_EPOCH = 900
SIMILARITY_JITTER = 0.3


class Comparing:
    batch_tokens = 900
    head = dict
    logits = staticmethod(pair_logits)

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._read = cache(vocabulary.pair)

    def tokens(self, pair: Pair) -> Tokens:
        return self._read(pair.old, pair.new)

    def losses(self, batch: list[Pair], logits: tuple[Tensor, ...]) -> Tensor:
        return F.cross_entropy(
            logits[0], torch.tensor([LABELS.index(p.label) for p in batch]), reduction="none"
        )


def train(
    trainer: Trainer[Pair],
    written: list[Pair],
    draw: Callable[[], list[Pair]],
    embedder: Embedder,
    rng: random.Random,
) -> None:
    """Each epoch takes what is still hard, a share of the rest, and negatives not seen before."""
    derived = [*reversed_pairs(written), *about_someone_else(written, rng)]
    rng.shuffle(derived)
    similarity = neighbours(written, embedder)
    # The product meets distant neighbours far more often than this dense data does, so they come first.
    candidates = sorted(similarity, key=lambda pair: similarity[pair] + rng.random() * SIMILARITY_JITTER)
    log.info("%d written pairs, %d derived, %d neighbours", len(written), len(derived), len(candidates))
    losses: dict[Pair, float] = {}
    for epoch in range(EPOCHS):
        screened = candidates[epoch::EPOCHS][:SCREENED_PER_EPOCH]
        if epoch == 0:
            mined = [pair for pair in screened if similarity[pair] < AGREEMENT_NEEDED[0][0]]
        else:
            agreement = {pair: math.exp(-loss) for pair, loss in trainer.measure(screened).items()}
            mined = negatives(similarity, agreement)
        pairs = [
            *(
                pair
                for pair in written
                if losses.get(pair, math.inf) > LEARNT_LOSS or rng.random() < SHARE_REPEATED
            ),
            *draw(),
            *derived[epoch::EPOCHS],
            *mined[:MINED_PER_EPOCH],
        ]
        seen = trainer.epoch(list(dict.fromkeys(pairs)), epoch / EPOCHS, (epoch + 1) / EPOCHS)
        losses |= seen
        _report(seen)


def _report(losses: dict[Pair, float]) -> None:
    groups = defaultdict(list)
    for pair, loss in losses.items():
        groups[
            pair.type if pair.type in ("fact", "turn", "memora", "mined") else "written", pair.label
        ].append(loss)
    for (source, label), found in sorted(groups.items()):
        log.info("%s, %s: %d pairs, mean loss %.3f", source, label, len(found), sum(found) / len(found))
