"""Pairs and chatter from Memora's messages (geniesinc/Memora, Apache 2.0), by the labels of its simulator."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from training.pairs import Pair

Row = dict[str, Any]


def read(file: Path) -> list[Row]:
    rows = map(json.loads, file.read_text().splitlines())
    return [{**row, **row.get("details", {}), "text": row["messages"][0]} for row in rows]


def chatter(rows: list[Row]) -> list[str]:
    return [row["text"] for row in rows if row["type"] == "nothing"]


def pairs(rows: list[Row], rng: random.Random) -> list[Pair]:
    found = (*_tastes(rows, rng), *_tasks(rows, rng), *_goals(rows, rng), *_events(rows, rng))
    return [Pair(old, new, label, "memora") for old, new, label in found if old != new]


def _tastes(rows: list[Row], rng: random.Random) -> Iterator[tuple[str, str, str]]:
    tastes = [row for row in rows if row["type"] == "preference"]
    added = defaultdict(list)
    for row in tastes:
        if row["operation"] == "add" and _naming(row["item"]).search(row["text"]):
            added[row["subcategory"], row["preference"]].append(row)
    for row in tastes:
        item = row.get("old_item", row["item"])
        alike = added[row["subcategory"], row.get("old_preference", row["preference"])]
        others = [each for each in alike if each["item"] not in (item, row["item"])]
        if others and rng.random() < (0.25 if row["operation"] == "add" else 0.6):
            yield rng.choice(others)["text"], row["text"], "coexists"
        if alike and row["operation"] != "add":
            old = next((each for each in alike if each["item"] == item), rng.choice(alike))
            yield item.join(_naming(old["item"]).split(old["text"])), row["text"], "replaces"


def _tasks(rows: list[Row], rng: random.Random) -> Iterator[tuple[str, str, str]]:
    tasks = [row for row in rows if row.get("category") == "todo_list"]
    added = [row for row in tasks if row["operation"] == "add"]
    for row in (row for row in tasks if row["operation"] == "delete"):
        same = [each for each in added if each["item"]["description"] == row["item"]["description"]]
        if same:
            yield rng.choice(same)["text"], row["text"], "replaces"
        yield rng.choice([each for each in added if each not in same])["text"], row["text"], "coexists"


def _goals(rows: list[Row], rng: random.Random) -> Iterator[tuple[str, str, str]]:
    goals = [row for row in rows if row["type"] == "goal"]
    for row in goals:
        alike = [each for each in goals if each["subcategory"] == row["subcategory"]]
        if moved := [each for each in alike if each["item"] != row["item"]]:
            yield rng.choice(moved)["text"], row["text"], "replaces"
        yield rng.choice([each for each in goals if each not in alike])["text"], row["text"], "coexists"


def _events(rows: list[Row], rng: random.Random) -> Iterator[tuple[str, str, str]]:
    """One day's expense or walk does not replace another's."""
    events = defaultdict(list)
    for row in rows:
        if row.get("category") in ("food_expenses", "step_tracker"):
            events[row["item"].get("expense_type")].append(row["text"])
    for texts in events.values():
        yield from ((rng.choice(texts), text, "coexists") for text in texts if rng.random() < 0.3)


def _naming(item: str) -> re.Pattern[str]:
    return re.compile(re.escape(item), re.I)
