"""Valkey, alone or in cluster mode: the values of cache entries, under their opaque ids."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID

import valkey
from valkey import exceptions

from ebbtide.errors import Absent, BadCredentials, ConfigurationError, Unavailable

_TIMEOUT_S = 5
_OPTIONS: dict[str, Any] = {
    "max_connections": 32,
    "socket_timeout": _TIMEOUT_S,
    "socket_connect_timeout": _TIMEOUT_S,
    "decode_responses": True,
}


class ValueCache:
    def __init__(self, url: str) -> None:
        try:
            pool = valkey.BlockingConnectionPool.from_url(url, **_OPTIONS)  # type: ignore[no-untyped-call]
        except ValueError:
            raise ConfigurationError("EBBTIDE_CACHE_URL must look like valkey://host:6379/0.") from None
        self._url = url
        self._named: Any = valkey.Valkey.from_pool(pool)
        # The server that the URL names, or its cluster. None until it has said which.
        self._found: Any = None

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            self._found = client = self._found or self._find()
            yield client
        except (valkey.ValkeyError, exceptions.ValkeyClusterException) as error:
            # A cluster's client that has lost every node forgets their addresses, and would never recover.
            self._found = None
            raise _classified(error) from None

    def _find(self) -> Any:
        try:
            self._named.execute_command("CLUSTER SLOTS")
        except valkey.ResponseError:
            return self._named
        return valkey.ValkeyCluster.from_url(  # type: ignore[no-untyped-call]
            self._url,
            connection_pool_class=valkey.BlockingConnectionPool,
            cluster_error_retry_attempts=0,
            **_OPTIONS,
        )

    def get(self, entry_id: UUID) -> str | None:
        with self._client() as client:
            value: str | None = client.get(_name(entry_id))
            return value

    def put(self, entry_id: UUID, value: str, lifetime: timedelta) -> None:
        with self._client() as client:
            client.set(_name(entry_id), value, px=max(lifetime, timedelta(milliseconds=1)))

    def delete(self, ids: Sequence[UUID]) -> None:
        self._each("DEL", ids)

    def count(self, ids: Sequence[UUID]) -> int:
        """How many of these entries are present."""
        return sum(self._each("EXISTS", ids))

    def _each(self, command: str, ids: Sequence[UUID]) -> list[int]:
        """One command a key, since a cluster refuses one whose keys are in several slots."""
        with self._client() as client:
            pipeline = client.pipeline(transaction=False)
            for each in ids:
                pipeline.execute_command(command, _name(each))
            return list(pipeline.execute())

    def persists(self) -> bool | None:
        """Whether any node writes its data to disk; None where one will not say."""
        with self._client() as client:
            nodes = (
                [client] if client is self._named else map(client.get_valkey_connection, client.get_nodes())
            )
            answers = [_persists(node) for node in nodes]
        return _any(answers)

    def version(self) -> str | None:
        """None where it will not say."""
        with self._client():
            try:
                server = self._named.info("server")
            except valkey.ResponseError:
                return None
        names = (name for name in ("valkey", "redis") if f"{name}_version" in server)
        return next((f"{name.title()} {server[f'{name}_version']}" for name in names), None)

    def ping(self) -> None:
        with self._client() as client:
            client.ping()

    def close(self) -> None:
        if self._found is not None:
            self._found.close()
        self._named.close()


def _name(entry_id: UUID) -> str:
    return f"ebbtide:{entry_id}"


def _persists(node: Any) -> bool | None:
    try:
        files = node.info("persistence")
        # A SAVE, or a replica's first sync, leaves a file whatever the settings are.
        signs = [files.get("aof_enabled"), files.get("rdb_saves")]
        if not any(signs):
            signs.append(node.config_get("save").get("save"))
    except valkey.ResponseError:
        return None
    return _any(signs)


def _any(signs: list[Any]) -> bool | None:
    return any(signs) or (None if None in signs else False)


def _classified(error: BaseException) -> Unavailable:
    """No item is ever at fault: Ebbtide's limit on a value is far below Valkey's."""
    if isinstance(error, exceptions.ValkeyClusterException) and error.__cause__:
        error = error.__cause__
    words = str(error)
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthorizationError):
        return BadCredentials("Valkey", "Check the user and password in EBBTIDE_CACHE_URL.")
    if isinstance(error, exceptions.NoPermissionError) or "MOVED " in words:
        return BadCredentials(
            "Valkey",
            "The user in EBBTIDE_CACHE_URL needs GET, SET, DEL and EXISTS on ebbtide:*, "
            "and in a cluster CLUSTER SLOTS and COMMAND.",
        )
    if "DB index" in words or "in cluster mode" in words:
        return Absent("Valkey", "It has no such database as the number in EBBTIDE_CACHE_URL.")
    if isinstance(error, exceptions.OutOfMemoryError):
        advice = "It is full. Raise its maxmemory, or let it evict with maxmemory-policy."
    elif isinstance(error, exceptions.ReadOnlyError):
        advice = "It is read-only. EBBTIDE_CACHE_URL must reach the primary."
    elif "CERTIFICATE_VERIFY_FAILED" in words:
        advice = "Its certificate is not trusted. Add ?ssl_ca_certs=FILE to EBBTIDE_CACHE_URL."
    else:
        advice = "Check EBBTIDE_CACHE_URL, or run `ebbtide up` if you use the local stack."
    return Unavailable("Valkey", advice)
