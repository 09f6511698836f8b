"""Changing the embedder, or rebuilding the index. Postgres holds the state, so any step may be run again."""

from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

from ebbtide.core.index import drift, indexing, mirror, spaces
from ebbtide.core.runtime import Runtime, Space
from ebbtide.domain.checks import Name, checked
from ebbtide.errors import ConfigurationError, InvalidInput, Refused, RefusedItem, Unavailable

_EMBEDDED_AT_ONCE = 128
_DELETED_AT_ONCE = 5_000
# Retired spaces stay listed, so that a collection which a dying writer made again can still be dropped.
_RETIRED_KEPT = 4


def begin(rt: Runtime, model: str | None, url: str | None) -> tuple[Space, bool]:
    """The space to fill, and whether it is new. With no model, an unfinished one, or else the active one."""
    with rt.db.connect() as sql:
        active, *building = spaces.in_use(sql)
    if model is None and url is None:
        return (building or [active])[0], False
    wanted = _checked_embedder(model or active.model, url)
    prefixes = spaces.configured_prefixes(rt)
    if not building:
        probe(rt, Space(0, *wanted, ""))
        with rt.db.connect() as sql:
            spaces.add(sql, *wanted, "building", prefixes)
    with rt.db.connect() as sql:
        space = spaces.in_use(sql)[-1]
    if (space.model, space.url, space.query_prefix, space.passage_prefix) != (*wanted, *prefixes):
        raise Refused(
            f"A reindex to {space.model} is under way. `ebbtide reindex` waits for it, "
            "and `ebbtide reindex --abandon` gives it up."
        )
    return space, not building


def probe(rt: Runtime, space: Space) -> None:
    """Refuse a model that cannot embed, or that gives every text the same vector."""
    try:
        one, other = rt.embedder(space).embed(["The tide is out.", "Who ordered soup?"])
    except (Unavailable, RefusedItem, ConfigurationError) as error:
        problem = str(error)
    except Exception as error:  # A graph that loads need not be an embedder's.
        problem = f"Running it raised {type(error).__name__}."
    else:
        if one.ndim == 1 and (one != other).any():
            return
        problem = "It does not give each text a vector of its own."
    raise ConfigurationError(f"{space.model} cannot be used, so the embedder stays as it was. {problem}")


def abandon(rt: Runtime) -> Space:
    with rt.db.connect() as sql:
        row = sql.row(
            f"UPDATE space SET state = 'retired' WHERE state = 'building' RETURNING {spaces.COLUMNS}"
        )
    if row is None:
        raise Refused("No change of embedder is under way, so there is nothing to abandon.")
    return Space(*row)


def fill_page(rt: Runtime, space_id: int, after: UUID | None) -> tuple[int, UUID | None]:
    """Make the next range of ids right in the space. Gives how many were not, and where the range ended."""
    space = spaces.if_in_use(rt, space_id)
    if space is None:
        return 0, None
    ids, end = drift.compare(rt, space, after, leave_queued=False)
    for start in range(0, len(ids), _EMBEDDED_AT_ONCE):
        # After an abandon, no more text goes to that model.
        if spaces.if_in_use(rt, space_id) is None:
            return start, None
        some = ids[start : start + _EMBEDDED_AT_ONCE]
        indexing.embed_those_taken(rt, space, some)
        mirror.vectors(rt, some, only=space)
    return len(ids), end


def flip(rt: Runtime, space_id: int) -> bool:
    """Make the space the one that recall uses. False if it was abandoned."""
    with rt.db.transaction() as sql:
        state = sql.value("SELECT state FROM space WHERE id = %(id)s FOR UPDATE", id=space_id)
        if state == "building":
            sql.execute("UPDATE space SET state = 'retired' WHERE state = 'active'")
            sql.execute("UPDATE space SET state = 'active' WHERE id = %(id)s", id=space_id)
    if state not in ("building", "active"):
        return False
    with rt.db.connect() as sql:
        # What is left is the latest writes, and held memories, whose text no model may be shown.
        # A held memory's entry waits for an undo, or goes with its erasure.
        sql.execute(
            """INSERT INTO outbox (scope_id, memory_id, task)
               SELECT m.scope_id, m.id, 'index' FROM memory m
               WHERE m.shelf IS NOT NULL AND NOT EXISTS (
                   SELECT FROM embedding
                   WHERE scope_id = m.scope_id AND seq = m.seq AND space_id = %(id)s OFFSET 0)""",
            id=space_id,
        )
    return True


def clear_page(rt: Runtime, scope_id: UUID, seq: int) -> tuple[int, tuple[UUID, int] | None]:
    """Delete the retired spaces' next vectors from Postgres. Gives how many, and the last of them."""
    with rt.db.connect() as sql:
        retired = sql.column("SELECT id FROM space WHERE state = 'retired' ORDER BY id DESC")
        if not retired:
            return 0, None
        deleted = sql.rows(
            f"""WITH page AS (
                    SELECT scope_id, seq, space_id FROM embedding
                    WHERE (scope_id, seq) >= (%(scope)s, %(seq)s) AND space_id = ANY(%(retired)s::int[])
                    ORDER BY scope_id, seq LIMIT {_DELETED_AT_ONCE}),
                gone AS (DELETE FROM embedding e USING page p
                         WHERE (e.scope_id, e.seq, e.space_id) = (p.scope_id, p.seq, p.space_id)),
                noted AS (INSERT INTO residue (scope_id) SELECT DISTINCT scope_id FROM page)
                SELECT scope_id, seq FROM page ORDER BY scope_id, seq""",
            scope=scope_id,
            seq=seq,
            retired=retired,
        )
        if len(deleted) == _DELETED_AT_ONCE:
            return len(deleted), (deleted[-1].scope_id, deleted[-1].seq)
        sql.execute(
            """DELETE FROM space WHERE id = ANY(%(ids)s::int[])
                 AND NOT EXISTS (SELECT FROM embedding WHERE space_id = space.id)""",
            ids=retired[_RETIRED_KEPT:],
        )
    return len(deleted), None


def _checked_embedder(model: str, url: str | None) -> tuple[str, str | None]:
    model = checked("embedder", Name, model)
    if url is None:
        # Workers and other clients have other working directories.
        return str(Path(model).resolve()) if Path(model).is_dir() else model, None
    try:
        parts = urlsplit(checked("embedder_url", Name, url))
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInput("The embedder's URL must look like https://host/v1.")
    if parts.username or parts.password:
        raise InvalidInput("The embedder's URL is stored, so put its secret in EBBTIDE_EMBEDDER_API_KEY.")
    return model, url
