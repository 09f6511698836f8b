"""The idempotency key that release 0.1.0 gave a row.

That release missed some speakers, times and sessions, and these are part of the key. A row is looked up
under both keys, so that reading it better neither duplicates it nor brings it back after a retraction.
This file describes stored data, and must not follow changes to the readers.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ebbtide.errors import InvalidInput
from ebbtide.transfer import values
from ebbtide.transfer.drafts import RowKeys, tidied
from ebbtide.transfer.files import Source
from ebbtide.transfer.rows import Fields, Options, Row, first_of

_TEXT_FIELDS = ("text", "memory", "content", "fact", "note")
_TIME_FIELDS = ("at", "valid_from", "created_at", "timestamp", "datetime", "date")
_SESSION_FIELDS = ("session", "session_id", "conversation_id", "thread_id")
_UNSPOKEN_ROLES = ("system", "developer", "tool", "function")


@dataclass(frozen=True)
class Stored:
    text: str
    idempotency_key: str


class Reading:
    """Give it every row of the file, in order."""

    def __init__(self, source: Source, options: Options) -> None:
        self._options, self._keys, self._is_csv = options, RowKeys(), source.syntax != "json"
        self._text_fields = (_name(options.text_field),) if options.text_field else _TEXT_FIELDS
        self._is_chat: bool | None = None
        self._by_line: dict[int, Stored | None] | None = None
        if source.syntax == "markdown":
            # It took Markdown for CSV if a line near the top looked like a header, as a table's does.
            self._by_line = {}
            with suppress(InvalidInput):
                self._by_line = {row.line: self._read(row) for row in source.rows("csv")}

    def stored(self, row: Row) -> Stored | None:
        """None for a row that it skipped or refused."""
        if self._by_line is not None:
            return self._by_line.get(row.line)
        try:
            return self._read(row)
        except (InvalidInput, OverflowError):
            return None

    def _read(self, row: Row) -> Stored | None:
        fields = {_name(name): value for name, value in row.fields.items() if value != "" or not self._is_csv}
        if self._is_chat is None:
            is_message = "role" in fields and ("content" in fields or "messages" in row.outer)
            self._is_chat = is_message and self._options.text_field is None and "text" not in fields
        if self._is_chat:
            fields = _message(fields, row.outer)
        elif self._options.user_id is not None and fields.get("user_id") is not None:
            fields = fields if str(fields["user_id"]) == self._options.user_id else {}
        text, written = first_of(fields, self._text_fields), first_of(fields, _TIME_FIELDS)
        if not isinstance(text, str):
            return None
        session, key, given = (
            tidied(name, first_of(fields, [name])) for name in ("session", "key", "idempotency_key")
        )
        at = None if written is None else values.instant(written, self._options)
        return Stored(text, self._keys.next(text, at, session, key) if given is None else str(given))


def _message(fields: Fields, outer: Mapping[str, Any]) -> Fields:
    role, name, said = fields.get("role"), fields.get("name"), fields.get("content")
    if isinstance(said, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in said)
        said = "\n".join(part for part in parts if isinstance(part, str))
    if not isinstance(said, str) or not said.strip() or str(role).casefold() in _UNSPOKEN_ROLES:
        return {}
    around = [*map(fields.get, _SESSION_FIELDS), *map(outer.get, (*_SESSION_FIELDS, "id"))]
    return {
        "text": f"{name if isinstance(name, str) and name.strip() else role}: {said}",
        "session": next((str(each) for each in around if each is not None), None),
        "at": next(filter(None, [*map(fields.get, _TIME_FIELDS), *map(outer.get, _TIME_FIELDS)]), None),
        "key": fields.get("key"),
        "idempotency_key": fields.get("idempotency_key"),
    }


def _name(heading: str) -> str:
    return "_".join(heading.casefold().replace("-", " ").split())
