"""Staying current on raw chat, through the public API: python -m benchmarks.chat FOLDER..."""

import argparse
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path
from uuid import uuid4

import ebbtide
from benchmarks.chat import scores
from benchmarks.stack import local_stack

TIMED_CALLS = 200


def observed(client: ebbtide.Client, messages: list[scores.Row], counted: list[int]) -> ebbtide.Scope:
    memory = client.scope(uuid4().hex)
    memory.observe(messages)
    memory.settle(scores.SETTLE_S)
    counted.append(sum(each["role"] == "user" for each in messages))
    return memory


def measure(client: ebbtide.Client, folder: Path, counted: list[int]) -> list[scores.Outcome]:
    if (folder / "questions.jsonl").is_file():
        return [
            scores.of_update(observed(client, turns, counted), each) for each, turns in scores.updates(folder)
        ]
    chats = [json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))]
    return [
        each
        for chat in chats
        for each in scores.of_chat(observed(client, scores.chat_messages(chat), counted), chat)
    ]


def against_remember_many(client: ebbtide.Client) -> float:
    """The median time of observing one exchange, over that of remembering the same two turns."""
    chat = json.loads(next((Path(__file__).parent / "dev").glob("*.json")).read_text())
    one, other = client.scope(uuid4().hex), client.scope(uuid4().hex)
    times = defaultdict(list)
    for call in range(TIMED_CALLS):
        messages = scores.chat_messages(chat)[2 * call % 60 :][:2]
        rows = [{"text": each["content"], "at": each["at"], "kind": "episodic"} for each in messages]
        for write, argument in [(one.observe, messages), (other.remember_many, rows)][:: (-1) ** call]:
            started = time.perf_counter()
            write(argument)
            times[write.__name__].append(time.perf_counter() - started)
    return statistics.median(times["observe"]) / statistics.median(times["remember_many"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chat", description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="+", help="each with chats as *.json, or with questions.jsonl"
    )
    folders = parser.parse_args().folders
    with local_stack() as (client, worker):
        observed(client, [{"role": "user", "content": f"I live in {town}"} for town in ("Ely", "Hull")], [])
        for folder in folders:
            counted: list[int] = []
            before_s, outcomes = sum(worker.cpu_times()[:2]), defaultdict(list)
            for name, outcome in measure(client, folder, counted):
                outcomes[name].append(outcome)
            print(f"{folder}:")
            for name, found in sorted(outcomes.items()):
                print(f"  {name}: {100 * statistics.mean(found):.1f}% ({sum(found)} of {len(found)})")
            cpu_ms = 1000 * (sum(worker.cpu_times()[:2]) - before_s) / sum(counted)
            print(f"  the worker's CPU time a user turn: {cpu_ms:.0f} ms", flush=True)
        print(f"The worker's resident memory: {worker.memory_info().rss / 1e6:.0f} MB")
        print(f"observe against remember_many: {against_remember_many(client):.2f} times")


if __name__ == "__main__":
    main()
