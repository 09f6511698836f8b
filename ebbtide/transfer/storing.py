"""Writing an export's records as they stand: nothing is derived, grouped or closed again."""

from typing import Any

from psycopg.types.json import Jsonb

from ebbtide.core.memories import copies, outdating, states, versions, write
from ebbtide.core.scopes import View
from ebbtide.domain import zones
from ebbtide.domain.draft import FactDraft
from ebbtide.transfer.archive import Event, Memory, Proposal, Tombstone

_DRAFTED = (
    "text",
    "kind",
    "key",
    "session",
    "environment",
    "metadata",
    "strategy",
    "importance",
    "confidence",
    *("role", "speaker", "subject", "attribute", "value"),
)
_STATE = {"status", "tier", "pinned", "endorsed", "valid_to", "superseded_by", "created_at", "confirmed_at"}
_LIVE_STATE = {"stale", "helped", "misled", "expires_at", "deleted_at"}

_SURROUNDINGS = """
SELECT ARRAY(SELECT seq FROM memory WHERE id = ANY(%(roots)s::uuid[]) AND scope_id = %(scope)s ORDER BY seq)
        AS roots,
    EXISTS (SELECT FROM content WHERE scope_id = %(scope)s AND key = %(key)s AND seq <= %(earlier)s) AS rival
"""

_PROPOSAL = """
WITH made AS (
    INSERT INTO proposal (id, scope_id, action, memory_id, other_id, reason, detail, basis, state,
                          created_at, decided_at)
    SELECT %(id)s, %(scope)s, %(action)s, %(memory_id)s, %(other_id)s, %(reason)s, %(detail)s, %(basis)s,
        %(state)s, %(created_at)s, %(decided_at)s
    WHERE NOT EXISTS (SELECT FROM unnest(%(about)s::uuid[]) about WHERE NOT EXISTS (
        SELECT FROM {table} WHERE id = about AND scope_id = %(scope)s))
    ON CONFLICT DO NOTHING RETURNING id)
INSERT INTO proposal_note (proposal_id, change, decided_by, note)
SELECT id, %(change)s, %(decided_by)s, %(note)s FROM made WHERE %(noted)s
"""


def store(tx: View, record: Memory | Tombstone | Proposal, earlier_seq: int) -> None:
    """`earlier_seq` is the last that the scope had before the import began."""
    if isinstance(record, Proposal):
        _proposal(tx, record)
        return
    seq = write.reserve(tx, 1)[0]
    session, key = (record.session, record.key) if isinstance(record, Memory) else (None, None)
    around = tx.row(_SURROUNDINGS, roots=record.roots, key=key, earlier=earlier_seq)
    roots = [*around.roots, seq] if record.id in record.roots or not around.roots else around.roots
    _events(tx, record)
    if record.copied_from and record.copied_from not in record.sources:
        copies.record(tx, record.id, record.copied_from)
    if record.far_sources:
        tx.execute(
            """INSERT INTO far_edge (memory_id, source_id, position, imported)
               SELECT %(id)s, source, %(near)s + place, true
               FROM unnest(%(sources)s::uuid[]) WITH ORDINALITY s (source, place) ON CONFLICT DO NOTHING""",
            id=record.id,
            near=len(record.sources),
            sources=[each.id for each in record.far_sources],
        )
    if "regenerate" in record.pending:
        states.enqueue(tx, [record.id], "regenerate")
    if isinstance(record, Tombstone):
        _tombstone(tx, record, seq, roots)
        return
    _memory(
        tx, record, seq, roots=roots, thread=write.threads(tx, [session]).get(session, seq) if session else 0
    )
    if key is not None and around.rival and record.status != "closed":
        versions.place_under_key(tx, record.id, key)


def _memory(tx: View, record: Memory, seq: int, **columns: Any) -> None:
    draft = FactDraft.model_construct(
        **{name: getattr(record, name) for name in _DRAFTED},
        at=zones.local(record.valid_from, tx.policy.zone, record.offset_minutes),
        sources=tuple(dict.fromkeys(record.sources)),
        detect=not {"detect", "extract"}.isdisjoint(record.pending),
    )
    write.insert(tx, draft, record.id, seq, **columns)
    state = record.model_dump(include=_STATE | _LIVE_STATE)
    states.change(tx, [record.id], "imported", "export", **state, group_id=record.group)
    for fact_id, by_id in record.outdated_with:
        outdating.add(tx, [record.id], fact_id, by_id)
    if record.recalls and record.recalled_at:
        tx.execute(
            """INSERT INTO usage (memory_id, recalls, recalled_at)
               VALUES (%(id)s, %(recalls)s, %(recalled_at)s)""",
            **record.model_dump(include={"id", "recalls", "recalled_at"}),
        )


def _tombstone(tx: View, record: Tombstone, seq: int, roots: list[int]) -> None:
    row = record.model_dump(
        include=_STATE | {"id", "kind", "confidence", "importance", "valid_from", "strategy"}
    )
    row |= {"scope_id": tx.id, "seq": seq, "thread": 0, "group_id": record.group}
    row |= {"erased_at": record.erased_at or tx.now}
    tx.execute(
        f"""WITH edges AS (INSERT INTO edge (memory_id, source_id, position)
                           SELECT %(id)s, * FROM unnest(%(sources)s::uuid[]) WITH ORDINALITY)
            INSERT INTO memory (roots, {", ".join(row)})
            VALUES (%(roots)s::bigint[], {", ".join(f"%({name})s" for name in row)})""",
        roots=roots,
        sources=list(dict.fromkeys(record.sources)),
        **row,
    )


def _events(tx: View, record: Memory | Tombstone) -> None:
    """Its history, with a reason for its absence where that has none, as a cache entry's has not."""
    events = list(record.events)
    absence = "erased" if isinstance(record, Tombstone) else record.deleted_at and "deleted"
    if absence and not any(each.action == absence for each in events):
        events.append(
            Event(
                at=tx.now, action=absence, reason="not-exported", detail={}, policy_version=tx.policy.version
            )
        )
    if events:
        tx.execute(
            """INSERT INTO event (scope_id, memory_id, at, action, reason, detail, policy_version)
               SELECT %(scope)s, %(id)s, e.* FROM jsonb_to_recordset(%(events)s)
                   AS e (at timestamptz, action text, reason text, detail jsonb, policy_version text)""",
            id=record.id,
            events=Jsonb([each.model_dump(mode="json") for each in events]),
        )


def _proposal(tx: View, record: Proposal) -> None:
    about_a_tombstone = record.action == "rederive"
    change, note = (None, None) if about_a_tombstone else (record.change, record.note)
    tx.execute(
        _PROPOSAL.format(table="memory" if about_a_tombstone else "visible"),
        **record.model_dump(exclude={"detail", "change", "note"}),
        about=[each for each in (record.memory_id, record.other_id) if each],
        detail=Jsonb(record.detail),
        change=None if change is None else Jsonb(change),
        note=note,
        noted=change is not None or record.decided_by is not None,
    )
