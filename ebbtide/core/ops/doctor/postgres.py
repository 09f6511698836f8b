"""Postgres: its version and settings, the role's privileges, and the schema with its indexes."""

from functools import partial

from ebbtide.core.ops.doctor.findings import Examination, Verdict, failure, ok, warning
from ebbtide.core.runtime import Runtime
from ebbtide.stores.postgres import OLDEST_POSTGRES

_ROLE = "the role in EBBTIDE_POSTGRES_URL"
_OURS = "relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'ebbtide')"
_LISTED = 5


def examine(exam: Examination, rt: Runtime) -> None:
    run = partial(exam.run, "postgres")
    run("connection", partial(_connection, rt))
    for check in (_pooling, _durability, _log, _privileges):
        run(check.__name__[1:], partial(check, rt), needs="postgres connection")
    run("schema", partial(_schema, rt), needs="postgres privileges")
    run("indexes", partial(_indexes, rt), needs="postgres schema")


def _connection(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        version, tls = sql.connection.info.server_version // 10_000, sql.connection.pgconn.ssl_in_use
        read_only, encoding = sql.row(
            "SELECT current_setting('transaction_read_only')::bool AS ro, current_setting('server_encoding')"
        )
    if version < OLDEST_POSTGRES:
        return failure(f"It is Postgres {version}.", f"Upgrade to {OLDEST_POSTGRES} or later.")
    if read_only:
        return failure(
            "It is read-only.", "EBBTIDE_POSTGRES_URL must reach the primary, and may write there."
        )
    if encoding != "UTF8":
        return failure(f"The database's encoding is {encoding}.", "Create it with ENCODING 'UTF8'.")
    return ok(f"Postgres {version}, {'over' if tls else 'without'} TLS.")


def _pooling(rt: Runtime) -> Verdict:
    with rt.db.transaction() as sql:
        pooled = sql.connection.pooled
        path, isolation, most = sql.row(
            """SELECT current_setting('search_path') AS path, current_setting('transaction_isolation') AS level,
                   least(current_setting('max_connections')::int,
                         (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user),
                         (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))"""
        )
    if (path, isolation) != ("ebbtide", "read committed"):
        return failure(
            "A transaction did not get Ebbtide's settings.", "Put the pooler in transaction or session mode."
        )
    if pooled:
        return ok("Through a pooler. Nothing is kept from one transaction to the next.")
    size = rt.settings.postgres_pool_size
    if most < 2 * size:
        return warning(
            f"It allows {most} connections, and a worker and a client may each open {size}.",
            "Lower EBBTIDE_POSTGRES_POOL_SIZE, allow more, or use a pooler.",
        )
    return ok(f"Direct. It allows {most} connections, and each process may open {size}.")


def _durability(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        off = sql.column(
            "SELECT name FROM unnest('{fsync,synchronous_commit}'::text[]) name WHERE current_setting(name) = 'off'"
        )
    if off:
        return warning("A crash can lose acknowledged writes.", f"Turn {' and '.join(off)} on.")
    return ok("A commit waits for the disk.")


def _log(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        now = dict(sql.rows("SELECT name, setting FROM pg_settings WHERE starts_with(name, 'log_')"))
    logs_statements = (
        now["log_statement"] in ("mod", "all")
        or now["log_min_duration_statement"] != "-1"
        or now["log_min_duration_sample"] != "-1"
        or float(now["log_transaction_sample_rate"]) > 0
    )
    wanted = {"log_error_verbosity": "terse", "log_parameter_max_length_on_error": "0"}
    if logs_statements:
        wanted["log_parameter_max_length"] = "0"
    if changes := [f"{name}={value}" for name, value in wanted.items() if now[name] != value]:
        return warning(
            "Its log can quote users' text, and no retraction reaches that.", f"Set {' and '.join(changes)}."
        )
    return ok("Its log quotes no rows or parameters.")


def _privileges(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        schema = sql.row(
            """SELECT has_schema_privilege(oid, 'USAGE') AS may_use, has_schema_privilege(oid, 'CREATE') AS may_create
               FROM pg_namespace WHERE nspname = 'ebbtide'"""
        )
        if schema is None:
            if sql.value("SELECT has_database_privilege(current_database(), 'CREATE')"):
                return ok("The role may create the schema.")
            return failure(
                "There is no schema, and the role may not create it.",
                f"Have an administrator run `CREATE SCHEMA ebbtide AUTHORIZATION` {_ROLE}.",
            )
        tables = sql.rows(
            f"""SELECT relname::text, pg_has_role(relowner, 'USAGE') AS owned,
                    (SELECT bool_and(has_table_privilege(c.oid, verb))
                     FROM unnest('{{SELECT,INSERT,UPDATE,DELETE}}'::text[]) verb) AS usable
                FROM pg_class c WHERE {_OURS} AND relkind IN ('r', 'p', 'v') AND NOT relispartition ORDER BY 1"""
        )
    if not schema.may_use:
        return failure("The role may not use the schema.", f"Make {_ROLE} the owner of the schema ebbtide.")
    if barred := [each.relname for each in tables if not each.usable]:
        return failure(
            f"The role may not both read and write {_some(barred)}.",
            f"Grant {_ROLE} SELECT, INSERT, UPDATE and DELETE on all tables in the schema ebbtide.",
        )
    if not (schema.may_create and all(each.owned for each in tables)):
        return warning("The role may use the tables, and may not migrate them.", "Migrate as their owner.")
    return ok("The role may use and migrate the schema.")


def _schema(rt: Runtime) -> Verdict:
    rt.db.require_schema()
    return ok("It is this release's.")


def _indexes(rt: Runtime) -> Verdict:
    """A restore that stopped early has the rows, and lacks what it builds last."""
    from ebbtide.models import metadata  # SQLModel is slow to import.

    tables = metadata.tables.values()
    wanted = {str(index.name) for table in tables for index in table.indexes}
    wanted |= {f"the key of {table.name}" for table in tables if table.primary_key}
    with rt.db.connect() as sql:
        valid = sql.column(
            f"""SELECT CASE WHEN indisprimary THEN 'the key of ' || (SELECT relname FROM pg_class WHERE oid = indrelid)
                       ELSE relname::text END
                FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE {_OURS} AND indisvalid"""
        )
    if missing := sorted(wanted - set(valid)):
        return failure(
            f"Missing or invalid: {_some(missing)}.",
            "Finish the restore that left them out, or copy their definitions from a newly migrated database.",
        )
    return ok(f"All {len(wanted)} are there and valid.")


def _some(names: list[str]) -> str:
    more = len(names) - _LISTED
    return ", ".join(names[:_LISTED]) + (f" and {more} more" if more > 0 else "")
