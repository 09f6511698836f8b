"""What each format's rows say, as rows of Ebbtide's own format: the arguments of `remember`."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ebbtide.errors import InvalidInput
from ebbtide.transfer import archive
from ebbtide.transfer.rows import TIME_FIELDS, Options, Row, field_name

Format = Literal["jsonl", "csv", "mem0", "mcp-memory", "chat", "ebbtide"]
Fields = dict[str, Any]

_SESSION_FIELDS = ("session", "session_id", "conversation_id", "thread_id")
# Instructions to a model and the output of its tools are not what anyone said.
_UNSPOKEN_ROLES = ("system", "developer", "tool", "function")


def recognise(first: Row, is_json: bool, options: Options) -> Format:
    fields = _by_name(first.fields)
    if is_json and fields.get("format") == archive.FORMAT:
        return "ebbtide"
    if options.text_field is None and "text" not in fields:
        if is_json and fields.keys() & {"entitytype", "relationtype", "observations"}:
            return "mcp-memory"
        if "role" in fields and ("content" in fields or "messages" in first.outer):
            return "chat"
        if is_json and "memory" in fields and "id" in fields:
            return "mem0"
    return "jsonl" if is_json else "csv"


class Translator:
    """Gives no fields for a row that holds no memory, and several for one that holds several."""

    def __init__(self, format: Format, options: Options) -> None:
        self._options = options
        self._user: Any = options.user_id
        self.fields_of = {"mem0": self._mem0, "mcp-memory": _graph, "chat": _message}.get(format, _plain)

    def _mem0(self, row: Row) -> Iterator[Fields]:
        user = row.fields.get("user_id")
        if self._options.user_id is not None and str(user) != self._options.user_id:
            return
        if user is not None:
            if self._user not in (None, str(user)):
                raise InvalidInput(
                    "it belongs to another user than the rows before it. "
                    "Give each user a scope of their own, with --user-id."
                )
            self._user = str(user)
        dropped = ("id", "hash", "score")
        yield {"mem0_id": row.fields.get("id")} | {k: v for k, v in row.fields.items() if k not in dropped}


def _plain(row: Row) -> Iterator[Fields]:
    yield row.fields


def _graph(row: Row) -> Iterator[Fields]:
    def words(name: str) -> str:
        if not isinstance(value := row.fields.get(name), str) or not value.strip():
            raise InvalidInput(f"`{name}` is missing or empty.")
        return value

    if row.fields.get("type") == "relation":
        relation = {"from": words("from"), "relation": words("relationType"), "to": words("to")}
        verb = relation["relation"].replace("_", " ")
        yield {"text": f"{relation['from']} {verb} {relation['to']}", "metadata": relation}
    elif row.fields.get("type") == "entity":
        entity = {"entity": words("name"), "entity_type": words("entityType")}
        observations = row.fields.get("observations") or [entity["entity_type"]]
        if not isinstance(observations, list) or not all(isinstance(each, str) for each in observations):
            raise InvalidInput("`observations` must be a list of strings.")
        for each in filter(str.strip, observations):
            yield {"text": f"{entity['entity']}: {each}", "metadata": entity}
    else:
        raise InvalidInput('`type` must be "entity" or "relation", as in the rows before it.')


def _message(row: Row) -> Iterator[Fields]:
    fields = _by_name(row.fields)
    role = fields.get("role")
    if not isinstance(role, str):
        raise InvalidInput("a message needs a `role`.")
    if not {"content", "tool_calls", "function_call"} & fields.keys() and "messages" in row.outer:
        raise InvalidInput("a message needs a `content`.")
    said = _said(fields.get("content"))
    if role.casefold() in _UNSPOKEN_ROLES or not said.strip():
        return
    around = [*(fields.get(each) for each in _SESSION_FIELDS), *map(row.outer.get, (*_SESSION_FIELDS, "id"))]
    session = next((str(each) for each in around if each is not None), None)
    times = [*map(fields.get, TIME_FIELDS), *map(row.outer.get, TIME_FIELDS)]
    used = ("content", "tool_calls", "function_call", *_SESSION_FIELDS, *TIME_FIELDS)
    yield {key: value for key, value in fields.items() if key not in used} | {
        "text": said,
        "session": session,
        "at": next(filter(None, times), None),
    }


def _said(content: Any) -> str:
    """The words of a message, without its images and tool calls."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise InvalidInput("`content` must be a string, or a list of parts.")
    parts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(part for part in parts if isinstance(part, str))


def _by_name(fields: Mapping[str, Any]) -> Fields:
    return {field_name(name): value for name, value in fields.items()}
