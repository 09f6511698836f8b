"""Bearer tokens: making, revoking and checking them. Neither a token nor its scopes' names are stored."""

import hashlib
import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args
from uuid import UUID, uuid4

from ebbtide.core.runtime import Runtime
from ebbtide.domain.checks import Label, Name, checked
from ebbtide.errors import ConfigurationError, InvalidInput, NotFound, Refused
from ebbtide.stores.ledger import Revoked

# Each role may do all that those before it may.
Role = Literal["agent", "reviewer", "operator"]
MAX_PATTERNS = 1_000

_COLUMNS = """id::text, name, role, 0 = ANY(prefix_lengths) AS all_scopes,
    cardinality(scope_macs) - cardinality(prefix_lengths) AS exact_scopes,
    cardinality(prefix_lengths) AS prefixes, created_at, revoked_at"""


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


@dataclass(frozen=True)
class Grant:
    """What the bearer of a token may do."""

    id: UUID
    name: str
    role: Role
    prefix_lengths: frozenset[int]
    scope_macs: frozenset[bytes] = field(repr=False)
    secret: str = field(repr=False)

    @property
    def all_scopes(self) -> bool:
        return 0 in self.prefix_lengths

    def has_role(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)

    def opens(self, scope: str) -> bool:
        patterns = [scope, *(scope[:length] + "*" for length in self.prefix_lengths)]
        return self.all_scopes or any(_mac(self.secret, each) in self.scope_macs for each in patterns)


def create(rt: Runtime, name: str, role: str, scopes: Sequence[str]) -> tuple[Token, str]:
    """The token and its secret. Each of `scopes` is an exact name, or a prefix followed by `*`."""
    name, role = checked("name", Label, name), checked("role", Role, role)
    patterns = {checked("scope", Name, each) for each in scopes}
    if not 1 <= len(patterns) <= MAX_PATTERNS:
        raise InvalidInput(f"Give a token from 1 to {MAX_PATTERNS:,} scopes. `*` stands for all of them.")
    if any("*" in each[:-1] for each in patterns):
        raise InvalidInput("`*` can stand only at the end of a scope, as in `user:*`.")
    secret = "ebt_" + secrets.token_urlsafe(32)
    with rt.db.connect() as sql:
        row = sql.row(
            f"""INSERT INTO token (id, name, role, digest, scope_macs, prefix_lengths, created_at)
                VALUES (%(id)s, %(name)s, %(role)s, %(digest)s, %(macs)s, %(lengths)s::integer[], %(now)s)
                ON CONFLICT DO NOTHING RETURNING {_COLUMNS}""",
            id=uuid4(),
            name=name,
            role=role,
            digest=_digest(secret),
            macs=[_mac(secret, each) for each in patterns],
            lengths=[len(each) - 1 for each in patterns if each.endswith("*")],
            now=rt.clock(),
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
        rt.ledger.append(Revoked(UUID(row.id), row.revoked_at))
    except ConfigurationError as error:
        raise ConfigurationError(
            f"The token is revoked, but until the next night a restored backup would bring it back. {error}"
        ) from None
    return Token(*row)


def note_revocations(rt: Runtime) -> int:
    """Tell this process's ledger of those that it lacks, such as were made where another ledger is set."""
    with rt.db.connect() as sql:
        missing = dict(sql.rows("SELECT id, revoked_at FROM token WHERE revoked_at IS NOT NULL"))
    if missing and rt.ledger.head()[0]:
        for entry, _ in rt.ledger.read():
            if isinstance(entry, Revoked):
                missing.pop(entry.token_id, None)
    for token_id, at in missing.items():
        rt.ledger.append(Revoked(token_id, at))
    return len(missing)


def authenticate(rt: Runtime, secret: str) -> Grant | None:
    """Asked of Postgres each time, so that a revocation holds from the next request on."""
    with rt.db.connect() as sql:
        row = sql.row(
            "SELECT * FROM token WHERE digest = %(digest)s AND revoked_at IS NULL", digest=_digest(secret)
        )
    if row is None:
        return None
    return Grant(row.id, row.name, row.role, frozenset(row.prefix_lengths), frozenset(row.scope_macs), secret)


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
