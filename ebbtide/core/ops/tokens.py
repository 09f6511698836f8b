"""Bearer tokens: making, revoking and checking them. Neither a token nor its scopes' names are stored."""

import base64
import hashlib
import hmac
import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, get_args
from uuid import UUID, uuid4

from ebbtide.core.runtime import Runtime
from ebbtide.domain.checks import Label, Name, PositiveDuration, checked
from ebbtide.errors import ConfigurationError, InvalidInput, NotFound, Refused, Unavailable
from ebbtide.stores.ledger import Revoked

# Each role may do all that those before it may.
Role = Literal["agent", "reviewer", "operator"]
MAX_PATTERNS = 1_000
MAX_RATE_LIMIT = 1_000_000

_COLUMNS = """id::text, name, role, 0 = ANY(prefix_lengths) AS all_scopes,
    cardinality(scope_macs) - cardinality(prefix_lengths) AS exact_scopes,
    cardinality(prefix_lengths) AS prefixes, created_at, revoked_at, expires_at,
    coalesce(expires_at <= now(), false) AS expired, rate_limit"""

# The generic cell rate algorithm, on Postgres's clock so that all servers agree. `_EARLY_BY` is how long
# a request must wait. The commit does not wait for the disk, since the row is locked until it is done.
_EARLY_BY = "rested_at - clock_timestamp() - interval '1 minute' / rate_limit * (rate_limit - 1)"
_SPEND = f"""
UPDATE token SET rested_at = greatest(rested_at, clock_timestamp()) + interval '1 minute' / rate_limit
WHERE id = %(id)s AND coalesce({_EARLY_BY} <= '0', true)
RETURNING set_config('synchronous_commit', 'off', true)
"""


@dataclass(frozen=True)
class Token:
    """What can be told of a token without holding it."""

    id: str
    name: str
    role: Role
    all_scopes: bool
    exact_scopes: int
    prefixes: int
    created_at: datetime
    revoked_at: datetime | None
    expires_at: datetime | None
    expired: bool
    # Requests a minute.
    rate_limit: int | None

    @property
    def in_force(self) -> bool:
        return not (self.revoked_at or self.expired)


@dataclass(frozen=True)
class Grant:
    """What the bearer of a token may do."""

    id: UUID
    name: str
    role: Role
    prefix_lengths: frozenset[int]
    scope_macs: frozenset[bytes] = field(repr=False)
    secret: str = field(repr=False)
    rate_limit: int | None = None

    @property
    def all_scopes(self) -> bool:
        return 0 in self.prefix_lengths

    @property
    def named_scope(self) -> str | None:
        """A token for exactly one scope ends in that scope's name, since no table may keep it."""
        encoded = self.secret.partition(".")[2]
        return base64.urlsafe_b64decode(encoded + "==").decode() if encoded else None

    def has_role(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)

    def opens(self, scope: str) -> bool:
        patterns = [scope, *(scope[:length] + "*" for length in self.prefix_lengths)]
        return self.all_scopes or any(_mac(self.secret, each) in self.scope_macs for each in patterns)


def create(
    rt: Runtime,
    name: str,
    role: str,
    scopes: Sequence[str],
    *,
    expires_in: timedelta | str | None = None,
    rate_limit: int | None = None,
) -> tuple[Token, str]:
    """The token and its secret. Each of `scopes` is an exact name, or a prefix followed by `*`."""
    name, role = checked("name", Label, name), checked("role", Role, role)
    patterns = {checked("scope", Name, each) for each in scopes}
    if not 1 <= len(patterns) <= MAX_PATTERNS:
        raise InvalidInput(f"Give a token from 1 to {MAX_PATTERNS:,} scopes. `*` stands for all of them.")
    if any("*" in each[:-1] for each in patterns):
        raise InvalidInput("`*` can stand only at the end of a scope, as in `user:*`.")
    lifetime = None if expires_in is None else checked("expires_in", PositiveDuration, expires_in)
    if rate_limit is not None and not 1 <= rate_limit <= MAX_RATE_LIMIT:
        raise InvalidInput(f"A rate limit is from 1 to {MAX_RATE_LIMIT:,} requests a minute.")
    secret = "ebt_" + secrets.token_urlsafe(32)
    if len(patterns) == 1 and not (only := min(patterns)).endswith("*"):
        secret += "." + base64.urlsafe_b64encode(only.encode()).decode().rstrip("=")
    with rt.db.connect() as sql:
        sql.execute(  # An expired token gives up its name to its successor.
            """UPDATE token SET revoked_at = expires_at
               WHERE name = %(name)s AND revoked_at IS NULL AND expires_at <= now()""",
            name=name,
        )
        row = sql.row(
            f"""INSERT INTO token (id, name, role, digest, scope_macs, prefix_lengths, created_at,
                                   expires_at, rate_limit)
                VALUES (%(id)s, %(name)s, %(role)s, %(digest)s, %(macs)s, %(lengths)s::integer[], %(now)s,
                        now() + %(lifetime)s::interval, %(rate_limit)s::integer)
                ON CONFLICT DO NOTHING RETURNING {_COLUMNS}""",
            id=uuid4(),
            name=name,
            role=role,
            digest=_digest(secret),
            macs=[_mac(secret, each) for each in patterns],
            lengths=[len(each) - 1 for each in patterns if each.endswith("*")],
            now=rt.clock(),
            lifetime=lifetime,
            rate_limit=rate_limit,
        )
    if row is None:
        raise Refused("A token has that name already. Choose another, or revoke that token.")
    return Token(*row), secret


def listing(rt: Runtime) -> list[Token]:
    with rt.db.connect() as sql:
        return [Token(*row) for row in sql.rows(f"SELECT {_COLUMNS} FROM token ORDER BY created_at")]


def revoke(rt: Runtime, name: str) -> Token:
    with rt.db.connect() as sql:
        row = sql.row(
            f"""UPDATE token SET revoked_at = %(now)s WHERE name = %(name)s AND revoked_at IS NULL
                RETURNING {_COLUMNS}""",
            name=checked("name", Label, name),
            now=rt.clock(),
        )
    if row is None:
        raise NotFound("No token in force has that name. `ebbtide token list` shows them.")
    try:
        _note(rt, [Revoked(UUID(row.id), row.revoked_at)])
    except (ConfigurationError, Unavailable) as error:
        raise ConfigurationError(
            f"The token is revoked, but until the next night a restored backup would bring it back. {error}"
        ) from None
    return Token(*row)


def note_revocations(rt: Runtime) -> int:
    """Tell this process's ledger of those that it lacks, such as were made where another ledger is set."""
    ledger_id = rt.ledger.head()[0]
    with rt.db.connect() as sql:
        missing = sql.records(
            Revoked,
            """SELECT id, revoked_at FROM token
               WHERE revoked_at IS NOT NULL AND (%(ledger)s::uuid = ANY(noted_in)) IS NOT TRUE""",
            ledger=ledger_id,
        )
    if missing:
        _note(rt, missing)
    return len(missing)


def _note(rt: Runtime, revocations: Sequence[Revoked]) -> None:
    ledger_id = rt.ledger.append(*revocations)
    with rt.db.connect() as sql:
        sql.execute(
            "UPDATE token SET noted_in = array_append(noted_in, %(ledger)s) WHERE id = ANY(%(ids)s)",
            ledger=ledger_id,
            ids=[each.token_id for each in revocations],
        )


def authenticate(rt: Runtime, secret: str) -> Grant | None:
    """Asked of Postgres each time, so that a revocation holds from the next request on."""
    with rt.db.connect() as sql:
        row = sql.row(
            """SELECT id, name, role, prefix_lengths, scope_macs, rate_limit FROM token
               WHERE digest = %(digest)s AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())""",
            digest=_digest(secret),
        )
    if row is None:
        return None
    lengths, macs = frozenset(row.prefix_lengths), frozenset(row.scope_macs)
    return Grant(row.id, row.name, row.role, lengths, macs, secret, row.rate_limit)


def spend(rt: Runtime, grant: Grant) -> int:
    """Count one request against the token's rate limit. If there is no room for it, the seconds until there is."""
    if grant.rate_limit is None:
        return 0
    with rt.db.connect() as sql:
        if sql.row(_SPEND, id=grant.id):
            return 0
        early_by = sql.value(f"SELECT {_EARLY_BY} FROM token WHERE id = %(id)s", id=grant.id)
    return max(1, math.ceil(early_by.total_seconds() if early_by else 0))


def note_retraction(rt: Runtime, grant: Grant, scope_id: UUID) -> None:
    with rt.db.connect() as sql:
        sql.execute(
            """INSERT INTO token_scope (token_id, scope_id) VALUES (%(token)s, %(scope)s)
               ON CONFLICT DO NOTHING""",
            token=grant.id,
            scope=scope_id,
        )


def opened(rt: Runtime, grant: Grant, scope_ids: Sequence[UUID]) -> set[UUID]:
    """Those of the scopes that the token opens by their name, or retracted in while they had one."""
    with rt.db.connect() as sql:
        rows = sql.rows(
            """SELECT s.id, (SELECT name FROM scope_name WHERE scope_id = s.id) AS name,
                      EXISTS (SELECT FROM token_scope WHERE token_id = %(token)s AND scope_id = s.id) AS noted
               FROM unnest(%(ids)s::uuid[]) s(id)""",
            token=grant.id,
            ids=list(scope_ids),
        )
    return {row.id for row in rows if grant.all_scopes or row.noted or (row.name and grant.opens(row.name))}


def _digest(secret: str) -> bytes:
    # 256 random bits need no slow hash.
    return hashlib.sha256(secret.encode()).digest()


def _mac(secret: str, pattern: str) -> bytes:
    return hmac.digest(secret.encode(), pattern.encode(), "sha256")
