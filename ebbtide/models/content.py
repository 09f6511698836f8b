"""The tables that hold users' content. They are narrow and partitioned, so a scrub locks little at a time."""

from datetime import datetime
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from ebbtide.models.columns import BY_SCOPE, INSTANT, JSON, Table, erased, index


class ScopeName(Table, table=True):
    __tablename__ = "scope_name"

    name: str = erased(sa.Text(collation="C"), primary_key=True)
    scope_id: UUID = erased(sa.Uuid, unique=True)


class Content(Table, table=True):
    __table_args__ = (
        index("content_digest", "scope_id", "digest", "seq"),
        index("content_key", "scope_id", "key", "at", "seq", where="key IS NOT NULL"),
        index("content_session", "scope_id", "session", where="session IS NOT NULL"),
        index("content_attribute", "scope_id", "attribute", "seq", where="attribute IS NOT NULL"),
        BY_SCOPE,
    )

    scope_id: UUID = erased(sa.Uuid, primary_key=True)
    seq: int = erased(sa.BigInteger, primary_key=True)
    text: str = erased(sa.Text)
    digest: bytes = erased(sa.LargeBinary)
    key: str | None = erased(sa.Text(collation="C"), null=True)
    # The memory's valid_from again, so that one index orders the versions of a key.
    at: datetime = erased(INSTANT)
    # East of UTC, where it was said. Without one, it is read in the scope's zone.
    offset_minutes: int | None = erased(sa.SmallInteger, null=True)
    session: str | None = erased(sa.Text(collation="C"), null=True)
    environment: str | None = erased(sa.Text, null=True)
    meta: dict[str, Any] = erased(JSON)
    role: str | None = erased(sa.Text(collation="C"), null=True)
    speaker: str | None = erased(sa.Text(collation="C"), null=True)
    # Of a fact that was drawn from a turn. `value` is in the turn's own words.
    subject: str | None = erased(sa.Text(collation="C"), null=True)
    attribute: str | None = erased(sa.Text(collation="C"), null=True)
    value: str | None = erased(sa.Text(collation="C"), null=True)


class Keyword(Table, table=True):
    """What keyword search needs of a text. One index a shelf keeps the archive out of hot searches."""

    __table_args__ = (
        *(
            index(
                f"keyword_shelf_{shelf}",
                "terms",
                where=f"shelf = {shelf}",
                postgresql_using="gin",
                postgresql_with={"fastupdate": "off"},
            )
            for shelf in range(5)
        ),
        BY_SCOPE,
    )

    scope_id: UUID = erased(sa.Uuid, primary_key=True)
    seq: int = erased(sa.BigInteger, primary_key=True)
    shelf: int = erased(sa.SmallInteger)
    terms: list[int] = erased(ARRAY(sa.BigInteger))
    length: int = erased(sa.Integer)
    information: float = erased(sa.REAL)
    speaker: str | None = erased(sa.Text, null=True)
    asks: bool = erased(sa.Boolean)


class Embedding(Table, table=True):
    """The vector that Qdrant is given, so that it can be put back without the model."""

    __table_args__ = (BY_SCOPE,)

    scope_id: UUID = erased(sa.Uuid, primary_key=True)
    seq: int = erased(sa.BigInteger, primary_key=True)
    space_id: int = erased(sa.Integer, primary_key=True)
    vector: bytes = erased(sa.LargeBinary)


class ProposalNote(Table, table=True):
    """The free text around a proposal: the change that was asked for, who decided, and why.

    The change and the note go with either memory; who decided stays until `retract_all`.
    """

    __tablename__ = "proposal_note"

    proposal_id: UUID = erased(sa.Uuid, primary_key=True)
    change: dict[str, Any] | None = erased(JSON, null=True)
    decided_by: str | None = erased(sa.Text, null=True)
    note: str | None = erased(sa.Text, null=True)
