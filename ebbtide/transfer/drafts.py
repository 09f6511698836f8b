"""From a row's fields to a checked draft, with an idempotency key that the same row always gets."""

import hashlib
import json
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Any, get_args

from ebbtide.core.memories.write import IMPORT_KEY_PREFIX
from ebbtide.domain.checks import validated
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Role
from ebbtide.errors import InvalidInput
from ebbtide.transfer import values
from ebbtide.transfer.rows import TIME_FIELDS, Options, field_name

MAX_NOTED_FIELDS = 20


class Drafter:
    """For one reading of one file. `extras` are the fields that went into the metadata."""

    def __init__(self, options: Options, *, transcript: bool = False) -> None:
        self.extras: dict[str, None] = {}
        self._options, self._transcript = options, transcript
        self._seen: Counter[bytes] = Counter()
        self._given_keys: dict[bytes, bytes] = {}

    def draft(self, fields: dict[str, Any]) -> Draft:
        arguments = self._arguments(fields)
        defaults = {"kind": self._options.kind, "session": self._options.session}
        draft = validated(Draft, defaults | arguments | ({} if self._options.detect else {"detect": False}))
        if draft.idempotency_key is not None:
            if self._given_keys.setdefault(_hash(draft.idempotency_key), text := _hash(draft.text)) != text:
                raise InvalidInput("an earlier row has the same `idempotency_key` and another text.")
            return draft
        # No option and no metadata is part of the key: neither makes a retracted sentence a new one.
        said = f"{draft.said_by}: {draft.text}" if self._transcript else draft.text
        words = " ".join(unicodedata.normalize("NFC", said).split())
        identity = _hash([words, draft.at and draft.at.isoformat(), arguments.get("session"), draft.key])
        self._seen[identity] += 1
        return draft.model_copy(
            update={"idempotency_key": f"{IMPORT_KEY_PREFIX}{identity.hex()}:{self._seen[identity]}"}
        )

    def _arguments(self, fields: dict[str, Any]) -> dict[str, Any]:
        headings = {field_name(heading): heading for heading in fields}
        if len(headings) < len(fields):
            raise InvalidInput("two of its fields have the same name but for case or spaces. Rename one.")
        rest = {
            name: fields[heading] for name, heading in headings.items() if fields[heading] not in (None, "")
        }
        text_field = next((name for name in self._options.text_fields if name in rest), None)
        if text_field is None:
            names = " or ".join(f"`{name}`" for name in self._options.text_fields)
            raise InvalidInput(f"it has no text in {names}. Fill it in, remove the row, or use --text-field.")
        arguments = {"text": rest.pop(text_field)}
        if time_field := next((name for name in TIME_FIELDS if name in rest), None):
            arguments["at"] = values.instant(rest.pop(time_field), self._options)
        # These two stay in the metadata as well. Outside a transcript, a `role` may be anything.
        if (role := str(rest.get("role")).strip().casefold()) in get_args(Role):
            arguments["role"] = role
        given = [rest.get("name"), rest.get("role")] if self._transcript else [rest.get("speaker")]
        if speakers := [name.strip() for name in given if isinstance(name, str) and name.strip()]:
            arguments["speaker"] = speakers[0]
        for name in Draft.model_fields.keys() & rest.keys() - arguments.keys() - {"role", "speaker"}:
            arguments[name] = _tidied(name, rest.pop(name))
        if rest and isinstance(own := arguments.get("metadata", {}), dict):
            extras = {headings[name].strip(): value for name, value in rest.items()}
            arguments["metadata"] = extras | own
            if len(self.extras) < MAX_NOTED_FIELDS:
                self.extras |= dict.fromkeys(extras)
        return arguments


def _tidied(name: str, value: Any) -> Any:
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
