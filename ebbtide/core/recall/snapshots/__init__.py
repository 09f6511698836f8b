"""A scope's index as arrays in this process, so that a recall need not ask Postgres and Qdrant for candidates.

A snapshot has no text. It is confirmed at the start of every recall, and the hits are still read from Postgres.
"""

from ebbtide.core.recall.snapshots.loading import current, last_seen
from ebbtide.core.recall.snapshots.pool import SnapshotPool
from ebbtide.core.recall.snapshots.snapshot import Snapshot

__all__ = ["Snapshot", "SnapshotPool", "current", "last_seen"]
