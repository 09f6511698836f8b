"""Marked content of every sort, and a search of files for it."""

import mmap
import random
import string
from datetime import datetime, timedelta, timezone
from uuid import uuid4

from ebbtide.core.memories import write
from ebbtide.domain.draft import FactDraft
from ebbtide.domain.strategies import FACT
from tests.support.installation import WAIT_S

# These are never stored, so they cannot be found even before a scrub.
PASSING = ("query", "cache_key", "idempotency_key")
STORED = (
    *("scope", "text", "speaker", "long_text", "derived", "forgotten", "key", "session", "environment"),
    *("metadata", "metadata_name", "earlier_metadata", "proposed_metadata", "decider", "decision"),
    *("cached", "earlier_cached", "name", "subject", "attribute", "value"),
)


def new_mark():
    """Lower-case letters without vowels, so that no folding or stemming alters it."""
    return "".join("bcdfghjkmnpqrtvw"[int(digit, 16)] for digit in uuid4().hex[:20])


def new_marks():
    return {name: new_mark() for name in (*STORED, *PASSING)}


def write_everything(client, marks):
    """Put a mark in each place where a caller can put content. Gives the scope and its underived memories."""
    memory = client.scope(marks["scope"])
    long_ago = datetime.now(timezone(timedelta(hours=2))) - timedelta(days=60)
    turns = memory.remember_many(
        {
            "text": f"{marks['speaker'].capitalize()}: I moved to {marks['text']} in {1990 + number}.",
            "kind": "episodic",
            "session": marks["session"],
            "at": long_ago + timedelta(minutes=number),
        }
        for number in range(6)
    )
    fact = memory.remember(
        f"Lives in {marks['text']}",
        key=marks["key"],
        environment=marks["environment"],
        metadata={"was": marks["earlier_metadata"]},
        idempotency_key=marks["idempotency_key"],
    )
    memory.update(fact, metadata={marks["metadata_name"]: marks["metadata"]})
    # Too long for a row and too random to compress, so it lies in TOAST as it is.
    noise = "".join(random.Random(1).choices(string.ascii_letters + " ", k=20_000))
    long = memory.remember(f"{marks['long_text']} {noise}", kind="episodic")
    derived = memory.remember(f"Likes {marks['derived']}", kind="preference", sources=[fact])
    forgotten = memory.remember(f"Once visited {marks['forgotten']}")
    rule = memory.remember(f"Never mention {marks['text']}", kind="constraint", sources=[fact])
    memory.update(rule, metadata={"why": marks["proposed_metadata"]})
    [proposal] = [each for each in memory.proposals() if each.action == "update"]
    memory.reject(proposal, by=marks["decider"], reason=marks["decision"])
    memory.cache.set(marks["cache_key"], marks["earlier_cached"], sources=[derived])
    memory.cache.set(marks["cache_key"], marks["cached"], sources=[derived])
    said = memory.remember("Hello", kind="episodic", role="user", speaker=marks["name"], detect=False)
    about = {name: marks[name] for name in ("subject", "attribute", "value")}
    with memory._session.changing(memory._ref) as tx:
        write.write(tx, [FactDraft(text="A fact", sources=[said], strategy=FACT, **about)])
    memory.settle(WAIT_S)
    memory.forget(forgotten)
    memory.recall(f"Where is {marks['query']}?")
    memory.find(marks["query"])
    return memory, [*turns, fact, long, forgotten, said]


def in_files(folder, needles):
    """For each needle that some file under `folder` holds, those files."""
    found = {}
    for path in folder.rglob("*"):
        try:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as held:
                for name, needle in needles.items():
                    if held.find(needle.encode() if isinstance(needle, str) else needle) >= 0:
                        found.setdefault(name, []).append(str(path.relative_to(folder)))
        except (FileNotFoundError, IsADirectoryError, ValueError):  # Gone meanwhile, a folder, or empty.
            continue
    return found
