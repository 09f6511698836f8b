"""The record of `retract_everywhere`: how far it has searched, and the retractions that it made."""

from datetime import datetime, timedelta
from uuid import UUID

import sqlalchemy as sa

from ebbtide.models.columns import INSTANT, Table, kept


class Everywhere(Table, table=True):
    id: UUID = kept(sa.Uuid, primary_key=True)
    reason: str = kept(sa.Text)
    ref: str | None = kept(sa.Text, null=True)
    undo_window: timedelta | None = kept(sa.Interval, null=True)
    # Scopes are searched in order of id, and those up to this one are done.
    searched_upto: UUID = kept(sa.Uuid)
    scopes_searched: int = kept(sa.BigInteger, "0")
    times_resumed: int = kept(sa.Integer, "0")
    undone: bool = kept(sa.Boolean, "false")
    created_at: datetime = kept(INSTANT)
    searched_at: datetime | None = kept(INSTANT, null=True)


class EverywherePart(Table, table=True):
    __tablename__ = "everywhere_part"

    everywhere_id: UUID = kept(sa.Uuid, primary_key=True)
    retraction_id: UUID = kept(sa.Uuid, primary_key=True)
