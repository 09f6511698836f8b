"""Transcripts: a turn for each message in which a person or an assistant said something."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from ebbtide.domain.checks import MAX_TEXT_CHARS
from ebbtide.domain.messages import text_of
from ebbtide.errors import InvalidInput
from ebbtide.transfer import values
from ebbtide.transfer.formats import speakers
from ebbtide.transfer.formats.users import OneUser
from ebbtide.transfer.rows import (
    SESSION_FIELDS,
    TEXT_FIELDS,
    Entry,
    Fields,
    Options,
    Row,
    by_name,
    first_of,
)

_TEXT_FIELDS = ("content", "text", "message", "body")
_CALLS = ("tool_calls", "function_call")
# Outside a transcript, a field with one of these names may be anything.
_MORE_TIME_FIELDS = ("create_time", "sent_at", "created", "time", "ts")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def matches(rows: Iterable[Row], options: Options) -> bool:
    """`role` and `type` are common names, so their values decide. Rows with a `kind` are `remember`'s."""
    all_typed, typed_roles = True, set()
    for place, row in enumerate(rows):
        fields = _opened(row)
        if place == 0 and fields.get("role") and "content" in fields and "text" not in fields:
            return True
        if fields.get("kind"):
            return False
        if row.within == "messages" or options.speaker_field:
            return True
        if speakers.is_role(fields.get("role")) or first_of(fields, ("sender", "speaker")):
            return True
        all_typed = all_typed and speakers.is_message_type(fields.get("type"))
        typed_roles.add(speakers.role_of(fields.get("type")))
    return all_typed or typed_roles >= {"user", "assistant"}


class Transcript:
    def __init__(self, options: Options) -> None:
        self._options, self._user = options, OneUser(options)
        self._text_fields = options.text_fields if options.text_field else (*_TEXT_FIELDS, *TEXT_FIELDS)
        self._time_fields = (*options.time_fields, *(() if options.time_field else _MORE_TIME_FIELDS))
        # For each conversation: whose it is, and when its latest message was sent.
        self._owners: dict[str | int, Any] = {}
        self._latest: dict[str | int, datetime] = {}

    def entries(self, row: Row) -> Iterator[Entry]:
        message, outer = _opened(row), by_name(row.outer)
        named = first_of(message, SESSION_FIELDS)
        named = first_of(outer, (*SESSION_FIELDS, "id", "uuid")) if named is None else named
        session = None if named is None else str(named)
        conversation = row.group if session is None else session
        if (user := first_of(outer | message, ["user_id"])) is not None:
            self._owners[conversation] = user
        if speakers.is_unspoken(message, self._options) or not self._user.is_wanted(
            self._owners.get(conversation)
        ):
            return
        text_field = next((name for name in self._text_fields if message.get(name) not in (None, "")), None)
        if text_field is None:
            self._require_no_words(message)
            return
        text = text_of(message[text_field])
        if not text.strip():
            return
        role, name = speakers.said_by(message, outer, self._options)
        if role == "user" and name is None:
            self._user.require_same(user)
        at = self._time(message, outer, conversation)
        used = (text_field, *_CALLS, *SESSION_FIELDS, *self._time_fields)
        # A second copy of the words, as `text` beside `content` often is, stays out of the metadata.
        rest = {key: value for key, value in message.items() if key not in used and value != text}
        for start in range(0, len(text), MAX_TEXT_CHARS):
            if (piece := text[start : start + MAX_TEXT_CHARS]).strip():
                settled = {"text": piece, "role": role, "speaker": name, "at": at, "session": session}
                yield Entry(rest, settled, conversation=row.group)

    def _require_no_words(self, message: Fields) -> None:
        """A message may be empty, but words under a name that is not known would be lost."""
        is_empty = not message.keys().isdisjoint((*self._text_fields, *_CALLS, "refusal"))
        is_item = message.get("type", "message") != "message" and not speakers.is_role(message["type"])
        if not (is_empty or is_item):
            raise InvalidInput("a message needs a `content` or a `text`. Name its field with --text-field.")

    def _time(self, message: Fields, outer: Fields, conversation: str | int) -> datetime | None:
        """A message with no time of its own has that of the one before it, or else its conversation's."""
        written = first_of(message, self._time_fields)
        if written is None and conversation not in self._latest:
            written = first_of(outer, self._time_fields)
        if written is not None:
            self._latest[conversation] = values.instant(written, self._options)
        return self._latest.get(conversation)


class Conversations:
    """An export in which a row is a whole conversation. `messages` gives its rows for a transcript."""

    def __init__(
        self, options: Options, messages: Callable[[Fields], Iterable[tuple[Fields, Fields]]]
    ) -> None:
        self._transcript, self._messages, self._count = Transcript(options), messages, 0

    def entries(self, row: Row) -> Iterator[Entry]:
        self._count += 1
        try:
            for message, outer in self._messages(row.fields):
                # Pasted output has these, and nobody can be asked to edit an export.
                message["content"] = _UNSTORABLE.sub("\ufffd", message["content"])
                yield from self._transcript.entries(Row(row.line, message, outer, group=self._count))
        except InvalidInput as error:
            # The whole export is often one line.
            raise InvalidInput(f"conversation {self._count:,}: {error}") from None


def _opened(row: Row) -> Fields:
    """LangChain keeps all but the `type` under `data`."""
    fields = by_name(row.fields)
    if speakers.is_role(fields.get("type")) and isinstance(fields.get("data"), dict):
        return by_name(fields.pop("data")) | fields
    return fields
