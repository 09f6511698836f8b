"""Adding one ledger's entries to another, as when a file moves into a bucket."""

import hashlib
from collections import Counter

from ebbtide.stores.ledger.base import Ledger
from ebbtide.stores.ledger.entries import Entry, Held, Undone, line_of

_BATCH_BYTES = 250_000


def merge(source: Ledger, target: Ledger) -> Counter[str]:
    """Add what the target lacks, in order. So it can be run again, after a crash or for the latest entries."""
    present, undone = set(), {}
    for known in target.entries():
        present.add(_digest(known))
        if isinstance(known, Undone):
            undone[known.retraction_id] = known
    counts: Counter[str] = Counter()
    batch: list[Entry] = []
    size_bytes = 0
    for entry, _ in source.read():
        if entry is None or _digest(entry) in present:
            counts["present" if entry else "unreadable"] += 1
            continue
        counts["added"] += 1
        batch.append(entry)
        # A replay that met the undo before its retraction would go on to erase what was given back.
        if isinstance(entry, Held) and entry.retraction_id in undone:
            batch.append(undone[entry.retraction_id])
        size_bytes += len(line_of(entry))
        if size_bytes >= _BATCH_BYTES:
            target.append(*batch)
            batch, size_bytes = [], 0
    if batch:
        target.append(*batch)
    return counts


def _digest(entry: Entry) -> bytes:
    return hashlib.sha256(line_of(entry)).digest()
