"""The bearer tokens of the HTTP API and of MCP."""

from datetime import datetime
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from ebbtide.models.columns import INSTANT, Table, index, kept


class Token(Table, table=True):
    __table_args__ = (
        index("token_digest", "digest", unique=True),
        index("token_name", "name", where="revoked_at IS NULL", unique=True),
    )

    id: UUID = kept(sa.Uuid, primary_key=True)
    name: str = kept(sa.Text)
    role: str = kept(sa.Text)
    digest: bytes = kept(sa.LargeBinary)
    # HMACs of its scope patterns. Their key is the token itself, which no table holds, so the database
    # cannot even test a guess at a name.
    scope_macs: list[bytes] = kept(ARRAY(sa.LargeBinary))
    # One for each pattern that ends in `*`.
    prefix_lengths: list[int] = kept(ARRAY(sa.Integer))
    created_at: datetime = kept(INSTANT)
    revoked_at: datetime | None = kept(INSTANT, null=True)
    # These two never change, so every backup that has the token has them.
    expires_at: datetime | None = kept(INSTANT, null=True)
    rate_limit: int | None = kept(sa.Integer, null=True)
    # When it will have its whole allowance again. Each request moves this on by its share of a minute.
    rested_at: datetime | None = kept(INSTANT, null=True)
    # The ledgers that are known to hold its revocation.
    noted_in: list[UUID] | None = kept(ARRAY(sa.Uuid), null=True)


class TokenScope(Table, table=True):
    """A scope that a token retracted in. The token may read its receipts after the scope's name is erased."""

    __tablename__ = "token_scope"

    token_id: UUID = kept(sa.Uuid, primary_key=True)
    scope_id: UUID = kept(sa.Uuid, primary_key=True)
