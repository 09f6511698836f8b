"""The MCP reference memory server's entities and relations: its file, or what its `read_graph` returns."""

from collections.abc import Iterator
from typing import Any

from ebbtide.errors import InvalidInput
from ebbtide.transfer.rows import Entry, Fields, Row, by_name

_LISTS = ("entities", "relations")


def matches(first: Row) -> bool:
    names = by_name(first.fields).keys()
    return _is_whole(first.fields) or not names.isdisjoint(("entitytype", "relationtype", "observations"))


def entries(row: Row) -> Iterator[Entry]:
    items = [each for name in _LISTS for each in row.fields[name]] if _is_whole(row.fields) else [row.fields]
    for item in items:
        yield from map(Entry, _memories(item))


def _is_whole(fields: Fields) -> bool:
    return all(isinstance(fields.get(name), list) for name in _LISTS)


def _memories(item: Any) -> Iterator[Fields]:
    def words(name: str) -> str:
        if not isinstance(value := item.get(name), str) or not value.strip():
            raise InvalidInput(f"`{name}` is missing or empty.")
        return value

    if not isinstance(item, dict):
        raise InvalidInput("each entity and relation must be a JSON object.")
    kind = item.get("type") or ("relation" if item.keys() & {"from", "relationType"} else "entity")
    if kind == "relation":
        relation = {"from": words("from"), "relation": words("relationType"), "to": words("to")}
        verb = relation["relation"].replace("_", " ")
        yield {"text": f"{relation['from']} {verb} {relation['to']}", "metadata": relation}
    elif kind == "entity":
        entity = {"entity": words("name"), "entity_type": words("entityType")}
        observations = item.get("observations") or [entity["entity_type"]]
        if not isinstance(observations, list) or not all(isinstance(each, str) for each in observations):
            raise InvalidInput("`observations` must be a list of strings.")
        for each in filter(str.strip, observations):
            yield {"text": f"{entity['entity']}: {each}", "metadata": entity}
    else:
        raise InvalidInput('`type` must be "entity" or "relation".')
