"""Changes that a caller asks of one memory. On a constraint, each becomes a proposal until it is approved."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.core.memories import proposals, read, staleness, states, usage, versions
from ebbtide.core.memories.rules import confidence
from ebbtide.core.scopes import View
from ebbtide.domain.records import Memory, Outcome
from ebbtide.errors import InvalidInput, TooLate


def request(tx: View, memory_id: UUID, action: str, **arguments: Any) -> None:
    """Apply one of ACTIONS, or queue it if the memory is a constraint. `arguments` are JSON."""
    memory = read.require(tx, memory_id, live=action != "forget")
    if memory.kind != "constraint":
        ACTIONS[action](tx, memory, "caller", **arguments)
    elif proposal_id := proposals.propose(tx, action, memory_id, "constraint-needs-approval"):
        tx.execute(
            "INSERT INTO proposal_note (proposal_id, change) VALUES (%(id)s, %(change)s)",
            id=proposal_id,
            change=Jsonb(arguments),
        )


def reopen(tx: View, memory_id: UUID) -> None:
    read.require(tx, memory_id)
    versions.reopen(tx, states.with_duplicates(tx, [memory_id]), "caller")


def restore(tx: View, memory_id: UUID) -> None:
    if tx.value("SELECT erased_at FROM memory WHERE id = %(id)s AND scope_id = %(scope)s", id=memory_id):
        raise TooLate(f"Memory {memory_id} was erased, and cannot be restored. `why` gives the reason.")
    memory = read.require(tx, memory_id, live=False)
    expired = memory.expires_at if memory.expires_at and memory.expires_at <= tx.now else None
    gone_since = memory.deleted_at or expired
    if gone_since is None:
        return
    if memory.deleted_at and memory.deleted_at + tx.policy.recovery_window <= tx.now:
        raise TooLate(f"The recovery window of memory {memory_id} has closed.")
    expires_at = memory.expires_at
    if expired:
        expires_at = tx.now + tx.policy.working_ttl if memory.kind == "working" else None
    states.change(tx, [memory_id], "restored", "caller", deleted_at=None, expires_at=expires_at)
    together = tx.column(
        "SELECT id FROM memory WHERE id = ANY(%(ids)s) AND deleted_at = %(at)s",
        ids=states.with_duplicates(tx, [memory_id]),
        at=memory.deleted_at,
    )
    states.change(tx, together, "restored", "caller", deleted_at=None)
    usage.count(tx, {memory_id: 1}, tx.now)  # Someone wanted it, so it is not noise.


def feedback(tx: View, memory_id: UUID, outcome: Outcome) -> None:
    memory = read.require(tx, memory_id)
    if outcome == "misled":
        states.change(tx, [memory_id], "feedback", outcome, misled=memory.misled + 1)
        request(tx, memory_id, "suppress")
        return
    if outcome == "helped":
        states.change(tx, [memory_id], "feedback", outcome, helped=memory.helped + 1)
    else:
        confirm(tx, memory, outcome)
    if memory.status == "suppressed":
        versions.reopen(tx, states.with_duplicates(tx, [memory_id]), outcome)


def confirm(tx: View, memory: Memory, reason: str) -> None:
    states.change(
        tx,
        [UUID(memory.id)],
        "confirmed",
        reason,
        confidence=confidence.confirmed(memory.confidence),
        confirmed_at=max(tx.now, memory.confirmed_at),
        endorsed=True,
    )
    proposals.withdraw(tx, [UUID(memory.id)], only=["review"])


def soft_delete(tx: View, ids: list[UUID], reason: str) -> list[UUID]:
    """Hide memories until the recovery window ends. What was derived from them stays."""
    live = tx.column("SELECT id FROM memory WHERE id = ANY(%(ids)s) AND deleted_at IS NULL", ids=ids)
    deleted = states.change(tx, live, "deleted", reason, deleted_at=tx.now)
    proposals.withdraw(tx, deleted)
    return deleted


def _group(tx: View, memory: Memory) -> list[UUID]:
    return states.with_duplicates(tx, [UUID(memory.id)])


def _forget(tx: View, memory: Memory, reason: str) -> None:
    soft_delete(tx, _group(tx, memory), "forgotten" if reason == "caller" else reason)


def _close(tx: View, memory: Memory, reason: str, at: str | None = None) -> None:
    moment = max(tx.now, memory.valid_from) if at is None else datetime.fromisoformat(at)
    if moment < memory.valid_from:
        raise InvalidInput(f"`at` is before the memory became true ({memory.valid_from.isoformat()}).")
    if memory.status != "closed" or at is not None:
        successor = UUID(memory.superseded_by) if memory.superseded_by else None
        versions.close(tx, _group(tx, memory), moment, successor, reason)


def _suppress(tx: View, memory: Memory, reason: str) -> None:
    if memory.status == "active":
        cause = "misled" if reason == "caller" else reason
        staleness.refresh(tx, states.change(tx, _group(tx, memory), "suppressed", cause, status="suppressed"))


def _update(
    tx: View, memory: Memory, reason: str, metadata: dict[str, Any] | None = None, **columns: Any
) -> None:
    memory_id = UUID(memory.id)
    if "ttl_s" in columns:
        columns["expires_at"] = tx.now + timedelta(seconds=columns.pop("ttl_s"))
    if columns.get("pinned") or columns.get("importance", 0) >= tx.policy.protected_importance:
        columns["tier"] = "hot"
    if columns:
        states.change(tx, [memory_id], "updated", reason, columns, **columns)
    if metadata is not None and metadata != memory.metadata:
        tx.execute(
            """UPDATE content SET meta = %(meta)s
               WHERE scope_id = %(scope)s AND seq = (SELECT seq FROM memory WHERE id = %(id)s)""",
            meta=Jsonb(metadata),
            id=memory_id,
        )
        states.record(tx, [memory_id], "updated", reason, {"metadata": "replaced"})


ACTIONS: dict[str, Callable[..., None]] = {
    "close": _close,
    "forget": _forget,
    "suppress": _suppress,
    "update": _update,
}
