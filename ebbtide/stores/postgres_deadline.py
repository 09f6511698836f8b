"""A connection that gives up on a server that has frozen, and waits for one that is merely busy.

`statement_timeout` cannot do this: a frozen server enforces nothing, and a rewrite, a migration or a large
retraction may rightly take hours. So a statement that has been silent for a while makes a second connection
ask whether the server is still there.
"""

import time
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen

from ebbtide.errors import Unavailable

T = TypeVar("T")

SILENCE_S = 5
CONNECT_TIMEOUT_S = 5
# The kernel ends a connection whose link is lost, which a second connection that gets through cannot show.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}


class WatchedConnection(psycopg.Connection[Any]):
    # None on the second connection, whose silence is the answer.
    _url: str | None = None

    @classmethod
    def open(cls, url: str) -> Self:
        options: dict[str, Any] = {"connect_timeout": CONNECT_TIMEOUT_S, **_KEEPALIVES}
        connection = cls.connect(url, autocommit=True, prepare_threshold=1, **options)
        connection._url = url
        return connection

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        """psycopg resumes an exchange several times a second, with nothing ready if the server is silent."""
        try:
            wanted, heard_at = next(exchange), time.monotonic()
            while True:
                ready = yield wanted
                if ready:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > SILENCE_S:
                    self._require_server()
                    heard_at = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as finished:
            result: T = finished.value
            return result

    def _require_server(self) -> None:
        if self._url is None or not _answers(self._url):
            self.pgconn.finish()
            raise Unavailable("Postgres", "It has stopped replying, on new connections too.")


def _answers(url: str) -> bool:
    try:
        with WatchedConnection.connect(url, autocommit=True, connect_timeout=CONNECT_TIMEOUT_S) as second:
            second.execute("SELECT")
    except (psycopg.errors.ConnectionTimeout, Unavailable):
        return False
    except psycopg.OperationalError:  # A refusal, such as "too many connections", is an answer too.
        pass
    return True
