"""Evidence recall through the public API, after a nightly run: python -m benchmarks.recall [FOLDER]"""

import argparse
import json
import sys
from collections import defaultdict
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from statistics import mean
from typing import Any

import ebbtide
from benchmarks.recall import baselines
from benchmarks.recall.data import DEV, Rows, conversations
from benchmarks.stack import local_stack
from ebbtide.domain.records import Tier
from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder

K = 10
OBSERVED = "Ebbtide, through observe"
CAPS = {OBSERVED: None, "Ebbtide": None, "Ebbtide, half hot": 2, "Ebbtide, a quarter hot": 4}


def as_message(turn: dict[str, Any]) -> dict[str, Any]:
    name, _, words = turn["text"].partition(": ")
    return {"role": "user", "name": name, "content": words, "at": turn["at"], "metadata": turn["metadata"]}


def ask(
    client: ebbtide.Client,
    plain: ebbtide.Client | None,
    scope: str,
    turns: Rows,
    queries: list[str],
    divisor: int | None,
) -> list[Any]:
    """Each cap gets a scope of its own, so that no earlier recall has told the night what to keep."""
    memory = client.scope(scope)
    if divisor:
        memory.set_policy(hot_cap=len(turns) // divisor)
    if scope.endswith(OBSERVED):
        for session, said in groupby(turns, lambda turn: turn["session"]):
            memory.observe(map(as_message, said), session=session)
    else:
        memory.remember_many(turns)
    memory.settle()
    memory.maintain()
    memory.settle()
    if divisor and sum(1 for _ in memory.list(tier="hot", status="active")) > len(turns) // divisor:
        raise SystemExit("The hot tier is over its cap, so the figure would mean nothing.")
    depth: Tier | None = "hot" if divisor else None
    found = [memory.recall(query, k=K, depth=depth) for query in queries]
    if plain is not None:
        others = (plain.scope(scope).recall(query, k=K, depth=depth) for query in queries)
        same = sum(
            [hit.id for hit in one] == [hit.id for hit in other]
            for one, other in zip(found, others, strict=True)
        )
        print(f"{scope}: {same} of {len(queries)} recalls are the same without a snapshot", file=sys.stderr)
    # A fact has its turn's metadata, and so counts as that turn.
    return [[hit.metadata.get("turn") for hit in hits] for hits in found]


def measure(
    client: ebbtide.Client, plain: ebbtide.Client | None, settings: Settings, folder: Path, methods: list[str]
) -> dict[str, dict[str, float]]:
    embedder = open_embedder(settings.embedder, settings.embedder_url, settings)
    shares: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, turns, questions in conversations(folder):
        texts, queries = [turn["text"] for turn in turns], [each["question"] for each in questions]
        alone = {
            "BM25 alone": baselines.bm25(texts, queries),
            "Dense alone": baselines.dense(embedder, texts, queries),
        }
        found = {
            method: [
                [turns[at]["metadata"]["turn"] for at in (-row).argsort(kind="stable")[:K]] for row in scores
            ]
            for method, scores in alone.items()
        }
        found |= {each: ask(client, plain, f"{name} {each}", turns, queries, CAPS[each]) for each in methods}
        for method, answers in found.items():
            for question, ids in zip(questions, answers, strict=True):
                evidence = set(question["evidence"])
                share = len(evidence.intersection(ids)) / len(evidence)
                shares[method]["recall@10"].append(share)
                shares[method]["recall@5"].append(len(evidence.intersection(ids[:5])) / len(evidence))
                shares[method][f"category {question['category']}"].append(share)
        so_far = {method: round(mean(by["recall@10"]), 3) for method, by in shares.items()}
        print(f"After {name}: {so_far}", file=sys.stderr)
    return {
        method: {name: round(mean(each), 3) for name, each in sorted(by.items())}
        for method, by in shares.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=DEV)
    parser.add_argument("--method", choices=CAPS, action="append", help="default: all of them")
    parser.add_argument("--compare", action="store_true", help="ask everything without a snapshot too")
    arguments = parser.parse_args()
    folder = arguments.folder
    if not any(folder.glob("*.turns.jsonl")):
        parser.error(f"{folder} has no NAME.turns.jsonl")
    with local_stack() as (client, _):
        options = client._session.settings.model_dump() | {"recall_cache_mb": 0}
        with ebbtide.Client(**options) if arguments.compare else nullcontext() as plain:
            figures = measure(client, plain, Settings.load(), folder, arguments.method or list(CAPS))
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
