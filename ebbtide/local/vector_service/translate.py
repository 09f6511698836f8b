"""From qdrant-client's request models to Edge's. Whatever is not translated is refused, never ignored."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar
from uuid import UUID

import qdrant_edge as edge
from pydantic import BaseModel, ValidationError
from qdrant_client import models

from ebbtide.local.vector_service.refusal import Refusal

MAX_LIMIT = 100_000
MAX_DIMENSIONS = 65_536
MAX_NORM = 1e18  # its square must fit a float32

Model = TypeVar("Model", bound=BaseModel)


def parse(kind: type[Model], body: bytes, *fields: str) -> Model:
    try:
        return only(kind.model_validate_json(body), kind, *fields)
    except ValidationError:
        raise Refusal(400, f"The body is not a valid {kind.__name__}.") from None


def only(value: object, kind: type[Model], *fields: str) -> Model:
    """`value`, provided that it is a `kind` with nothing set but `fields`."""
    if not isinstance(value, kind):
        raise Refusal(400, f"The local vector service implements only {kind.__name__} here.")
    for name in value.model_fields_set.difference(fields):
        if getattr(value, name) not in (None, kind.model_fields[name].default):
            raise Refusal(400, f"The local vector service does not implement {kind.__name__}.{name}.")
    return value


def dimensions(body: bytes) -> int:
    request = parse(models.CreateCollection, body, "vectors")
    vectors = only(request.vectors, models.VectorParams, "size", "distance")
    if vectors.distance != models.Distance.COSINE or not 1 <= vectors.size <= MAX_DIMENSIONS:
        raise Refusal(400, f"Vectors must be cosine, with 1 to {MAX_DIMENSIONS} dimensions.")
    return vectors.size


def index(body: bytes) -> tuple[str, edge.UpdateOperation]:
    request = parse(models.CreateFieldIndex, body, "field_name", "field_schema")
    schema: Any
    if request.field_schema == models.PayloadSchemaType.KEYWORD:
        schema = edge.PayloadSchemaType.Keyword
    elif request.field_schema == models.PayloadSchemaType.INTEGER:
        schema = edge.PayloadSchemaType.Integer
    else:
        keyword = only(request.field_schema, models.KeywordIndexParams, "type", "is_tenant")
        schema = edge.KeywordIndexParams(is_tenant=keyword.is_tenant)
    return request.field_name, edge.UpdateOperation.create_field_index(_key(request.field_name), schema)


def upsert(body: bytes, size: int) -> tuple[list[Any], edge.UpdateOperation]:
    points = parse(models.PointsList, body, "points").points
    ids = point_ids([point.id for point in points])
    converted = [
        edge.Point(id_, _vector(point.vector, size), point.payload or {})
        for id_, point in zip(ids, points, strict=True)
    ]
    return ids, edge.UpdateOperation.upsert_points(converted)


def delete(body: bytes) -> tuple[list[Any], edge.UpdateOperation]:
    ids = point_ids(parse(models.PointIdsList, body, "points").points)
    return ids, edge.UpdateOperation.delete_points(ids)


QUERY_FIELDS = ("query", "filter", "params", "limit", "with_payload", "with_vector")


def query(request: models.QueryRequest, size: int) -> edge.QueryRequest:
    only(request, models.QueryRequest, *QUERY_FIELDS)
    if request.params is not None:
        only(request.params, models.SearchParams, "exact")  # every search here is exact
    vector: object = request.query
    if not isinstance(vector, list):
        vector = only(vector, models.NearestQuery, "nearest").nearest
    return edge.QueryRequest(
        limit=_limit(request.limit),
        query=edge.Query.Nearest(_vector(vector, size)),
        filter=_filter(request.filter),
        with_payload=flag(request.with_payload, False),
        with_vector=flag(request.with_vector, False),
    )


def scroll(body: bytes) -> edge.ScrollRequest:
    request = parse(models.ScrollRequest, body, "offset", "limit", "filter", "with_payload", "with_vector")
    return edge.ScrollRequest(
        offset=None if request.offset is None else point_ids([request.offset])[0],
        limit=_limit(request.limit),
        filter=_filter(request.filter),
        with_payload=flag(request.with_payload, True),
        with_vector=flag(request.with_vector, False),
    )


def count(body: bytes) -> edge.CountRequest:
    return edge.CountRequest(filter=_filter(parse(models.CountRequest, body, "filter", "exact").filter))


def point_ids(ids: Sequence[object]) -> list[Any]:
    try:
        return [id_ if isinstance(id_, int) and 0 <= id_ < 2**64 else str(UUID(str(id_))) for id_ in ids]
    except ValueError:
        raise Refusal(400, "A point's id must be a UUID or an unsigned integer.") from None


def flag(value: object, default: bool) -> bool:
    if not isinstance(value, bool | None):
        raise Refusal(400, "The local vector service takes only true or false for `with_*`.")
    return default if value is None else value


def _limit(limit: int | None) -> int:
    if limit is not None and not 1 <= limit <= MAX_LIMIT:
        raise Refusal(400, f"`limit` must be from 1 to {MAX_LIMIT}.")
    return limit or 10


def _vector(vector: object, size: int) -> list[float]:
    if not isinstance(vector, list) or len(vector) != size or not isinstance(vector[0], float):
        raise Refusal(400, f"A vector must be a list of {size} numbers.")
    if not math.hypot(*vector) < MAX_NORM:
        raise Refusal(400, "A vector holds a number that is too large, or is not a number.")
    return vector


def _key(key: str) -> str:
    if not (key.isascii() and key.isidentifier() and len(key) <= 64):
        raise Refusal(400, "The local vector service implements only plain, top-level payload keys.")
    return key


def _filter(filter_: models.Filter | None) -> edge.Filter | None:
    must = filter_ and only(filter_, models.Filter, "must").must
    if not must:
        return None
    return edge.Filter(must=[_condition(each) for each in (must if isinstance(must, list) else [must])])


def _condition(value: object) -> edge.FieldCondition:
    condition = only(value, models.FieldCondition, "key", "match")
    if isinstance(condition.match, models.MatchAny):
        return edge.FieldCondition(_key(condition.key), edge.MatchAny(condition.match.any))
    match = only(condition.match, models.MatchValue, "value")
    return edge.FieldCondition(_key(condition.key), edge.MatchValue(match.value))
