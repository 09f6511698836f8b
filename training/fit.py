"""The training loop of both models, made to go as far as it can on a CPU."""

import logging
import random
from collections.abc import Iterator, Sequence
from typing import Generic, Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ebbtide.stores.tuned.tokens import WINDOW_TOKENS, Tokens
from training.network import Weights, new_adapter

log = logging.getLogger(__name__)

Example = TypeVar("Example")

LEARNING_RATE = 1.5e-3
WARM_UP_SHARE = 0.05


class Task(Protocol[Example]):
    batch_tokens: int

    def head(self) -> Weights: ...

    def tokens(self, example: Example) -> Tokens: ...

    def logits(self, w: Weights, words: Tensor, marks: Tensor, padding: Tensor) -> tuple[Tensor, ...]: ...

    def losses(self, batch: list[Example], logits: tuple[Tensor, ...]) -> Tensor: ...


class Trainer(Generic[Example]):
    def __init__(self, task: Task[Example], base: Weights, words: Tensor, rng: random.Random) -> None:
        self.adapter = new_adapter(base, task.head())
        self._task = task
        self._weights = base | self.adapter
        self._words = words
        self._rng = rng
        new = [w for name, w in self.adapter.items() if name not in base]
        pretrained = [w for name, w in self.adapter.items() if name in base]
        self._optimizer = torch.optim.AdamW(
            [{"params": new, "share": 1.0}, {"params": pretrained, "share": 0.2}],
            betas=(0.9, 0.99),
            fused=True,
        )

    @torch.no_grad()
    def measure(self, examples: Sequence[Example]) -> dict[Example, float]:
        """The loss of each."""
        return {
            example: loss
            for batch in self._batches(examples)
            for example, loss in zip(batch, self._losses(batch).tolist(), strict=True)
        }

    def epoch(self, examples: Sequence[Example], start: float, end: float) -> dict[Example, float]:
        """One pass, which takes the learning rate from `start` to `end` of its schedule. Gives each loss."""
        batches = list(self._batches(examples))
        self._rng.shuffle(batches)
        # Every example weighs the same, whether it is in a batch of many short ones or of a few long ones.
        usual_size = len(examples) / len(batches)
        seen: dict[Example, float] = {}
        for at, batch in enumerate(batches, 1):
            progress = start + (end - start) * at / len(batches)
            losses = self._losses(batch)
            self._optimizer.zero_grad()
            (losses.sum() / usual_size).backward()
            torch.nn.utils.clip_grad_norm_(self.adapter.values(), 1.0, foreach=True)
            for group in self._optimizer.param_groups:
                group["lr"] = LEARNING_RATE * group["share"] * min(progress / WARM_UP_SHARE, 1 - progress)
            self._optimizer.step()
            seen.update(zip(batch, losses.tolist(), strict=True))
            if at % 50 == 0:
                recent = list(seen.values())[-500:]
                log.info("%.0f%%, loss %.3f", 100 * progress, sum(recent) / len(recent))
        return seen

    def _losses(self, batch: list[Example]) -> Tensor:
        tokens = [self._task.tokens(example) for example in batch]
        ids = pad_sequence([torch.tensor(each.ids) for each in tokens], batch_first=True)
        marks = pad_sequence([torch.tensor(each.marks) for each in tokens], batch_first=True)
        logits = self._task.logits(self._weights, self._words[ids], marks, (ids == 0) * -1e9)
        return self._task.losses(batch, logits)

    def _batches(self, examples: Sequence[Example]) -> Iterator[list[Example]]:
        """Examples of nearly one length, so that almost nothing is padding."""
        length = {example: len(self._task.tokens(example).ids) for example in examples}
        batch: list[Example] = []
        for example in sorted(examples, key=lambda each: (length[each], self._rng.random())):
            if length[example] > WINDOW_TOKENS:
                break
            if (len(batch) + 1) * length[example] > self._task.batch_tokens:
                yield batch
                batch = []
            batch.append(example)
        yield batch
