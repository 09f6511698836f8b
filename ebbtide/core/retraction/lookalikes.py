"""Memories that resemble a retraction's targets but have no recorded lineage from them."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, field
from uuid import UUID

from ebbtide.core import failures, recall
from ebbtide.core.log import Log
from ebbtide.core.retraction import rare_words
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import reading

log = Log(__name__)

_MAX_TARGETS = 10
_PER_TARGET = 10
_MIN_SIMILARITY = 0.65
_MAX_LISTED = 500


@dataclass(frozen=True)
class Coverage:
    """How many targets were compared with the scope by their rare words, and how many by meaning."""

    by_words: int = 0
    by_meaning: int = 0


@dataclass(frozen=True)
class Found:
    ids: list[UUID] = field(default_factory=list)
    coverage: Coverage = Coverage()


def find(rt: Runtime, scope_id: UUID, targets: Sequence[str], reached: Collection[str] = ()) -> Found:
    """It reads the targets' text, so it finds nothing once they are erased."""
    with reading(rt, scope_id) as view:
        sharing, covered = rare_words.sharing(view, targets, reached)
    ids = list(dict.fromkeys([*sharing, *_similar(rt, scope_id, targets, reached)]))
    return Found(ids[:_MAX_LISTED], Coverage(covered, len(targets[:_MAX_TARGETS])))


def _similar(rt: Runtime, scope_id: UUID, targets: Sequence[str], reached: Collection[str]) -> list[UUID]:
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
        found = Found() if row.cutoff is not None else find(rt, row.scope_id, row.targets)
    except Exception as error:  # They are a hint, and no erasure waits for a hint.
        log.warning(
            "look-alikes were not searched", retraction_id=str(retraction_id), code=failures.code_of(error)
        )
        found = Found()
    with rt.db.connect() as sql:
        sql.execute(
            """UPDATE retraction SET lookalikes = %(ids)s::uuid[], lookalike_coverage = %(coverage)s::int[]
               WHERE id = %(id)s AND lookalikes IS NULL""",
            ids=found.ids,
            coverage=list(astuple(found.coverage)),
            id=retraction_id,
        )


def noted(rt: Runtime, retraction_id: UUID) -> Found:
    note(rt, retraction_id)
    with rt.db.connect() as sql:
        ids, coverage = sql.row(
            "SELECT lookalikes, lookalike_coverage FROM retraction WHERE id = %(id)s", id=retraction_id
        )
    return Found(ids or [], Coverage(*coverage or ()))
