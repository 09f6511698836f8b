"""Vector spaces. The database names the embedder, so no process can mix in another's vectors."""

from ebbtide.core.runtime import Runtime, Space
from ebbtide.errors import ConfigurationError
from ebbtide.stores.postgres import Sql

COLUMNS = "id, model, url, collection, query_prefix, passage_prefix"


def in_use(sql: Sql) -> list[Space]:
    """The active space, then the one that a reindex is filling, if any."""
    rows = sql.rows(f"SELECT {COLUMNS} FROM space WHERE state <> 'retired' ORDER BY state")
    if not rows:
        raise ConfigurationError("No embedder is set up yet. Run `ebbtide migrate`.")
    return [Space(*row) for row in rows]


def add(sql: Sql, model: str, url: str | None, state: str, prefixes: tuple[str, str] = ("", "")) -> None:
    """Add a space in this state, unless there is one."""
    sql.execute(
        """INSERT INTO space (model, url, state, query_prefix, passage_prefix, collection)
           VALUES (%(model)s, %(url)s, %(state)s, %(query)s, %(passage)s,
                   'ebbtide_' || left(md5(gen_random_uuid()::text), 12))
           ON CONFLICT DO NOTHING""",
        model=model,
        url=url,
        state=state,
        query=prefixes[0],
        passage=prefixes[1],
    )


def configured_prefixes(rt: Runtime) -> tuple[str, str]:
    """For a new space. One that exists keeps its own, since its vectors were made with them."""
    return rt.settings.embedder_query_prefix, rt.settings.embedder_passage_prefix


def install(rt: Runtime) -> None:
    """Migrate the database, and give a new one the configured embedder."""
    rt.db.migrate()
    with rt.db.connect() as sql:
        add(sql, rt.settings.embedder, rt.settings.embedder_url, "active", configured_prefixes(rt))


def if_in_use(rt: Runtime, space_id: int) -> Space | None:
    with rt.db.connect() as sql:
        return next((each for each in in_use(sql) if each.id == space_id), None)


def retire_if_building(rt: Runtime, space_id: int) -> None:
    with rt.db.connect() as sql:
        sql.execute(
            "UPDATE space SET state = 'retired' WHERE id = %(id)s AND state = 'building'", id=space_id
        )


def drop_retired(rt: Runtime) -> None:
    """Drop the collections that no eviction reaches any more. A late writer may have made one again."""
    with rt.db.connect() as sql:
        collections = sql.column("SELECT collection FROM space WHERE state = 'retired'")
    for collection in collections:
        rt.vectors.drop(collection)
