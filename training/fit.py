"""The training loop, made to go as far as it can on two CPU cores."""

import logging
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from ebbtide.stores.detector_tokens import WINDOW_TOKENS, PairTokenizer
from training.network import Weights, logits, new_adapter
from training.pairs import LABELS, Pair

log = logging.getLogger(__name__)

LEARNING_RATE = 1.5e-3
WARM_UP_SHARE = 0.05
BATCH_TOKENS = 400
BATCHES_PER_STEP = 2
LEARNT_LOSS = 0.03


class Trainer:
    """Each batch of a step runs on its own thread: that scales better than splitting small matrices."""

    def __init__(self, base: Weights, words: Tensor, tokenize: PairTokenizer, rng: random.Random) -> None:
        self.adapter = new_adapter(base)
        self.losses: dict[Pair, float] = {}
        self._weights = base | self.adapter
        self._words = words
        self._tokens = cache(lambda pair: tokenize(pair.old, pair.new))
        self._rng = rng
        factors = [w for name, w in self.adapter.items() if name.endswith((".up", ".down", "marks"))]
        others = [w for name, w in self.adapter.items() if not name.endswith((".up", ".down", "marks"))]
        self._optimizer = torch.optim.AdamW(
            [{"params": factors, "share": 1.0}, {"params": others, "share": 0.2}],
            betas=(0.9, 0.99),
            fused=True,
        )

    def worth_repeating(self) -> list[Pair]:
        """Pairs that were still hard when last seen."""
        return [pair for pair, loss in self.losses.items() if loss > LEARNT_LOSS]

    def agreement(self, pairs: list[Pair]) -> dict[Pair, float]:
        """The probability that the model gives to each pair's label."""

        @torch.no_grad()
        def of(batch: list[Pair]) -> list[tuple[Pair, float]]:
            return list(zip(batch, (-self._losses(batch)).exp().tolist(), strict=True))

        with ThreadPoolExecutor(BATCHES_PER_STEP) as threads:
            return dict(chain.from_iterable(threads.map(of, self._batches(pairs))))

    def epoch(self, pairs: list[Pair], start: float, end: float) -> None:
        """One pass, which takes the learning rate from `start` to `end` of its schedule."""
        batches = list(self._batches(pairs))
        self._rng.shuffle(batches)
        with ThreadPoolExecutor(BATCHES_PER_STEP) as threads:
            for at in range(0, len(batches), BATCHES_PER_STEP):
                progress = start + (end - start) * (at + 1) / len(batches)
                self._step(threads, batches[at : at + BATCHES_PER_STEP], progress)
                if at % 100 == 0:
                    log.info("%.0f%%", 100 * progress)
        for label in LABELS:
            losses = [self.losses[p] for p in pairs if p.label == label and p in self.losses]
            log.info("%s: %d pairs, mean loss %.3f", label, len(losses), sum(losses) / max(len(losses), 1))

    def _step(self, threads: ThreadPoolExecutor, batches: list[list[Pair]], progress: float) -> None:
        results = list(threads.map(partial(self._gradients, count=sum(map(len, batches))), batches))
        for batch, (losses, _) in zip(batches, results, strict=True):
            self.losses.update(zip(batch, losses, strict=True))
        for weight, *gradients in zip(self.adapter.values(), *(found for _, found in results), strict=True):
            weight.grad = sum(gradients[1:], gradients[0]).contiguous()
        torch.nn.utils.clip_grad_norm_(self.adapter.values(), 1.0, foreach=True)
        for group in self._optimizer.param_groups:
            group["lr"] = LEARNING_RATE * group["share"] * min(progress / WARM_UP_SHARE, 1 - progress)
        self._optimizer.step()

    def _gradients(self, batch: list[Pair], count: int) -> tuple[list[float], tuple[Tensor, ...]]:
        losses = self._losses(batch)
        return losses.tolist(), torch.autograd.grad(losses.sum() / count, list(self.adapter.values()))

    def _losses(self, batch: list[Pair]) -> Tensor:
        tokens = [self._tokens(pair) for pair in batch]
        ids = pad_sequence([torch.tensor(each.ids) for each in tokens], batch_first=True)
        marks = pad_sequence([torch.tensor(each.marks) for each in tokens], batch_first=True)
        found = logits(self._weights, self._words[ids], marks, (ids == 0) * -1e9)
        return F.cross_entropy(found, torch.tensor([LABELS.index(p.label) for p in batch]), reduction="none")

    def _batches(self, pairs: list[Pair]) -> Iterator[list[Pair]]:
        """Pairs of nearly one length, so that almost nothing is padding."""
        length = {pair: len(self._tokens(pair).ids) for pair in pairs}
        batch: list[Pair] = []
        for pair in sorted(pairs, key=lambda pair: (length[pair], self._rng.random())):
            if length[pair] > WINDOW_TOKENS:
                break
            if (len(batch) + 1) * length[pair] > BATCH_TOKENS:
                yield batch
                batch = []
            batch.append(pair)
        yield batch
