"""Finding and repairing differences between Postgres and the index."""

from contextlib import suppress
from uuid import UUID

from ebbtide.core.index import indexing, mirror, spaces
from ebbtide.core.runtime import Runtime, Space
from ebbtide.errors import NotFound
from ebbtide.stores.postgres import Sql

_PAGE = 1_000
# A writer that was merely paused can still land its write, so an expired intent is looked at for a while.
_INTENT_GRACE_S = 300


def any_intent_expired(sql: Sql) -> bool:
    return bool(sql.value("SELECT true FROM intent WHERE expires_at < now() LIMIT 1"))


def revisit_expired_intents(rt: Runtime) -> int:
    with rt.db.connect() as sql:
        intents = sql.rows(
            """SELECT id, memory_ids, expires_at < now() - make_interval(secs => %(grace)s) AS spent
               FROM intent WHERE expires_at < now() ORDER BY expires_at LIMIT 200""",
            grace=_INTENT_GRACE_S,
        )
    ids = sorted({each for intent in intents for each in intent.memory_ids})
    for start in range(0, len(ids), _PAGE):
        mirror.everywhere(rt, ids[start : start + _PAGE])
    if intents:
        spaces.drop_retired(rt)
    with rt.db.connect() as sql:
        sql.execute(
            "DELETE FROM intent WHERE id = ANY(%(ids)s)", ids=[each.id for each in intents if each.spent]
        )
    return len(intents)


def repair_next_page(rt: Runtime) -> tuple[int, bool]:
    """Compare the next range of ids in both stores. Gives how many were mended, and if it wrapped around."""
    with rt.db.connect() as sql:
        space = spaces.in_use(sql)[0]
        after = sql.value("SELECT drift_cursor FROM installation")
    drifted, end = compare(rt, space, after, leave_queued=True)
    if drifted:
        indexing.index(rt, drifted)
    with rt.db.connect() as sql:
        sql.execute("UPDATE installation SET drift_cursor = %(end)s", end=end)
    return len(drifted), end is None


def compare(
    rt: Runtime, space: Space, after: UUID | None, *, leave_queued: bool
) -> tuple[list[UUID], UUID | None]:
    """The ids on which the stores differ in the next range, and its end, which is None for the last."""
    with rt.db.connect() as sql:
        wanted: dict[UUID, int | None] = dict(
            sql.rows(
                f"""SELECT m.id, CASE WHEN NOT (%(leave)s AND EXISTS (
                        SELECT FROM outbox WHERE memory_id = m.id OFFSET 0)) THEN m.shelf END
                    FROM mirrored m WHERE m.id > %(after)s AND m.kind <> 'cache'
                    ORDER BY m.id LIMIT {_PAGE}""",
                after=after or UUID(int=0),
                leave=leave_queued,
            )
        )
    present: dict[UUID, int] = {}
    with suppress(NotFound):
        present = {each: shelf for each, _, shelf in rt.vectors.page(space.collection, None, after, _PAGE)}
    end = min((max(side) for side in (wanted, present) if len(side) == _PAGE), default=None)
    # No shelf stands for a memory that the outbox is about to index anyway.
    queued = {each for each, shelf in wanted.items() if shelf is None}
    drifted = [
        each
        for each in (wanted.keys() | present.keys()) - queued
        if wanted.get(each) != present.get(each) and (end is None or each <= end)
    ]
    return drifted, end
