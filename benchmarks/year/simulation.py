"""Living the year in Ebbtide and in a store that keeps everything, and judging what each recalls."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from statistics import mean
from typing import Any

import numpy as np

import ebbtide
from benchmarks.year import wording
from benchmarks.year.world import DAYS, Question, Said, World
from ebbtide.stores.embedder import Embedder

K = 5
START = datetime(2025, 1, 1, tzinfo=UTC)

# The slots, where None is a text that the store wrote itself, and how many candidates were ranked.
Answer = tuple[Sequence[Said | None], int]


class Clock:
    now = START

    def __call__(self) -> datetime:
        return self.now


class KeepEverything:
    """Exact cosine search over all that was ever said."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._said: list[Said] = []
        self._vectors: list[np.ndarray] = []

    def add(self, said: list[Said]) -> None:
        vectors = self._embedder.embed([each.arguments["text"] for each in said]).astype(np.float32)
        self._said += said
        self._vectors.append(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def ask(self, query: str) -> Answer:
        self._vectors = [np.concatenate(self._vectors)]
        scores = self._vectors[0] @ self._embedder.embed([query])[0]
        # Of equal texts the newest, which is the kinder order for it.
        best = np.argsort(scores, kind="stable")[::-1][:K]
        return [self._said[place] for place in best], len(self._said)


class Remembering:
    """Ebbtide with its default policy. No one gives feedback or answers a proposal."""

    def __init__(self, memory: ebbtide.Scope) -> None:
        self.memory = memory
        self.said: dict[str, Said] = {}

    def add(self, said: list[Said]) -> None:
        written = self.memory.remember_many(each.arguments for each in said)
        self.said.update(zip((each.id for each in written), said, strict=True))

    def ask(self, query: str) -> Answer:
        hits = self.memory.recall(query, k=K)
        if hits.unavailable:
            raise SystemExit(f"Recall did without {hits.unavailable}, so the figures would mean nothing.")
        return [self.said.get(hit.id) for hit in hits], hits.ranked

    def census(self) -> dict[str, Any]:
        memories = list(self.memory.list())
        facts = [(each, self.said[each.id]) for each in memories if each.id in self.said]
        facts = [(each, said) for each, said in facts if said.fact]
        outdated = [each for each, said in facts if said.stale and not each.key]
        true = {(said.fact, said.value) for _, said in facts if not said.stale}
        active = {(said.fact, said.value) for each, said in facts if each.status == "active"}
        return {
            "said": Counter(each.role for each in self.said.values()),
            "changes_with_a_key": sum(each.key is not None for each, said in facts if said.role == "change"),
            "tiers": Counter(each.tier for each in memories),
            "outdated_without_a_key": Counter(
                "closed" if each.status == "closed" else "contested" if each.contested else "missed"
                for each in outdated
            ),
            "true_facts": len(true),
            "true_facts_closed": len(true - active),
        }


def judge(questions: Sequence[Question], ask: Callable[[str], Answer]) -> dict[str, float]:
    """Shares are of K slots a question. A fact that a higher slot has given counts as a repeat."""
    rows = []
    for question in questions:
        slots, ranked = ask(question.text)
        about = [each for each in slots if each and each.fact in question.facts]
        current = [(each.fact, each.value) for each in about if not each.stale]
        rows.append(
            {
                "current_and_relevant": len(set(current)) / K,
                "repeated": (len(current) - len(set(current))) / K,
                "stale": sum(each.stale for each in slots if each) / K,
                "answer_first": bool(about) and not about[0].stale,
                "ranked": ranked,
            }
        )
    return {name: round(mean(row[name] for row in rows), 4) for name in rows[0]}


def live(memory: ebbtide.Scope, clock: Clock, embedder: Embedder, seed: int) -> Iterator[dict[str, Any]]:
    """Gives each month's figures at its end."""
    world, ours = World(seed), Remembering(memory)
    stores = {"ebbtide": ours, "keep_everything": KeepEverything(embedder)}
    for day in range(DAYS):
        midnight, said = START + timedelta(days=day), world.live(day)
        clock.now = midnight + timedelta(hours=12)
        for store in stores.values():
            store.add(said)
        clock.now = midnight + timedelta(hours=27)
        memory.maintain()
        if clock.now.month == midnight.month:
            continue
        questions = world.questions()
        possible = mean(min(K, sum(len(fact.true) for fact in each.facts)) / K for each in questions)
        month: dict[str, Any] = {
            "month": midnight.month,
            "questions": len(questions),
            "possible": round(possible, 4),
        }
        month |= {name: judge(questions, store.ask) for name, store in stores.items()}
        if day == DAYS - 1:
            for name, store in stores.items():
                month[name]["vital_missed"] = [
                    text
                    for question, text, _ in wording.VITAL
                    if not any(each and each.arguments["text"] == text for each in store.ask(question)[0])
                ]
            month["census"] = ours.census()
        yield month
