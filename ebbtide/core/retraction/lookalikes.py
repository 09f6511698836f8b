"""Memories that resemble a retraction's targets but have no recorded lineage from them."""

from collections.abc import Collection, Sequence
from uuid import UUID

import structlog

from ebbtide.core import failures, recall
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import reading

log = structlog.get_logger(__name__)

_MAX_TARGETS = 10
_PER_TARGET = 10
_MIN_SIMILARITY = 0.65


def find(rt: Runtime, scope_id: UUID, targets: Sequence[str], reached: Collection[str] = ()) -> list[UUID]:
    """It reads the targets' text, so it finds nothing once they are erased."""
    with reading(rt, scope_id) as view:
        texts = view.column(
            """SELECT text FROM content WHERE scope_id = %(scope)s
               AND seq = ANY(ARRAY(SELECT seq FROM memory WHERE id = ANY(%(ids)s::uuid[]) AND kind <> 'cache'))""",
            ids=list(targets[:_MAX_TARGETS]),
        )
    k = _PER_TARGET + min(len(reached), 200)
    hits = [
        hit for text in set(texts) for hit in recall.find(rt, scope_id, text, k=k) if hit.id not in reached
    ]
    hits.sort(key=lambda hit: -hit.parts["similarity"])
    return list(dict.fromkeys(UUID(hit.id) for hit in hits if hit.parts["similarity"] >= _MIN_SIMILARITY))


def note(rt: Runtime, retraction_id: UUID) -> None:
    """Keep their ids with the retraction, for those who ask after the erasure."""
    with rt.db.connect() as sql:
        row = sql.row(
            """SELECT scope_id, cutoff, plan -> 'targets' AS targets FROM retraction
               WHERE id = %(id)s AND lookalikes IS NULL""",
            id=retraction_id,
        )
    if row is None:
        return
    try:
        found = [] if row.cutoff is not None else find(rt, row.scope_id, row.targets)
    except Exception as error:  # They are a hint, and no erasure waits for a hint.
        log.warning(
            "look-alikes were not searched", retraction_id=str(retraction_id), code=failures.code_of(error)
        )
        found = []
    with rt.db.connect() as sql:
        sql.execute(
            "UPDATE retraction SET lookalikes = %(ids)s::uuid[] WHERE id = %(id)s AND lookalikes IS NULL",
            ids=found,
            id=retraction_id,
        )
