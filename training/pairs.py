"""Labelled pairs, and the further pairs that follow from their labels."""

import json
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

LABELS = ("replaces", "duplicate", "coexists")  # The base model's contradiction, entailment and neutral.

_SYMMETRIC = {
    *("paraphrase", "same_frame_new_value"),
    *("multi_valued", "different_subject", "different_attribute", "different_qualifier", "refinement"),
    *("other_subject", "other_slot", "elaboration", "shared_entity", "near_duplicate_other_detail"),
}
_NAME = re.compile(r"\b[A-Z][a-z]{2,}\b")


@dataclass(frozen=True)
class Pair:
    old: str
    new: str
    label: str
    type: str
    query: str = ""


def read(files: Iterable[Path]) -> list[Pair]:
    rows = [json.loads(line) for file in sorted(files) for line in file.read_text().splitlines()]
    return list(
        dict.fromkeys(Pair(r["old"], r["new"], r["label"], r["type"], r.get("query", "")) for r in rows)
    )


def reversed_pairs(pairs: list[Pair]) -> list[Pair]:
    """The pairs whose label holds in either order, turned round."""
    return [replace(p, old=p.new, new=p.old) for p in pairs if p.type in _SYMMETRIC or p.label == "duplicate"]


def about_someone_else(pairs: list[Pair], rng: random.Random) -> Iterator[Pair]:
    """Changes whose statements open with one name, with another name put in the newer one."""
    ordinary = {word for pair in pairs for word in re.findall(r"\b[a-z]+\b", f"{pair.old} {pair.new}")}
    subjects = {}
    for pair in pairs:
        name = _NAME.match(pair.old)
        if (
            pair.label == "replaces"
            and name
            and name[0].lower() not in ordinary
            and pair.new.startswith(name[0])
        ):
            subjects[pair] = name[0]
    names = sorted(set(subjects.values()))
    for pair, subject in subjects.items():
        other = rng.choice([name for name in names if name != subject])
        yield Pair(pair.old, pair.new.replace(subject, other), "coexists", "renamed")
