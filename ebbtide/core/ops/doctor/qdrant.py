"""Qdrant: all that Ebbtide asks of it, on a collection that is made and dropped, and a search of the real one."""

from contextlib import suppress
from functools import partial
from uuid import uuid4

from ebbtide.core.index import spaces
from ebbtide.core.ops.doctor.findings import Examination, Verdict, failure, ok, skipped, warning
from ebbtide.core.runtime import Runtime
from ebbtide.errors import EbbtideError, NotFound

_USUAL_WIDTH = 384
# As many as a page of the drift check, which is the most that Ebbtide asks for at once.
_PAGE = 1_000


def examine(exam: Examination, rt: Runtime, width: int | None) -> None:
    run = partial(exam.run, "qdrant")
    run("connection", partial(_connection, rt))
    run("operations", partial(_operations, rt, width or _USUAL_WIDTH), needs="qdrant connection")
    if width and exam.passed("embedder model"):
        run("collection", partial(_collection, rt, width), needs="qdrant connection")
    else:
        run("collection", lambda: skipped("It needs the schema and the embedder."))


def _connection(rt: Runtime) -> Verdict:
    rt.vectors.ping()
    version = rt.vectors.version()
    return ok(f"Qdrant {version}." if version else "It answers, and gives no version.")


def _operations(rt: Runtime, width: int) -> Verdict:
    from ebbtide.stores.vectors import POINTS_PER_REQUEST, Point

    index, scope_id, vector = rt.vectors, uuid4(), [127] * width
    name, ids = f"ebbtide_doctor_{uuid4().hex[:12]}", [uuid4() for _ in range(POINTS_PER_REQUEST)]
    try:
        index.ensure(name, width)
        index.upsert(name, [Point(each, scope_id, 0, vector) for each in ids])
        found = [
            len(index.search(name, scope_id, vector, shelves=[0], limit=len(ids))),
            len(index.page(name, scope_id, None, _PAGE)),
            len(index.shelves(name, ids)),
        ]
        index.delete(name, ids)
        left = index.count(name, scope_id)
    except BaseException:
        with suppress(EbbtideError):
            index.drop(name)
        raise
    index.drop(name)
    if left or set(found) != {len(ids)}:
        return failure(
            "A read did not show the write before it.",
            "EBBTIDE_QDRANT_URL must reach one cluster, with no cache before it.",
        )
    return ok(f"It makes a collection with payload indexes, and writes, finds and deletes {len(ids)} points.")


def _collection(rt: Runtime, width: int) -> Verdict:
    with rt.db.connect() as sql:
        space = spaces.in_use(sql)[0]
        needed = sql.value("SELECT true FROM embedding WHERE space_id = %(id)s LIMIT 1", id=space.id)
    try:
        rt.vectors.search(space.collection, uuid4(), [127] * width, shelves=[0], limit=1)
    except NotFound:
        if needed:
            return warning(
                "It is missing, and Postgres has vectors for it.",
                "Check EBBTIDE_QDRANT_URL, or run `ebbtide reindex`.",
            )
        return ok("The first write will make it.")
    return ok("It takes a filtered search of the embedder's width.")
