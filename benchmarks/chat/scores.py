"""Whether recall gives the current answer after `observe`. docs/benchmarks/chat.md defines the scores."""

import json
import random
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import ebbtide

K = 5
UNRELATED_TURNS = 20
SETTLE_S = 3_600

Row = dict[str, Any]
Outcome = tuple[str, bool]


def marked(hit: ebbtide.Memory) -> bool:
    return hit.status == "closed" or hit.stale or hit.outdated


def holds(text: str, word: str) -> bool:
    """A label may be a stem, such as "peanut" for "peanuts"."""
    return bool(re.search(rf"(?<!\w){re.escape(word)}", text, re.I))


def chat_messages(chat: Row) -> list[Row]:
    return [{"role": turn["role"], "content": turn["text"], "at": turn["at"]} for turn in chat["turns"]]


def of_chat(memory: ebbtide.Scope, chat: Row) -> Iterator[Outcome]:
    for question in chat["questions"]:
        yield (
            "changed facts right" if question["stale"] else "stable facts right",
            is_right(memory, chat, question),
        )
    for fact in (each for each in memory.list() if each.attribute):
        # The labels name the answers that are still true at the end, and not every fact.
        if any(holds(fact.text.rpartition(": ")[2], each["must"]) for each in chat["questions"]):
            yield "true facts closed", fact.status == "closed"


def is_right(memory: ebbtide.Scope, chat: Row, question: Row) -> bool:
    unmarked = [hit for hit in memory.recall(question["ask"], k=K) if not marked(hit)]
    earlier = [hit for hit in unmarked if question["stale"] and hit.valid_from < _changed_at(chat, question)]
    found = any(holds(hit.text, question["must"]) for hit in unmarked)
    return found and not any(holds(hit.text, question["stale"]) for hit in earlier)


def _changed_at(chat: Row, question: Row) -> datetime:
    """When the user first gave the new value, after having given the old one."""
    said = [turn for turn in chat["turns"] if turn["role"] == "user"]
    start = next((at for at, turn in enumerate(said) if holds(turn["text"], question["stale"])), 0)
    change = next((turn for turn in said[start + 1 :] if holds(turn["text"], question["must"])), said[-1])
    return datetime.fromisoformat(change["at"])


def updates(folder: Path) -> Iterator[tuple[Row, list[Row]]]:
    """Each question with its messages: its own turns, and unrelated ones from before, between and after."""
    questions, others = (
        [json.loads(line) for line in (folder / name).read_text().splitlines()]
        for name in ("questions.jsonl", "other-turns.jsonl")
    )
    for question in questions:
        rng = random.Random(question["id"])
        own = [
            turn | {"at": datetime.fromisoformat(turn["at"]), "metadata": {"turn": side}}
            for side in ("old", "new")
            for turn in question[side]
        ]
        start, end = own[0]["at"] - timedelta(days=30), own[-1]["at"] + timedelta(days=30)
        around = [
            turn | {"at": start + (end - start) * rng.random()}
            for turn in rng.sample(others, UNRELATED_TURNS)
        ]
        yield question, sorted(own + around, key=lambda turn: turn["at"])


def of_update(memory: ebbtide.Scope, question: Row) -> Outcome:
    hits = memory.recall(question["question"], k=K)
    if question["about"] == "past":
        return "questions about the past right", any(hit.metadata.get("turn") == "old" for hit in hits)
    current = {hit.metadata.get("turn") for hit in hits if not marked(hit)}
    return "questions about the present right", "new" in current and "old" not in current
