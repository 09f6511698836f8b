"""Vector spaces. The database names the embedder, so no process can mix in another's vectors."""

from ebbtide.core.runtime import Runtime, Space
from ebbtide.errors import ConfigurationError
from ebbtide.stores.postgres import Sql


def in_use(sql: Sql) -> list[Space]:
    """The active space, then the one that a reindex is filling, if any."""
    rows = sql.rows("SELECT id, model, url, collection FROM space WHERE state <> 'retired' ORDER BY state")
    if not rows:
        raise ConfigurationError("No embedder is set up yet. Run `ebbtide migrate`.")
    return [Space(*row) for row in rows]


def add(sql: Sql, model: str, url: str | None, state: str) -> None:
    """Add a space in this state, unless there is one."""
    sql.execute(
        """INSERT INTO space (model, url, state, collection)
           VALUES (%(model)s, %(url)s, %(state)s, 'ebbtide_' || left(md5(gen_random_uuid()::text), 12))
           ON CONFLICT DO NOTHING""",
        model=model,
        url=url,
        state=state,
    )


def install(rt: Runtime) -> None:
    """Migrate the database, and give a new one the configured embedder."""
    rt.db.migrate()
    with rt.db.connect() as sql:
        add(sql, rt.settings.embedder, rt.settings.embedder_url, "active")
