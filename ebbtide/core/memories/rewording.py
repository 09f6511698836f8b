"""A new version of a memory that differs in its text, and keeps the rest."""

from typing import Any
from uuid import UUID

from ebbtide.core.memories import copies, far_edges, states, write
from ebbtide.core.scopes import View
from ebbtide.domain.checks import validated
from ebbtide.domain.draft import FactDraft
from ebbtide.domain.records import Memory
from ebbtide.errors import Refused

_KEPT = (
    *("kind", "key", "strategy", "importance", "confidence", "pinned", "endorsed", "metadata"),
    *("session", "environment", "role", "speaker", "subject", "attribute"),
)


def require_open(memory: Memory) -> None:
    if memory.status == "closed":
        raise Refused(f"Memory {memory.id} is closed. Reword its current version, or `reopen` it first.")


def reword(tx: View, old: Memory, text: str, metadata: dict[str, Any] | None) -> UUID:
    """An event keeps its time. Anything else is true in its new words from now."""
    # A retraction reaches it from a pruned source too, by way of the old version.
    inherited = far_edges.granted(tx, UUID(old.id))
    readable = set(
        tx.column(
            """SELECT id::text FROM visible
               WHERE id = ANY(%(ids)s::uuid[]) AND (scope_id = %(scope)s OR id = ANY(%(far)s::uuid[]))""",
            ids=old.sources,
            far=list(inherited),
        )
    )
    last_said = tx.value(
        "SELECT max(valid_from) FROM memory WHERE id = ANY(%(ids)s)",
        ids=states.with_duplicates(tx, [UUID(old.id)]),
    )
    keeps_its_time = old.kind == "episodic" or last_said > tx.now
    arguments = {name: getattr(old, name) for name in _KEPT} | {
        "text": text,
        "supersedes": old,
        "sources": [each for each in old.sources if each in readable],
        "at": last_said.astimezone(old.valid_from.tzinfo) if keeps_its_time else None,
        "ttl": old.expires_at and old.expires_at - tx.now,
        "detect": old.strategy is None,
    }
    if metadata is not None:
        arguments["metadata"] = metadata
    new_id = write.write(tx, [validated(FactDraft, arguments)], authority="reworded", inherited=inherited)[
        0
    ].id
    copies.record(tx, new_id, UUID(old.id))
    return new_id
