"""Changes that a caller asks of one memory. On a constraint, each becomes a proposal until it is approved."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.core.memories import proposals, read, retellings, rewording, staleness, states, usage, versions
from ebbtide.core.memories.rules import confidence
from ebbtide.core.scopes import View
from ebbtide.domain.records import Memory, Outcome
from ebbtide.errors import InvalidInput, Refused, TooLate


def request(tx: View, memory_id: UUID, action: str, **arguments: Any) -> UUID:
    """Apply one of ACTIONS, or queue it if the memory is a constraint. `arguments` are JSON.

    Gives the id of the memory as it is now, which differs once it is reworded.
    """
    memory = read.require(tx, memory_id, live=action != "forget")
    if "text" in arguments:
        rewording.require_open(memory)
    if memory.kind != "constraint":
        return ACTIONS[action](tx, memory, "caller", **arguments) or memory_id
    if proposal_id := proposals.propose(tx, action, memory_id, "constraint-needs-approval"):
        tx.execute(
            "INSERT INTO proposal_note (proposal_id, change) VALUES (%(id)s, %(change)s)",
            id=proposal_id,
            change=Jsonb(arguments),
        )
    return memory_id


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
    together = tx.column(
        "SELECT id FROM memory WHERE id = ANY(%(ids)s) AND deleted_at = %(at)s",
        ids=states.with_duplicates(tx, [memory_id]),
        at=memory.deleted_at,
    )
    missing = retellings.missing_sources(tx, [memory_id, *together])
    if memory_id in missing:
        raise Refused(
            f"Memory {memory_id} retells {missing[memory_id]}, which was forgotten or has expired. Restore that."
        )
    expires_at = memory.expires_at
    if expired:
        lifetime = tx.now + tx.policy.working_ttl if memory.kind == "working" else None
        expires_at = retellings.latest_expiry(tx, memory_id, lifetime)
    restored = states.change(tx, [memory_id], "restored", "caller", deleted_at=None, expires_at=expires_at)
    twins = [each for each in together if each not in missing]
    restored += states.change(tx, twins, "restored", "caller", deleted_at=None)
    versions.renew_contests(tx, restored)
    retellings.follow(tx, restored, "restored", expired)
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
    """Hide memories until the recovery window ends, and what retells them. All else derived from them stays."""
    live = tx.column("SELECT id FROM memory WHERE id = ANY(%(ids)s) AND deleted_at IS NULL", ids=ids)
    deleted = states.change(tx, live, "deleted", reason, deleted_at=tx.now)
    versions.pass_on_contests(tx)
    proposals.withdraw(tx, deleted)
    retellings.follow(tx, deleted, reason)
    return deleted


def _group(tx: View, memory: Memory) -> list[UUID]:
    return states.with_duplicates(tx, [UUID(memory.id)])


def _forget(tx: View, memory: Memory, reason: str) -> None:
    ids, cause = _group(tx, memory), "forgotten" if reason == "caller" else reason
    hidden = retellings.hidden_with_sources(tx, ids)
    if memory.deleted_at and UUID(memory.id) not in hidden:
        return  # A repeated request must not take what has been said again since.
    if hidden:  # Now forgotten in their own right, so that they do not return with their sources.
        states.record(tx, hidden, "deleted", cause)
    soft_delete(tx, ids, cause)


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
    tx: View,
    memory: Memory,
    reason: str,
    text: str | None = None,
    metadata: dict[str, Any] | None = None,
    **columns: Any,
) -> UUID:
    memory_id = UUID(memory.id)
    if text is not None and text != memory.text:
        memory_id = rewording.reword(tx, read.require(tx, memory_id), text, metadata)
        memory = read.require(tx, memory_id, live=False)
    if "ttl_s" in columns:
        wanted = tx.now + timedelta(seconds=columns.pop("ttl_s"))
        columns["expires_at"] = retellings.latest_expiry(tx, memory_id, wanted)
    if columns.get("pinned") or columns.get("importance", 0) >= tx.policy.protected_importance:
        columns["tier"] = "hot"
    if columns:
        states.change(tx, [memory_id], "updated", reason, columns, **columns)
    if "expires_at" in columns:
        retellings.follow(tx, [memory_id], "updated", memory.expires_at)
    if metadata is not None and metadata != memory.metadata:
        tx.execute(
            """UPDATE content SET meta = %(meta)s
               WHERE scope_id = %(scope)s AND seq = (SELECT seq FROM memory WHERE id = %(id)s)""",
            meta=Jsonb(metadata),
            id=memory_id,
        )
        states.record(tx, [memory_id], "updated", reason, {"metadata": "replaced"})
    return memory_id


ACTIONS: dict[str, Callable[..., UUID | None]] = {
    "close": _close,
    "forget": _forget,
    "suppress": _suppress,
    "update": _update,
}
