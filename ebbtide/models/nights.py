"""What the night keeps between runs."""

from datetime import datetime
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from ebbtide.models.columns import INSTANT, JSON, Table, index, kept


class NightlyRun(Table, table=True):
    """One run over many scopes, of the whole night or of one step."""

    __tablename__ = "nightly_run"
    __table_args__ = (index("nightly_run_latest", "workflow", "started_at"),)

    id: str = kept(sa.Text, primary_key=True)
    workflow: str = kept(sa.Text)
    workflow_id: str = kept(sa.Text)
    started_at: datetime = kept(INSTANT, "now()")
    finished_at: datetime | None = kept(INSTANT, null=True)
    outcome: str = kept(sa.Text, "'running'")
    scopes: int = kept(sa.BigInteger, "0")
    counts: dict[str, Any] = kept(JSON, "'{}'")


class NightlyFailure(Table, table=True):
    """A step that failed for a scope, until it next succeeds there."""

    __tablename__ = "nightly_failure"

    scope_id: UUID = kept(sa.Uuid, primary_key=True)
    step: str = kept(sa.Text, primary_key=True)
    error_code: str = kept(sa.Text)
    failed_at: datetime = kept(INSTANT, "now()")


class Wanted(Table, table=True):
    """A demoted memory that was used since the last night, and so may earn its place back."""

    scope_id: UUID = kept(sa.Uuid, primary_key=True)
    memory_id: UUID = kept(sa.Uuid, primary_key=True)


class Unread(Table, table=True):
    """An episode that the language model has yet to draw facts from. `tries` counts unusable replies."""

    scope_id: UUID = kept(sa.Uuid, primary_key=True)
    seq: int = kept(sa.BigInteger, primary_key=True)
    tries: int = kept(sa.Integer, "0")
    tried_at: datetime | None = kept(INSTANT, null=True)
