"""The vector index: one code path, through qdrant-client, for a Qdrant server and the local service."""

import ssl
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit
from uuid import UUID

import httpx
from pydantic_core import to_json
from qdrant_client import QdrantClient, models
from qdrant_client.http import SyncApis
from qdrant_client.http.exceptions import UnexpectedResponse

from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.stores.vector_errors import Unindexed, translated
from ebbtide.stores.vector_point import Point as Point

REQUEST_TIMEOUT_S = 20
# Someone waits for a recall, and it can do without Qdrant.
RECALL_TIMEOUT_S = 5
# Far below a request's 32 MB at any usual width, and short enough not to hold up searches.
POINTS_PER_REQUEST = 256
IDS_PER_REQUEST = 2000
MAX_SCRUB_REQUESTS = 10_000
_INDEXES: dict[str, Any] = {
    "scope_id": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    "shelf": models.PayloadSchemaType.INTEGER,
    "scope_shelf": models.PayloadSchemaType.KEYWORD,
}

Item = TypeVar("Item")


class VectorIndex:
    def __init__(self, client: QdrantClient) -> None:
        self._client = client
        self._indexed: set[str] = set()
        try:
            self._rest: SyncApis[Any] | None = client.http
        except NotImplementedError:  # qdrant-client's in-process mode
            self._rest = None

    @classmethod
    def connect(cls, url: str, api_key: str | None = None, ca_file: Path | None = None) -> Self:
        """Makes no network call."""
        try:
            parts = urlsplit(url)
            local = parts.hostname in ("127.0.0.1", "localhost", "::1")
            verify: ssl.SSLContext | bool = True
            if ca_file:
                verify = ssl.create_default_context(cafile=ca_file)
            elif parts.scheme == "http":
                verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # unused, so spare loading the roots
            client = QdrantClient(
                url=url,
                port=443 if parts.scheme == "https" else 6333,  # where the URL has none
                # As `api_key`, it draws a warning about plain HTTP, which on loopback is no risk.
                api_key=None if local else api_key,
                headers={"api-key": api_key} if local and api_key else None,
                timeout=REQUEST_TIMEOUT_S,
                check_compatibility=False,
                # Ebbtide sends only numbers. This skips a search of each request for text to embed.
                cloud_inference=True,
                # The client's default for loopback is a new connection for every request.
                limits=httpx.Limits(max_connections=100, max_keepalive_connections=20, keepalive_expiry=4),
                trust_env=not local,  # a proxy cannot reach this machine's loopback
                verify=verify,
            )
        except ValueError:
            raise ConfigurationError("EBBTIDE_QDRANT_URL must look like https://host:6333.") from None
        except OSError:
            raise ConfigurationError("EBBTIDE_QDRANT_CA_FILE must name a readable PEM file.") from None
        return cls(client)

    def ensure(self, collection: str, dimensions: int) -> None:
        with translated():
            if not self._client.collection_exists(collection):
                vectors = models.VectorParams(size=dimensions, distance=models.Distance.COSINE)
                try:
                    self._client.create_collection(collection, vectors)
                except UnexpectedResponse:
                    if not self._client.collection_exists(collection):  # else another worker won the race
                        raise
        self._make_indexes(collection)

    def _make_indexes(self, collection: str) -> None:
        with translated():
            for name, schema in _INDEXES.items():
                self._client.create_payload_index(collection, name, schema, wait=True)
        self._indexed.add(collection)

    def _filtering(self, collection: str, request: Callable[[], Item]) -> Item:
        try:
            with translated():
                return request()
        except Unindexed:
            self._make_indexes(collection)
        with translated():
            return request()

    def drop(self, collection: str) -> None:
        with translated():
            self._client.delete_collection(collection)

    def upsert(self, collection: str, points: Sequence[Point]) -> None:
        # Whoever made the collection may have died before its indexes, and only strict mode would tell.
        if collection not in self._indexed:
            self._make_indexes(collection)
        with translated():
            for batch in _batches(points, POINTS_PER_REQUEST):
                self._client.upsert(collection, [_struct(point) for point in batch], wait=True)

    def delete(self, collection: str, ids: Sequence[UUID]) -> None:
        with translated():
            for batch in _batches(ids, IDS_PER_REQUEST):
                selector = models.PointIdsList(points=[str(id_) for id_ in batch])
                result = self._client.delete(collection, selector, wait=True)
                if result.status != models.UpdateStatus.COMPLETED:
                    raise Unavailable("Qdrant", "It took a deletion, and has not applied it yet.")

    def search(
        self, collection: str, scope_id: UUID, vector: Sequence[int], *, shelves: Sequence[int], limit: int
    ) -> list[tuple[UUID, float]]:
        """The nearest points by cosine, best first. Exact, not approximate."""
        return self.search_many(collection, scope_id, [vector], shelves=shelves, limit=limit, patient=True)[0]

    def search_many(
        self,
        collection: str,
        scope_id: UUID,
        vectors: Sequence[Sequence[int]],
        *,
        shelves: Sequence[int],
        limit: int,
        patient: bool = False,
    ) -> list[list[tuple[UUID, float]]]:
        if not shelves or limit < 1:
            return [[] for _ in vectors]
        # Two conditions would walk the whole scope, or the whole shelf. One on the pair walks neither.
        pairs = [_scope_shelf(scope_id, shelf) for shelf in shelves]
        where = {"must": [{"key": "scope_shelf", "match": {"any": pairs}}]}
        options = {"filter": where, "params": {"exact": True}, "limit": limit}
        timeout_s = REQUEST_TIMEOUT_S if patient else RECALL_TIMEOUT_S

        def request() -> list[list[tuple[UUID, float]]]:
            searches = [{"query": _floats(each), **options} for each in vectors]
            return [
                [(UUID(hit["id"]), hit["score"]) for hit in response["points"]]
                for batch in _batches(searches, POINTS_PER_REQUEST)
                for response in self._query(collection, batch, timeout_s)
            ]

        return self._filtering(collection, request)

    def shelves(self, collection: str, ids: Sequence[UUID]) -> dict[UUID, int]:
        """Which of `ids` exist, and on what shelf."""
        with translated():
            rows = [
                _row(record)
                for batch in _batches(ids, IDS_PER_REQUEST)
                for record in self._client.retrieve(collection, [str(id_) for id_ in batch])
            ]
        return {id_: shelf for id_, _, shelf in rows}

    def page(
        self, collection: str, scope_id: UUID | None, after: UUID | None, limit: int
    ) -> list[tuple[UUID, UUID, int]]:
        """(id, scope id, shelf) in id order, strictly after `after`."""
        # Qdrant's offset is inclusive, and the point it names may be gone.
        where, offset = _in_scope(scope_id), str(after) if after else None
        records, _ = self._filtering(
            collection, lambda: self._client.scroll(collection, where, limit=limit + 1, offset=offset)
        )
        return [row for row in map(_row, records) if row[0] != after][:limit]

    def count(self, collection: str, scope_id: UUID | None = None) -> int:
        where = _in_scope(scope_id)
        return self._filtering(collection, lambda: self._client.count(collection, where, exact=True)).count

    def scrub(self, before_ns: int | None = None) -> bool:
        """Clear the local service's files of all that was deleted or overwritten before this call.

        False on a Qdrant server, whose files are out of reach. It copies each changed collection, so call
        it once after many deletions.
        """
        if self._rest is None:
            return False
        with translated():
            for _ in range(MAX_SCRUB_REQUESTS):
                try:
                    progress = self._rest.client.request(
                        type_=dict[str, Any],
                        method="POST",
                        url="/ebbtide/scrub",
                        json={"before_ns": before_ns},
                    )["result"]
                except UnexpectedResponse as error:
                    if error.status_code not in (403, 404, 405):
                        raise
                    self.ping()  # The route may be missing because a proxy has lost the service.
                    return False
                if progress["done"]:
                    return True
                before_ns = progress["before_ns"]
        return False

    def can_scrub(self) -> bool:
        """What `scrub` would answer. Nothing was deleted before the clock began, so this copies nothing."""
        return self.scrub(before_ns=-1)

    def version(self) -> str | None:
        """None from the local service, or behind a proxy that hides it."""
        with translated():
            try:
                return self._client.info().version
            except UnexpectedResponse:
                return None

    def ping(self) -> None:
        with translated():
            self._client.get_collections()

    def close(self) -> None:
        self._client.close()

    def _query(self, collection: str, searches: list[dict[str, Any]], timeout_s: int) -> list[dict[str, Any]]:
        if self._rest is None:
            requests = [models.QueryRequest.model_validate(each) for each in searches]
            return [each.model_dump() for each in self._client.query_batch_points(collection, requests)]
        # The same call two layers down. Building the client's models of it would take longer than the search.
        response = self._rest.client.request(
            type_=dict[str, Any],
            method="POST",
            url="/collections/{name}/points/query/batch",
            path_params={"name": collection},
            content=to_json({"searches": searches}),
            headers={"Content-Type": "application/json"},
            timeout=timeout_s,
        )
        if len(response["result"]) != len(searches):
            raise Unavailable("Qdrant", "It left a search unanswered.")
        return list(response["result"])


def _batches(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def _floats(vector: Sequence[int]) -> list[float]:
    return list(map(float, vector))


def _scope_shelf(scope_id: UUID, shelf: int) -> str:
    return f"{scope_id}/{shelf:d}"


def _struct(point: Point) -> models.PointStruct:
    payload = {
        "scope_id": str(point.scope_id),
        "shelf": int(point.shelf),
        "scope_shelf": _scope_shelf(point.scope_id, point.shelf),
    }
    return models.PointStruct(id=str(point.id), vector=_floats(point.vector), payload=payload)


def _row(record: models.Record) -> tuple[UUID, UUID, int]:
    payload = record.payload or {}
    return UUID(str(record.id)), UUID(payload["scope_id"]), payload["shelf"]


def _in_scope(scope_id: UUID | None) -> models.Filter | None:
    if scope_id is None:
        return None
    match = models.MatchValue(value=str(scope_id))
    return models.Filter(must=[models.FieldCondition(key="scope_id", match=match)])
