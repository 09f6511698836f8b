"""A saga's row: reading it, paging through its holds, and the transitions that the workflow makes."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple
from uuid import UUID

from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, locked
from ebbtide.domain.retraction import Plan, Reason, State
from ebbtide.errors import NotFound

PAGE = 500

_SAGAS = """
SELECT id, scope_id, state, settled, reason, ref, cutoff, needs_approval, lookalikes, sinks, policy_version,
    created_at, undo_until, committed_at, error_code, extract(epoch FROM undo_until - now())::float AS window_left_s,
    far_scopes
FROM retraction"""


class SagaRow(NamedTuple):
    id: UUID
    scope_id: UUID
    state: State
    settled: bool
    reason: Reason
    ref: str | None
    cutoff: int | None
    needs_approval: bool
    lookalikes: list[UUID] | None
    sinks: list[str]
    policy_version: str
    created_at: datetime
    undo_until: datetime
    committed_at: datetime | None
    error_code: str | None
    window_left_s: float
    far_scopes: list[UUID]

    def within(self, scope_id: UUID) -> "SagaRow":
        """The saga as a page of its holds sees it. To another scope it is no `retract_all`."""
        return self if scope_id == self.scope_id else self._replace(scope_id=scope_id, cutoff=None)


class HoldRow(NamedTuple):
    seq: int
    id: UUID
    active: bool
    fate: str | None
    cache_entry: bool
    scope_id: UUID


class Planned(NamedTuple):
    id: UUID
    scope_id: UUID
    plan: Plan


def load(rt: Runtime, retraction_id: UUID) -> SagaRow:
    with rt.db.connect() as sql:
        row = sql.row(f"{_SAGAS} WHERE id = %(id)s", id=retraction_id)
    if row is None:
        raise NotFound(f"There is no retraction {retraction_id}. `retractions` lists them.")
    return SagaRow(*row)


def plan_of(rt: Runtime, retraction_id: UUID) -> Planned:
    saga = load(rt, retraction_id)
    with rt.db.connect() as sql:
        plan = sql.value("SELECT plan FROM retraction WHERE id = %(id)s", id=retraction_id)
    return Planned(saga.id, saga.scope_id, Plan(**plan))


def plans(rt: Runtime, state: str | None, ref: str | None) -> Iterator[Planned]:
    with rt.db.connect() as sql:
        ids = sql.column(
            """SELECT id FROM retraction WHERE (%(state)s::text IS NULL OR state = %(state)s)
               AND (%(ref)s::text IS NULL OR ref = %(ref)s) ORDER BY created_at""",
            state=state,
            ref=ref,
        )
    return (plan_of(rt, each) for each in ids)


def count_for_privacy(view: View, scope_id: UUID) -> int:
    """How many retractions the scope has had for privacy or of a secret."""
    query = "SELECT count(*) FROM retraction WHERE scope_id = %(id)s AND reason <> 'incorrect'"
    return int(view.value(query, id=scope_id))


def page(rt: Runtime, retraction_id: UUID, after: int) -> list[HoldRow]:
    """The next holds of one scope, in an order that has sources before what they led to."""
    with rt.db.connect() as sql:
        holds = sql.records(
            HoldRow,
            f"""SELECT h.seq, h.memory_id AS id, h.active, h.fate, m.kind = 'cache' AS cache_entry,
                       coalesce(m.scope_id, (SELECT scope_id FROM retraction WHERE id = %(id)s)) AS scope_id
                FROM hold h LEFT JOIN LATERAL (
                    SELECT kind, scope_id FROM memory WHERE id = h.memory_id OFFSET 0) m ON true
                WHERE h.retraction_id = %(id)s AND h.seq > %(after)s ORDER BY h.seq LIMIT {PAGE}""",
            id=retraction_id,
            after=after,
        )
    return list(takewhile(lambda hold: hold.scope_id == holds[0].scope_id, holds))


def enlist_sinks(rt: Runtime, retraction_id: UUID) -> None:
    """Record this worker's sinks, so that no later step on another worker can skip one."""
    with rt.db.connect() as sql:
        sql.execute(
            """UPDATE retraction SET sinks = ARRAY(SELECT DISTINCT unnest(sinks || %(names)s::text[]) ORDER BY 1)
               WHERE id = %(id)s AND committed_at IS NULL AND NOT sinks @> %(names)s::text[]""",
            id=retraction_id,
            names=[sink.name for sink in rt.extensions.sinks],
        )


def list_holds(rt: Runtime, saga: SagaRow, after: int) -> list[int]:
    """Spell out a page of a `retract_all` as holds, so that its later steps are those of any retraction."""
    with locked(rt, saga.scope_id) as tx:
        return tx.column(
            """WITH page AS (
                   SELECT seq, id FROM memory WHERE scope_id = %(scope)s AND seq > %(after)s AND seq <= %(cutoff)s
                     AND (SELECT state <> 'undone' FROM retraction WHERE id = %(id)s) ORDER BY seq LIMIT 5000),
               held AS (INSERT INTO hold (retraction_id, seq, memory_id, target) SELECT %(id)s, seq, id, true FROM page
                        ON CONFLICT DO NOTHING)
               SELECT seq FROM page ORDER BY seq""",
            id=saga.id,
            after=after,
            cutoff=saga.cutoff,
        )


def commit(rt: Runtime, retraction_id: UUID) -> None:
    """Pass the point of no return if the window is over and nothing awaits approval. `undo` wants the same row."""
    with rt.db.connect() as sql:
        sql.execute(
            """UPDATE retraction SET
                   state = CASE WHEN needs_approval THEN 'awaiting_approval'
                                WHEN undo_until > now() THEN 'waiting' ELSE 'committed' END,
                   committed_at = CASE WHEN NOT needs_approval AND undo_until <= now() THEN now() END
               WHERE id = %(id)s AND state IN ('held', 'waiting', 'awaiting_approval')""",
            id=retraction_id,
        )


def fail(rt: Runtime, retraction_id: UUID, code: str, *, compensating: bool) -> None:
    """The holds stay. A receipt stands, and so does an undo, which only its own compensation can fail."""
    with rt.db.connect() as sql:
        sql.execute(
            """UPDATE retraction SET error_code = %(code)s,
                   state = CASE state WHEN 'undone' THEN state ELSE 'failed' END
               WHERE id = %(id)s AND state <> 'completed' AND (state <> 'undone' OR %(compensating)s)""",
            id=retraction_id,
            compensating=compensating,
            code=code,
        )


def settle(rt: Runtime, retraction_id: UUID, state: str) -> None:
    """Tell the sweep that nothing is left to do, unless an undo or a retry has moved the state on."""
    with rt.db.connect() as sql:
        sql.execute(
            "UPDATE retraction SET settled = true WHERE id = %(id)s AND state = %(state)s",
            id=retraction_id,
            state=state,
        )


def unsettled(rt: Runtime, limit: int) -> list[SagaRow]:
    """Sagas that should be moving now."""
    with rt.db.connect() as sql:
        return sql.records(
            SagaRow,
            f"""{_SAGAS}
               WHERE NOT settled AND (state NOT IN ('waiting', 'awaiting_approval')
                   OR (state = 'waiting' AND undo_until <= now()) OR lookalikes IS NULL)
               ORDER BY random() LIMIT %(limit)s""",
            limit=limit,
        )
