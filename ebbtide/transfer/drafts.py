"""From an entry to a checked draft, with an idempotency key that the same row always gets."""

import hashlib
import json
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, get_args
from uuid import uuid4

from ebbtide.core.memories.write import IMPORT_KEY_PREFIX
from ebbtide.domain.checks import validated
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Role
from ebbtide.errors import InvalidInput
from ebbtide.transfer import values
from ebbtide.transfer.rows import Entry, Fields, Options, field_name

MAX_NOTED_FIELDS = 20


class RowKeys:
    """Stored keys were made this way, so it must not change."""

    def __init__(self) -> None:
        self._seen: Counter[bytes] = Counter()

    def next(self, text: str, at: datetime | None, session: Any, key: Any) -> str:
        # No option and no metadata is part of the key: neither makes a retracted sentence a new one.
        words = " ".join(unicodedata.normalize("NFC", text).split())
        identity = _hash([words, at and at.astimezone(UTC).isoformat(), session, key])
        self._seen[identity] += 1
        return f"{IMPORT_KEY_PREFIX}{identity.hex()}:{self._seen[identity]}"


class Drafter:
    """For one reading of one file. `extras` are the fields that went into the metadata."""

    def __init__(self, options: Options) -> None:
        self.extras: dict[str, None] = {}
        self._options, self._keys = options, RowKeys()
        self._given_keys: dict[bytes, bytes] = {}
        self._sessions: dict[int, str] = {}

    def draft(self, entry: Entry) -> Draft:
        arguments = {name: value for name, value in self._arguments(entry).items() if value is not None}
        defaults: Fields = {"kind": self._options.kind, "session": self._options.session}
        if entry.conversation is not None:
            defaults["kind"] = self._options.kind or "episodic"
            defaults["session"] = self._options.session or self._session(entry.conversation)
        draft = validated(Draft, defaults | arguments | ({} if self._options.detect else {"detect": False}))
        if draft.idempotency_key is not None:
            if self._given_keys.setdefault(_hash(draft.idempotency_key), text := _hash(draft.text)) != text:
                raise InvalidInput("an earlier row has the same `idempotency_key` and another text.")
            return draft
        said = draft.text if entry.conversation is None else f"{draft.said_by}: {draft.text}"
        key = self._keys.next(said, entry.first_at or draft.at, arguments.get("session"), draft.key)
        return draft.model_copy(update={"idempotency_key": key})

    def _session(self, conversation: int) -> str:
        """Random, since a name made from the words would keep a hash of them after a retraction."""
        if conversation not in self._sessions:
            self._sessions[conversation] = f"import-{uuid4().hex[:12]}"
        return self._sessions[conversation]

    def _arguments(self, entry: Entry) -> Fields:
        fields, arguments = entry.fields, dict(entry.settled)
        headings = {field_name(heading): heading for heading in fields}
        if len(headings) < len(fields):
            raise InvalidInput("two of its fields have the same name but for case or spaces. Rename one.")
        rest = {
            name: fields[heading] for name, heading in headings.items() if fields[heading] not in (None, "")
        }
        if "text" not in arguments:
            arguments["text"] = rest.pop(self._text_field(rest))
        time_field = next((name for name in self._options.time_fields if name in rest), None)
        if time_field and "at" not in arguments:
            arguments["at"] = values.instant(rest.pop(time_field), self._options)
        # These two stay in the metadata as well. Outside a transcript, a `role` may be anything.
        if (role := str(rest.get("role")).strip().casefold()) in get_args(Role):
            arguments.setdefault("role", role)
        if isinstance(speaker := rest.get("speaker"), str) and speaker.strip():
            arguments.setdefault("speaker", speaker.strip())
        for name in Draft.model_fields.keys() & rest.keys() - arguments.keys() - {"role", "speaker", "at"}:
            arguments[name] = tidied(name, rest.pop(name))
        if rest and isinstance(own := arguments.get("metadata", {}), dict):
            extras = {headings[name].strip(): value for name, value in rest.items()}
            arguments["metadata"] = extras | own
            if len(self.extras) < MAX_NOTED_FIELDS:
                self.extras |= dict.fromkeys(extras)
        return arguments

    def _text_field(self, fields: Fields) -> str:
        for name in self._options.text_fields:
            if name in fields:
                return name
        names = " or ".join(f"`{name}`" for name in self._options.text_fields)
        raise InvalidInput(f"it has no text in {names}. Fill it in, remove the row, or use --text-field.")


def tidied(name: str, value: Any) -> Any:
    """A cell is always text, and JSON often has a number where a name is meant."""
    if name in ("importance", "confidence"):
        return values.share(value)
    if name in ("session", "key", "environment", "idempotency_key") and type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    if name in ("metadata", "sources", "supersedes", "ttl"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value.strip().casefold() if name in ("kind", "pinned", "endorsed", "detect") else value


def _hash(value: Any) -> bytes:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=16).digest()
