"""Grouping memories that say the same thing. Each keeps its own text and lineage."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from ebbtide.core.memories import states
from ebbtide.core.memories.read import LIVE
from ebbtide.core.memories.rules import confidence
from ebbtide.core.scopes import View


def join(tx: View, new_id: UUID, twin_id: UUID, reason: str, detail: Mapping[str, Any] | None = None) -> None:
    """Put a memory, with any duplicates that it has, in its twin's group.

    A fresh statement confirms the fact. A derived one does not, or an agent could talk itself into
    certainty. Only the group's founder and its newest members change, so a repeat costs the same
    however many came before.
    """
    found = {
        row.id: row
        for row in tx.rows(
            f"""SELECT id, group_id, confidence, confirmed_at, roots = ARRAY[seq] AS underived, {LIVE} AS live
                FROM memory m WHERE id = ANY(%(ids)s)""",
            ids=[new_id, twin_id],
        )
    }
    new, twin = found[new_id], found[twin_id]
    group = twin.group_id or twin.id
    if new.group_id == group:
        return
    members = [twin_id, *states.with_duplicates(tx, [new_id])]
    states.change(tx, members, "grouped", reason, {"group": group, **(detail or {})}, group_id=group)
    if new.underived and twin.live:
        states.change(
            tx,
            [group, twin_id, new_id],
            "confirmed",
            "said-again",
            {"by": new_id},
            confidence=max(new.confidence, confidence.confirmed(twin.confidence)),
            confirmed_at=max(new.confirmed_at, twin.confirmed_at),
        )
