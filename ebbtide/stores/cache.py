"""Valkey: the values of cache entries, under their opaque ids."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID

import valkey

from ebbtide.errors import ConfigurationError, Unavailable

_TIMEOUT_S = 5
_MAX_CONNECTIONS = 32


class ValueCache:
    def __init__(self, url: str) -> None:
        try:
            self._pool = valkey.BlockingConnectionPool.from_url(  # type: ignore[no-untyped-call]
                url,
                max_connections=_MAX_CONNECTIONS,
                socket_timeout=_TIMEOUT_S,
                socket_connect_timeout=_TIMEOUT_S,
                decode_responses=True,
            )
        except ValueError:
            raise ConfigurationError("EBBTIDE_CACHE_URL must look like valkey://host:6379/0.") from None

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            yield valkey.Valkey(connection_pool=self._pool)
        except valkey.ValkeyError:
            raise Unavailable("Valkey") from None

    def get(self, entry_id: UUID) -> str | None:
        with self._client() as client:
            value: str | None = client.get(_name(entry_id))
            return value

    def put(self, entry_id: UUID, value: str, lifetime: timedelta) -> None:
        with self._client() as client:
            client.set(_name(entry_id), value, px=max(lifetime, timedelta(milliseconds=1)))

    def delete(self, ids: Sequence[UUID]) -> None:
        with self._client() as client:
            client.delete(*map(_name, ids))

    def count(self, ids: Sequence[UUID]) -> int:
        """How many of these entries are present."""
        with self._client() as client:
            return int(client.exists(*map(_name, ids)))

    def persists(self) -> bool | None:
        """Whether the server writes its data to disk; None where it will not say."""
        with self._client() as client:
            try:
                files = client.info("persistence")
                # A SAVE, or a replica's first sync, leaves a file whatever the settings are.
                signs = [files.get("aof_enabled"), files.get("rdb_saves")]
                if not any(signs):
                    signs.append(client.config_get("save").get("save"))
            except valkey.ResponseError:
                return None
        return any(signs) or (None if None in signs else False)

    def ping(self) -> None:
        with self._client() as client:
            client.ping()

    def close(self) -> None:
        self._pool.disconnect()


def _name(entry_id: UUID) -> str:
    return f"ebbtide:{entry_id}"
