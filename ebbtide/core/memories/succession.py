"""What a write leaves unsaid follows from what it comes after: its time, and whether it is a constraint."""

from datetime import datetime, timedelta
from typing import Any

from ebbtide.core.memories import versions
from ebbtide.core.memories.read import LIVE
from ebbtide.core.scopes import View
from ebbtide.domain.draft import Draft

# A clock that is further ahead than this is wrong, and must not date a whole scope's later writes.
MAX_SKEW = timedelta(minutes=5)

WRITTEN_AT = "SELECT created_at FROM memory WHERE scope_id = %(scope)s AND seq = %(seq)s"

# A version that was dated in the future counts from when it was written.
_PREDECESSORS = f"""
SELECT (SELECT max(least(valid_from, created_at)) FROM memory WHERE id = ANY(%(ids)s)) AS named_at,
    (SELECT max(least(m.valid_from, m.created_at)) FROM content c, LATERAL (
         SELECT * FROM memory WHERE scope_id = %(scope)s AND seq = c.seq OFFSET 0) m
     WHERE c.scope_id = %(scope)s AND c.key = %(key)s AND c.at > %(since)s) AS keyed_at,
    (SELECT min(m.valid_from) FROM memory m
     WHERE m.scope_id = %(scope)s AND m.kind = 'constraint' AND m.erased_at IS NULL AND m.valid_to IS NULL
       AND {LIVE} AND (m.id = ANY(%(ids)s) OR %(key)s = (
           SELECT key FROM content WHERE scope_id = %(scope)s AND seq = m.seq))) AS constrained_from
"""


def moment(tx: View) -> datetime:
    return moment_after(tx, tx.value(WRITTEN_AT, seq=tx.last_seq))


def moment_after(tx: View, last: datetime | None) -> datetime:
    """The time of a write: now, or that of the scope's last write if its writer's clock was a little ahead."""
    return last if last and tx.now < last <= tx.now + MAX_SKEW else tx.now


def complete(tx: View, draft: Draft, now: datetime) -> Draft:
    """The draft with a time that is not before the versions that it replaces, and with their kind if need be."""
    implied: dict[str, Any] = {"at": draft.at or now}
    has_kind = "kind" in draft.model_fields_set
    if (draft.key is not None or draft.supersedes) and not (draft.at and has_kind):
        found = tx.row(
            _PREDECESSORS,
            ids=versions.with_successors(tx, draft.supersedes),
            key=draft.key,
            since=None if draft.at else now,
        )
        implied["at"] = draft.at or max(now, found.named_at or now, found.keyed_at or now)
        if not has_kind and found.constrained_from and found.constrained_from <= implied["at"]:
            implied["kind"] = "constraint"
    return draft.model_copy(update=implied)
