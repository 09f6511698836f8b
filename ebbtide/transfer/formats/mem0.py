"""What mem0's `get_all` and `getAll` return."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import Any

from ebbtide.domain.checks import MAX_DURATION
from ebbtide.errors import InvalidInput
from ebbtide.transfer import values
from ebbtide.transfer.formats.users import OneUser
from ebbtide.transfer.rows import Entry, Fields, Options, Row, by_name, field_name, first_of

_DROPPED = ("id", "hash", "score")


class Dump:
    def __init__(self, options: Options) -> None:
        self._options, self._user = options, OneUser(options)

    def entries(self, row: Row) -> Iterator[Entry]:
        own = by_name(row.fields)
        user, expiry = (_here_or_in_metadata(own, name) for name in ("user_id", "expiration_date"))
        if not self._user.is_wanted(user):
            return
        self._user.require_same(user)
        settled: Fields = {}
        if expiry is not None:
            settled["ttl"] = self._time_left(expiry)
            if settled["ttl"] <= timedelta(0):
                return
        created, updated = (first_of(own, [name]) for name in ("created_at", "updated_at"))
        first_at = None
        if updated is not None and self._options.time_field is None:
            settled["at"] = values.instant(updated, self._options)
            # A change to the metadata moves `updated_at` too, and must not bring back a retracted text.
            first_at = None if created is None else values.instant(created, self._options)
        kept = {
            _spelled(name): value for name, value in row.fields.items() if field_name(name) not in _DROPPED
        }
        yield Entry({"mem0_id": own.get("id")} | kept, settled, first_at)

    def _time_left(self, expiry: Any) -> timedelta:
        """mem0 shows a memory to the end of its date, in UTC."""
        try:
            moment = values.instant(expiry, replace(self._options, timezone=UTC))
        except InvalidInput as error:
            raise InvalidInput(f"`expiration_date`: {error}") from None
        last_day = timedelta(days=1 if moment.time() == time() else 0)
        return min(moment - datetime.now(UTC) + last_day, MAX_DURATION)


def _here_or_in_metadata(fields: Fields, name: str) -> Any:
    """The TypeScript library leaves some of its own fields in the metadata."""
    metadata = fields.get("metadata")
    found = first_of(fields, [name])
    return first_of(by_name(metadata), [name]) if found is None and isinstance(metadata, dict) else found


def _spelled(name: str) -> str:
    return {"agentId": "agent_id", "runId": "run_id", "userId": "user_id"}.get(name, name)
