"""The kinds of Postgres's failures. Its own messages can quote a row, so they are not passed on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import exc

from ebbtide.errors import Absent, BadCredentials, EbbtideError, RefusedItem, Unavailable


class DatabaseError(EbbtideError):
    """Postgres refused a statement for a reason that points to a fault in Ebbtide."""

    code = "database-error"


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError:
        raise Unavailable(
            "Postgres", "Every pooled connection is busy: raise EBBTIDE_POSTGRES_POOL_SIZE."
        ) from None
    except exc.DBAPIError as error:
        raise _classified(error.orig) from None
    except psycopg.Error as error:
        raise _classified(error) from None


def _classified(error: BaseException | None) -> EbbtideError:
    state = getattr(error, "sqlstate", None) or ""
    name = f"{type(error).__name__} ({state or 'no code'})"
    # Class 42 is about the statement or a privilege, and values are never part of a statement.
    words = f" {error.diag.message_primary}" if isinstance(error, psycopg.Error) and state[:2] == "42" else ""
    if state == "42501":
        return BadCredentials("Postgres", f"The role in EBBTIDE_POSTGRES_URL lacks a privilege:{words}.")
    if state[:2] in ("22", "54"):
        return RefusedItem("Postgres", f"A value does not fit its type, or passes a limit: {name}.")
    if state == "25006":
        return Unavailable("Postgres", "It is read-only. EBBTIDE_POSTGRES_URL must reach the primary.")
    if state[:2] == "53":
        return Unavailable("Postgres", f"It is out of disk, memory or connections: {name}.")
    if isinstance(error, psycopg.OperationalError) or state == "25P03":
        # libpq gives no code for a failed login, and a pooler gives one code for all that goes wrong.
        return _from_connecting(str(error) if state[:2] in ("", "08", "28") else "")
    return DatabaseError(f"Postgres refused a statement: {name}.{words}")


def _from_connecting(message: str) -> Unavailable:
    def says(pattern: str) -> bool:
        return re.search(pattern, message) is not None

    if says(r'database ".*" does not exist|no such database'):
        return Absent("Postgres", "It has no such database as EBBTIDE_POSTGRES_URL names.")
    if says(
        r'authentication failed|no password supplied|no such user|role ".*" (does not exist|is not permitted)'
        r"|permission denied for database"
    ):
        return BadCredentials("Postgres", "Check the user and password in EBBTIDE_POSTGRES_URL.")
    if says("pg_hba.conf|SSL required"):
        return BadCredentials(
            "Postgres",
            "It admits no such connection. Check sslmode in EBBTIDE_POSTGRES_URL, and pg_hba.conf.",
        )
    if says("certificate|does not support SSL"):
        return Unavailable("Postgres", "TLS failed. Check sslmode and sslrootcert in EBBTIDE_POSTGRES_URL.")
    if says("too many (clients|connections)|no more connections|connection slots|query_wait_timeout"):
        return Unavailable(
            "Postgres", "It has no connection to spare. Lower EBBTIDE_POSTGRES_POOL_SIZE, or allow more."
        )
    return Unavailable(
        "Postgres", "Check EBBTIDE_POSTGRES_URL, or run `ebbtide up` if you use the local stack."
    )
