"""Records for tests that need no store."""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from ebbtide.core.memories.rules import confidence
from ebbtide.domain.hits import Hit
from ebbtide.domain.records import Memory


def make_memory(text: str, **fields: Any) -> Memory:
    """What `remember(text)` would give, with these fields on top."""
    return Memory(text=text, **_filled(fields))


def make_hit(text: str, **fields: Any) -> Hit:
    """The same as a hit, with a score of 1."""
    return Hit(text=text, **_filled({"score": 1.0, "parts": {}} | fields))


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    at = fields.get("created_at") or fields.get("valid_from") or datetime.now(UTC)
    unset = "key valid_to superseded_by strategy group session environment expires_at deleted_at review_at"
    return {
        "id": str(uuid4()),
        "kind": "semantic",
        "status": "active",
        "tier": "hot",
        "confidence": confidence.DEFAULT,
        "importance": 0.5,
        "sources": [],
        "counter_evidence": [],
        "metadata": {},
        "helped": 0,
        "misled": 0,
        "endorsed": True,
        **dict.fromkeys(("valid_from", "created_at", "confirmed_at"), at),
        **dict.fromkeys(("pinned", "contested", "stale", "awaiting_approval"), False),
        **dict.fromkeys(unset.split()),
        **fields,
    }
