"""Lineage for content that a version takes over from an earlier one, such as its key and metadata.

A retraction follows this edge like any other. To all else the earlier version is no source: it lends no
confidence, and closing it makes nothing stale.
"""

from uuid import UUID

from ebbtide.core.scopes import View

# Edges to sources are numbered from 1.
POSITION = 0


def record(tx: View, copy_id: UUID, original_id: UUID) -> None:
    tx.execute(
        f"""INSERT INTO edge (memory_id, source_id, position) VALUES (%(copy)s, %(original)s, {POSITION})
            ON CONFLICT DO NOTHING""",
        copy=copy_id,
        original=original_id,
    )
