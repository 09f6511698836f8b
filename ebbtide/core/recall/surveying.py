"""The query that begins a search: the scope, its version, and what its indexes lack."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from ebbtide.core import scopes
from ebbtide.core.runtime import Runtime, Space
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.shelves import WARM
from ebbtide.errors import ConfigurationError
from ebbtide.stores.postgres import DATABASE_RUN, Sql

MAX_UNINDEXED = 100

_COLUMNS = f"""
(SELECT ARRAY[id::text, model, url, collection, query_prefix, passage_prefix] FROM space WHERE state = 'active')
    AS space,
ARRAY(SELECT (SELECT seq FROM memory WHERE id = memory_id) FROM outbox
      WHERE scope_id = scope.id AND NOT set_aside ORDER BY id DESC LIMIT {MAX_UNINDEXED}) AS unindexed,
(SELECT min(shelf) FROM memory WHERE scope_id = scope.id AND shelf >= {WARM}) AS next_shelf,
{DATABASE_RUN} AS database_run, hidden_upto, changes, changed,"""


class Basis(NamedTuple):
    """If one of these differs, nothing that was read before can be kept."""

    scope_id: UUID
    space_id: int
    database_run: str
    hidden_upto: int


@dataclass(frozen=True)
class Survey:
    partition: int
    space: Space
    unindexed: list[int]
    has_warm: bool
    basis: Basis
    last_seq: int
    changes: int
    changed: list[int]
    """The seqs of the latest changes, newest first."""


def survey(rt: Runtime, sql: Sql, ref: ScopeRef) -> tuple[View, Survey | None]:
    """None for an empty scope. Taken before Qdrant is asked, so a fresh write is listed here or indexed there."""
    row = scopes.read_row(sql, ref, _COLUMNS)
    view = View(rt, sql, row, None)
    if not view.last_seq:
        return view, None
    if row.space is None:
        raise ConfigurationError("No embedder is set up yet. Run `ebbtide migrate`.")
    space = Space(int(row.space[0]), *row.space[1:])
    return view, Survey(
        view.partition,
        space,
        [seq for seq in row.unindexed if seq],
        row.next_shelf == WARM,
        Basis(view.id, space.id, row.database_run, row.hidden_upto),
        view.last_seq,
        row.changes,
        row.changed,
    )
