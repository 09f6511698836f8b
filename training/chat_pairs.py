"""Pairs for the change detector that follow from the labelled chats, worded as the product words them."""

import random
from collections.abc import Iterator
from functools import cache

from ebbtide.core.facts.rules.statements import in_context, quoted, state
from ebbtide.domain.attributes import ATTRIBUTES
from ebbtide.domain.tags import Tag
from ebbtide.stores.embedder import Embedder
from training.chats import Label, Turn
from training.mining import unit_vectors
from training.pairs import Pair

# The tagger's mistakes are put in, so that the detector learns to check a fact against its turn.
WHICH_LOST, WHO_LOST, ATTRIBUTE_WRONG = 0.15, 0.2, 0.07
NAMED_SPEAKER, WITHOUT_CONTEXT = 0.08, 0.06
MAX_TURN_CHARS = 400
_SPEAKERS = ("Mira", "Tomas", "Adaeze", "Kenji", "Lucía", "Bram")


class ChatPairs:
    def __init__(self, chats: list[list[Turn]], embedder: Embedder, rng: random.Random) -> None:
        self._chats = chats
        self._rng = rng
        self._turns = {label: turn for chat in chats for turn in chat for label in turn.labels}
        self._vector = cache(lambda text: unit_vectors(embedder, [text])[0])

    def draw(self) -> list[Pair]:
        """Every change, and a fresh sample of what changes nothing."""
        return [pair for chat in self._chats for pair in self._of_chat(chat)]

    def _of_chat(self, chat: list[Turn]) -> Iterator[Pair]:
        # What still holds, each with the first label that said it.
        holding: dict[Label, Label] = {}
        for turn in (turn for turn in chat if turn.role == "user"):
            ended = {holding.get(old) for label in turn.labels for old in label.replaces}
            spared = [old for old, first in holding.items() if first not in ended]
            for label in turn.labels:
                yield from self._of_label(label, holding, spared)
            if len(turn.text) <= MAX_TURN_CHARS:
                yield from self._of_turn(turn, [old for old in holding if old not in spared], spared)
            holding = {old: holding[old] for old in spared}
            for label in turn.labels:
                if label.mood == "holds":
                    holding[label] = holding.get(label.repeats[0], label) if label.repeats else label

    def _of_label(self, new: Label, holding: dict[Label, Label], spared: list[Label]) -> Iterator[Pair]:
        rng = self._rng
        replaced = [old for old, first in holding.items() if first in map(holding.get, new.replaces)]
        repeated = [old for old in spared if holding[old] in map(holding.get, new.repeats)]
        if replaced:
            old = rng.choice(replaced)
            yield self._pair(old, new, "replaces")
            # What was said beside the old value is not replaced with it.
            if beside := [
                each for each in self._turns[old].labels if each in spared and each not in repeated
            ]:
                yield self._pair(rng.choice(beside), new, "coexists")
        if repeated and (old := rng.choice(repeated)).value.lower() != new.value.lower():
            yield self._pair(old, new, "duplicate")
        others = self._nearest(_text(new), [old for old in spared if old not in repeated])
        if alike := [old for old in others if old.attribute == new.attribute]:
            yield self._pair(rng.choice(alike[:3]), new, "coexists")
        if (unlike := [old for old in others if old not in alike]) and rng.random() < 0.25:
            yield self._pair(rng.choice(unlike[:2]), new, "coexists")

    def _of_turn(self, turn: Turn, replaced: list[Label], spared: list[Label]) -> Iterator[Pair]:
        """A fact against a whole turn, for when the tagger finds no new value in it."""
        rng = self._rng
        if replaced and rng.random() < 0.3:
            yield Pair(self._wording(rng.choice(replaced), "user"), quoted(turn.text), "replaces", "turn")
        if spared and rng.random() < 0.2:
            old = rng.choice(self._nearest(turn.text, spared)[:2])
            yield Pair(self._wording(old, "user"), quoted(turn.text), "coexists", "turn")

    def _nearest(self, text: str, labels: list[Label]) -> list[Label]:
        return sorted(labels, key=lambda each: -float(self._vector(_text(each)) @ self._vector(text)))

    def _pair(self, old: Label, new: Label, label: str) -> Pair:
        speaker = self._rng.choice(_SPEAKERS) if self._rng.random() < NAMED_SPEAKER else "user"
        return Pair(self._wording(old, speaker), self._wording(new, speaker), label, "fact")

    def _wording(self, label: Label, speaker: str) -> str:
        rng = self._rng
        if label.mood in ("holds", "ended") and rng.random() < WITHOUT_CONTEXT:
            return _text(label, speaker)
        tag = Tag(
            label.value,
            rng.choice(list(ATTRIBUTES)) if rng.random() < ATTRIBUTE_WRONG else label.attribute,
            label.mood,
            "" if rng.random() < WHICH_LOST and label.which in self._turns[label].text else label.which,
            "" if rng.random() < WHO_LOST else label.who,
        )
        return in_context(state(tag, speaker).text, label.value, self._turns[label].text)


def _text(label: Label, speaker: str = "user") -> str:
    return state(Tag(label.value, label.attribute, label.mood, label.which, label.who), speaker).text
