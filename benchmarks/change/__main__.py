"""python -m benchmarks.change PAIRS.jsonl: the change detector, measured through the public API."""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path
from uuid import uuid4

from benchmarks.stack import local_stack

SETTLE_S = 3_600


def write(client, scopes, detect):
    """In each scope, every older statement and then every newer one."""
    written = []
    for pairs in scopes:
        scope = client.scope(f"benchmark-change-{uuid4().hex}")
        scope.set_policy(detect_changes=detect)
        olds, news = (scope.remember_many({"text": pair[side]} for pair in pairs) for side in ("old", "new"))
        written.append((scope, list(zip(pairs, olds, news, strict=True))))
    for scope, _ in written:
        scope.settle(SETTLE_S)
    return written


def outcomes(scope, rows):
    """For each pair: its label and type, and what became of it."""
    now = {memory.id: memory for memory in scope.list()}
    for pair, old, new in rows:
        old, new = now[old.id], now[new.id]
        found = {
            "old closed": old.status == "closed",
            "by its own pair": old.superseded_by is not None and now[old.superseded_by].text == new.text,
            "old contested": old.contested,
            "new closed": new.status == "closed",
            "grouped": old.group is not None and old.group == new.group,
        }
        if pair["label"] == "replaces" and pair.get("query"):
            texts = [hit.text for hit in scope.recall(pair["query"], k=10)]
            found["current ahead"] = new.text in texts and old.text not in texts[: texts.index(new.text)]
        yield pair["label"], pair["type"], found


def share(values):
    return f"{100 * sum(values) / len(values):.1f}% ({sum(values)}/{len(values)})" if values else ""


def report(results):
    columns = ["old closed", "by its own pair", "old contested", "new closed", "grouped", "current ahead"]
    rows = defaultdict(list)
    for label, kind, found in results:
        rows[label, "(all)"].append(found)
        rows[label, kind].append(found)
    print("| label | type |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 2) + "|")
    for (label, kind), group in sorted(rows.items()):
        cells = [share([found[column] for found in group if column in found]) for column in columns]
        print(f"| {label} | {kind} |", " | ".join(cells), "|")
    true = [found["old closed"] for label, _, found in results if label != "replaces"]
    print("\nStill-true older statements closed:", share(true))
    print("All still-true statements closed:", share(true + [found["new closed"] for *_, found in results]))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.change", description=__doc__)
    parser.add_argument("pairs", type=Path, help="JSON lines with old, new, label, type and perhaps query")
    parser.add_argument("--scope-per-pair", action="store_true", help="instead of all pairs in one scope")
    parser.add_argument("--baseline", action="store_true", help="also run with the detector off")
    arguments = parser.parse_args()
    pairs = [json.loads(line) for line in arguments.pairs.read_text().splitlines()]
    scopes = [[pair] for pair in pairs] if arguments.scope_per_pair else [pairs]
    with local_stack() as (client, worker):
        write(
            client, [[{"old": "The kettle is red.", "new": "The kettle is blue."}]], True
        )  # Warms the models.
        for detect in (True, False) if arguments.baseline else (True,):
            started = time.monotonic(), sum(worker.cpu_times()[:2])
            written = write(client, scopes, detect)
            ended = time.monotonic(), sum(worker.cpu_times()[:2])
            wall_ms, cpu_ms = (1000 * (b - a) / (2 * len(pairs)) for a, b in zip(started, ended, strict=True))
            print(f"\n## Detector {'on' if detect else 'off'}\n")
            report([outcome for scope, rows in written for outcome in outcomes(scope, rows)])
            print(f"A write, until settled: {wall_ms:.0f} ms, with {cpu_ms:.0f} ms of the worker's CPU time")
            print(f"The worker's resident memory: {worker.memory_info().rss / 1e6:.0f} MB", flush=True)


main()
