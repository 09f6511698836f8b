"""What each route does. Handlers run one at a time on the event loop, so none needs a lock."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel
from qdrant_client import models

from ebbtide.local.vector_service import translate
from ebbtide.local.vector_service.catalog import Catalog
from ebbtide.local.vector_service.collection import Collection

Handler = Callable[[Catalog, str, bytes], Awaitable[object]]


class ScrubRequest(BaseModel, extra="forbid"):
    """The first request sends nothing. Later ones send back the `before_ns` that it was given."""

    before_ns: int | None = None


async def list_collections(catalog: Catalog, _: str, __: bytes) -> object:
    return {"collections": [{"name": name} for name in catalog.collections]}


async def exists(catalog: Catalog, name: str, _: bytes) -> object:
    return {"exists": name in catalog.collections}


async def create(catalog: Catalog, name: str, body: bytes) -> object:
    catalog.create(name, translate.dimensions(body))
    return True


async def drop(catalog: Catalog, name: str, _: bytes) -> object:
    return catalog.drop(name)


def write(kind: str) -> Handler:
    async def handle(catalog: Catalog, name: str, body: bytes) -> object:
        catalog.get(name).write(kind, body)
        return {"status": "completed"}

    return handle


async def query(catalog: Catalog, name: str, body: bytes) -> object:
    return _search(catalog.get(name), translate.parse(models.QueryRequest, body, *translate.QUERY_FIELDS))


async def query_batch(catalog: Catalog, name: str, body: bytes) -> object:
    catalog.get(name)
    results = []
    for request in translate.parse(models.QueryRequestBatch, body, "searches").searches:
        results.append(_search(catalog.get(name), request))
        await asyncio.sleep(0)  # a long batch must not hold up a single search
    return results


async def retrieve(catalog: Catalog, name: str, body: bytes) -> object:
    request = translate.parse(models.PointRequest, body, "ids", "with_payload", "with_vector")
    records = catalog.get(name).shard.engine.retrieve(
        translate.point_ids(request.ids),
        with_payload=translate.flag(request.with_payload, True),
        with_vector=translate.flag(request.with_vector, False),
    )
    return [_record(record) for record in records]


async def scroll(catalog: Catalog, name: str, body: bytes) -> object:
    collection, request = catalog.get(name), translate.scroll(body)
    collection.require_indexes(request.filter)
    records, next_id = collection.shard.engine.scroll(request)
    return {"points": [_record(record) for record in records], "next_page_offset": next_id}


async def count(catalog: Catalog, name: str, body: bytes) -> object:
    collection, request = catalog.get(name), translate.count(body)
    collection.require_indexes(request.filter)
    return {"count": collection.shard.engine.count(request)}


async def scrub(catalog: Catalog, _: str, body: bytes) -> object:
    before_ns = translate.parse(ScrubRequest, body, "before_ns").before_ns or time.monotonic_ns()
    return {"done": await catalog.scrub(before_ns), "before_ns": before_ns}


def _search(collection: Collection, request: models.QueryRequest) -> object:
    query = translate.query(request, collection.dimensions)
    collection.require_indexes(query.filter)
    hits = collection.shard.engine.query(query)
    describe = _record if request.with_payload or request.with_vector else lambda hit: {"id": hit.id}
    return {"points": [{**describe(hit), "version": hit.version, "score": hit.score} for hit in hits]}


def _record(point: Any) -> dict[str, object]:
    record = {"id": point.id, "payload": point.payload, "vector": point.vector}
    return {name: value for name, value in record.items() if value is not None}


ROUTES: dict[tuple[str, str], Handler] = {
    ("GET", "/collections"): list_collections,
    ("GET", "/collections/{name}/exists"): exists,
    ("PUT", "/collections/{name}"): create,
    ("DELETE", "/collections/{name}"): drop,
    ("PUT", "/collections/{name}/index"): write("index"),
    ("PUT", "/collections/{name}/points"): write("upsert"),
    ("POST", "/collections/{name}/points/delete"): write("delete"),
    ("POST", "/collections/{name}/points"): retrieve,
    ("POST", "/collections/{name}/points/query"): query,
    ("POST", "/collections/{name}/points/query/batch"): query_batch,
    ("POST", "/collections/{name}/points/scroll"): scroll,
    ("POST", "/collections/{name}/points/count"): count,
    ("POST", "/ebbtide/scrub"): scrub,  # not a route of Qdrant's
}
