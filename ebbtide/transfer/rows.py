"""A file's rows, whatever its format, and what an import needs to be told about them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, Literal

from ebbtide.domain.records import Kind
from ebbtide.errors import InvalidInput, NotFound, Refused

MAX_ROW_CHARS = 8_000_000
# In order of preference. `memory` is mem0's name for it, and `content` a transcript's.
TEXT_FIELDS = ("text", "memory", "content", "fact", "note")
TIME_FIELDS = ("at", "valid_from", "created_at", "timestamp", "datetime", "date", "updated_at")
SESSION_FIELDS = ("session", "session_id", "conversation_id", "thread_id")

Fields = dict[str, Any]

# JavaScript writes `createdAt` for `created_at`.
_JOINED = {
    name.replace("_", ""): name
    for name in (*TIME_FIELDS, *SESSION_FIELDS, "user_id", "expiration_date", "create_time", "sent_at")
}
_UNDECODED = re.compile("[\0\udc00-\udcff]")


@dataclass(frozen=True)
class Options:
    """`kind` and `session` are for the rows that name none."""

    kind: Kind | None = None
    session: str | None = None
    detect: bool = True
    encoding: str = "utf-8"
    text_field: str | None = None
    timezone: tzinfo | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    user_id: str | None = None
    format: Literal["rows", "chat", "markdown"] | None = None
    time_field: str | None = None
    speaker_field: str | None = None
    assistants: tuple[str, ...] = ()

    @property
    def text_fields(self) -> tuple[str, ...]:
        return (field_name(self.text_field),) if self.text_field else TEXT_FIELDS

    @property
    def time_fields(self) -> tuple[str, ...]:
        return (field_name(self.time_field),) if self.time_field else TIME_FIELDS


@dataclass(frozen=True)
class Row:
    """`outer` is the object, such as a conversation, whose list `within` held the row.

    The rows of one list have one `group`.
    """

    line: int
    fields: Fields
    outer: Mapping[str, Any] = field(default_factory=dict)
    within: str | None = None
    group: int = 0


@dataclass(frozen=True)
class Entry:
    """One memory of a row. `settled` are the arguments of `remember` that its format has worked out.

    The others are looked for in `fields`. `first_at` stands for the time in its idempotency key, where
    the time can change. `conversation` numbers a turn's conversation in the file.
    """

    fields: Fields
    settled: Fields = field(default_factory=dict)
    first_at: datetime | None = None
    conversation: int | None = None


class BadRow(InvalidInput):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"Line {line}: {cause}")


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, NotFound, Refused) as error:
        raise BadRow(line, str(error).removesuffix(" Nothing was written.")) from None


def field_name(heading: str) -> str:
    name = "_".join(heading.casefold().replace("-", " ").split())
    return _JOINED.get(name, name)


def by_name(fields: Mapping[str, Any]) -> Fields:
    return {field_name(name): value for name, value in fields.items()}


def first_of(fields: Mapping[str, Any], names: Iterable[str]) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def require_decoded(text: str, first_line: int) -> None:
    """The file is read with `surrogateescape`, so that a bad byte can be traced to its line."""
    if found := _UNDECODED.search(text):
        what = "a NUL byte" if found[0] == "\0" else "bytes that are not text in this encoding"
        raise BadRow(
            first_line + text.count("\n", 0, found.start()),
            f"it has {what}. Save the file as UTF-8 (in a spreadsheet, as CSV), "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16.",
        )
