"""Training the fact tagger on the labelled chats."""

import logging
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ebbtide.domain.attributes import ATTRIBUTES
from ebbtide.domain.pieces import closing_question
from ebbtide.domain.tags import MOODS
from ebbtide.stores.tuned.tagger import BEGINS, CONTINUES, OUTSIDE
from ebbtide.stores.tuned.tokens import Tokens, Vocabulary, Word
from training.chats import Label, Turn
from training.fit import Trainer
from training.network import tag_logits, tagger_head

log = logging.getLogger(__name__)

EPOCHS = 5
JOINED_SHARE = 0.25
LOWER_CASE_SHARE = 0.12
SWAPPED_SHARE = 0.35
IDLE_QUESTION_SHARE = 0.12
IGNORED = -100

_PRONOUN = re.compile(r"\b(?:s?he|his|her|they|their)\b", re.I)
_NAMES = list(ATTRIBUTES)


@dataclass(frozen=True)
class Example:
    question: str
    text: str
    labels: tuple[Label, ...]


class Tagging:
    batch_tokens = 500
    head = staticmethod(tagger_head)
    logits = staticmethod(tag_logits)

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._read = cache(vocabulary.turn)

    def tokens(self, example: Example) -> Tokens:
        return self._read(example.question, example.text)[0]

    def losses(self, batch: list[Example], logits: tuple[Tensor, ...]) -> Tensor:
        places, attributes, moods, pointers = logits
        # For each token: its place, attribute, mood and four pointers, and its share of its value.
        targets = torch.full((*places.shape[:2], 7), IGNORED)
        shares = torch.zeros(places.shape[:2])
        for row, example in enumerate(batch):
            words = self._read(example.question, example.text)[1]
            targets[row, [t for word in words if not word.in_question for t in word.tokens], 0] = OUTSIDE
            for label in example.labels:
                if span := _covering(words, False, label.start, label.start + len(label.value)):
                    inside = slice(span[0].tokens.start, span[-1].tokens.stop)
                    edges = [
                        at for name in (label.which, label.who) for at in _edges(example, words, label, name)
                    ]
                    classes = CONTINUES, _NAMES.index(label.attribute), MOODS.index(label.mood)
                    targets[row, inside] = torch.tensor([*classes, *edges])
                    targets[row, list(span[0].tokens), 0] = BEGINS
                    shares[row, inside] = 1 / (inside.stop - inside.start)
        place, attribute, mood, *pointed = (
            F.cross_entropy(each.transpose(1, 2), targets[..., at], reduction="none")
            for at, each in enumerate((places, attributes, moods, *pointers.unbind(1)))
        )
        return (0.5 * place + shares * (attribute + mood + 0.4 * sum(pointed))).sum(1)


def train(trainer: Trainer[Example], chats: list[list[Turn]], chatter: list[str], rng: random.Random) -> None:
    """Each epoch varies the turns afresh, and takes a new share of the chatter, which states no fact."""
    written = [
        Example(
            closing_question(chat[at - 1].text) if _answers(chat, at) else "", turn.text, tuple(turn.labels)
        )
        for chat in chats
        for at, turn in enumerate(chat)
        if turn.role == "user"
    ]
    for epoch in range(EPOCHS):
        examples = [*written, *(Example("", text, ()) for text in chatter[epoch::EPOCHS])]
        losses = trainer.epoch(list(_varied(examples, rng)), epoch / EPOCHS, (epoch + 1) / EPOCHS)
        log.info("%d examples, mean loss %.3f", len(losses), sum(losses.values()) / len(losses))


def _answers(chat: list[Turn], at: int) -> bool:
    return at > 0 and chat[at - 1].role == "assistant"


def _varied(examples: list[Example], rng: random.Random) -> Iterator[Example]:
    questions = [example.question for example in examples if example.question]
    names = defaultdict(list)
    for label in (label for example in examples for label in example.labels if label.value[0].isupper()):
        names[label.attribute].append(label.value)
    waiting = rng.sample(examples, len(examples))
    while waiting:
        example = waiting.pop()
        if waiting and not waiting[-1].question and rng.random() < JOINED_SHARE:
            example = _joined(example, waiting.pop())
        for at, label in enumerate(example.labels):
            if label.value[0].isupper() and label.start and rng.random() < SWAPPED_SHARE:
                example = _with_value(example, at, rng.choice(names[label.attribute]))
        if example.text.isascii() and rng.random() < LOWER_CASE_SHARE:
            example = replace(example, text=example.text.lower())
        # A real assistant ends most turns with a question, and most of them go unanswered.
        if not example.question and len(example.text) > 60 and rng.random() < IDLE_QUESTION_SHARE:
            example = replace(example, question=rng.choice(questions))
        yield example


def _joined(one: Example, other: Example) -> Example:
    opening = one.text + (" " if one.text[-1] in ".!?" else ". ")
    moved = (replace(label, start=label.start + len(opening)) for label in other.labels)
    return Example(one.question, opening + other.text, (*one.labels, *moved))


def _with_value(example: Example, at: int, value: str) -> Example:
    old = example.labels[at]
    text = example.text[: old.start] + value + example.text[old.start + len(old.value) :]
    later = (
        replace(each, start=each.start + len(value) - len(old.value)) for each in example.labels[at + 1 :]
    )
    return Example(example.question, text, (*example.labels[:at], replace(old, value=value), *later))


def _covering(words: list[Word], in_question: bool, start: int, end: int) -> list[Word]:
    return [
        word for word in words if word.in_question is in_question and word.start < end and word.end > start
    ]


def _edges(example: Example, words: list[Word], label: Label, name: str) -> tuple[int, int]:
    """The first tokens of the first and last words of `name`, where it stands nearest to the value."""
    if not name:
        return 0, 0
    exact = re.compile(re.escape(name), re.I)
    tries = [(False, exact), (True, exact), *([(False, _PRONOUN)] if name == label.who else [])]
    for in_question, pattern in tries:
        found = pattern.finditer(example.question if in_question else example.text)
        match = min(found, key=lambda each: abs(each.start() - label.start), default=None)
        if match and (span := _covering(words, in_question, *match.span())):
            return span[0].tokens.start, span[-1].tokens.start
    return IGNORED, IGNORED
