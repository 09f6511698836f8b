"""How many of a topic's messages `find(widen=True)` gives, beside plain `find` with as many hits."""

import argparse
import json
import time
from datetime import datetime
from pathlib import Path
from statistics import mean, median
from typing import Any

import ebbtide
from benchmarks.stack import local_stack

Chat = dict[str, Any]


def observe(memory: ebbtide.Scope, name: str, chat: Chat) -> dict[str, set[str]]:
    """Store the chat, and give the ids of each topic's messages by the words that ask for it."""
    ids = []
    for session in dict.fromkeys(turn["session"] for turn in chat["turns"]):
        messages = [
            {"role": turn["role"], "content": turn["text"], "at": datetime.fromisoformat(turn["at"])}
            for turn in chat["turns"]
            if turn["session"] == session
        ]
        ids += [each.id for each in memory.observe(messages, session=f"{name}/{session}")]
    memory.settle(timeout=600)
    return {
        words: {each for each, turn in zip(ids, chat["turns"], strict=True) if turn["topic"] == label}
        for label, words in chat["topics"].items()
    }


def plain(memory: ebbtide.Scope, words: str) -> list[str]:
    """Plain `find`, where a fact counts as its turn and takes no place of its own."""
    hits = memory.find(words, k=300)
    return list(dict.fromkeys(hit.sources[0] if hit.sources else hit.id for hit in hits))


def ask(memory: ebbtide.Scope, words: str, wanted: set[str]) -> dict[str, float]:
    began = time.perf_counter()
    found = [hit.id for hit in memory.find(words, widen=True)]
    seconds = time.perf_counter() - began
    nearest, twice = plain(memory, words), 2 * len(wanted)
    lists = {
        "widened, first 2n": found[:twice],
        "plain, first 2n": nearest[:twice],
        "widened, all": found,
        "plain, as many": nearest[: len(found)],
    }
    counts = {"messages": len(wanted), "candidates": len(found), "seconds": seconds}
    return counts | {name: len(wanted.intersection(ids)) for name, ids in lists.items()}


def summary(rows: list[dict[str, float]]) -> dict[str, Any]:
    messages = sum(row["messages"] for row in rows)
    counts = [row["candidates"] for row in rows]
    return {
        "topics": len(rows),
        "messages": messages,
        "recall": {name: round(sum(row[name] for row in rows) / messages, 3) for name in list(rows[0])[3:]},
        "topics with 90% in the first 2n": sum(
            row["widened, first 2n"] >= 0.9 * row["messages"] for row in rows
        ),
        "candidates": {"mean": round(mean(counts), 1), "least": min(counts), "most": max(counts)},
        "candidates a message": round(sum(counts) / messages, 2),
        "median seconds": round(median(row["seconds"] for row in rows), 3),
    }


def measure(client: ebbtide.Client, chats: dict[str, Chat], *, together: bool) -> dict[str, Any]:
    scopes = {name: client.scope("together" if together else name) for name in chats}
    if together:
        # Facts drawn from several people's turns as one user's would replace each other.
        client.scope("together").set_policy(detect_changes=False)
    topics = {name: observe(scopes[name], name, chat) for name, chat in chats.items()}
    figures = summary([ask(scopes[name], *topic) for name in chats for topic in topics[name].items()])
    if not together:
        names = list(chats)
        absent = [
            len(scopes[name].find(words, widen=True))
            for name, other in zip(names, names[1:] + names[:1], strict=True)
            for words in topics[other]
        ]
        figures["candidates for another chat's topic"] = {"median": median(absent), "most": max(absent)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", nargs="?", choices=["dev", "test"], default="dev")
    paths = sorted((Path(__file__).parent / parser.parse_args().split).glob("*.json"))
    chats = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in paths}
    with local_stack() as (client, _):
        figures = {
            "a scope for each chat": measure(client, chats, together=False),
            "all chats in one scope": measure(client, chats, together=True),
        }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
