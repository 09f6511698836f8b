"""What a retraction relies on: the ledger, the receipts' key, and the files that a scrub can reach."""

from functools import partial

from ebbtide.core.memories.tombstones import CONTENT_TABLES
from ebbtide.core.ops.doctor.findings import Examination, Verdict, failure, ok, skipped, warning
from ebbtide.core.retraction import receipts
from ebbtide.core.retraction.scrubbing import wal
from ebbtide.core.runtime import Runtime

_ENCRYPT = "Encrypt its disks. Receipts say that they were not scrubbed."


def examine(exam: Examination, rt: Runtime) -> None:
    exam.run("ledger", "storage", partial(_ledger_storage, rt))
    both = "ledger storage" if exam.passed("postgres schema") else "postgres schema"
    exam.run("ledger", "position", partial(_ledger_position, rt), needs=both)
    exam.run("receipts", "key", partial(_signing_key, rt), needs="postgres schema")
    exam.run("scrub", "tables", partial(_tables, rt), needs="postgres schema")
    exam.run("scrub", "wal", partial(_wal, rt), needs="postgres connection")
    exam.run("scrub", "qdrant", partial(_qdrant, rt), needs="qdrant connection")
    exam.run(
        "scrub", "cache", partial(_cache, rt), needs="cache operations" if rt.settings.cache_url else None
    )


def _ledger_storage(rt: Runtime) -> Verdict:
    rt.ledger.head()
    rt.ledger.check_writable()
    return ok(f"{rt.ledger.place} can be read and written.")


def _ledger_position(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        marks = dict(sql.rows("SELECT ledger_id, position FROM ledger_mark WHERE position > 0"))
    ledger_id, size = rt.ledger.head()
    if marks.get(ledger_id, 0) > size:
        return failure(
            "The database has seen more of this ledger than it holds, so it was rolled back.",
            "Put its newest copy back, and keep it out of restores.",
        )
    if marks and not size:
        return warning(
            "It is empty, and the database has seen another ledger.",
            "Give every process the same one. After a move, run `ebbtide ledger import` on the old file.",
        )
    return ok("It holds all that the database has seen of it.")


def _signing_key(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        receipts.signing_key(rt, sql)
    return ok(
        "The key file can sign." if rt.settings.signing_key_file else "They are signed by the database's key."
    )


def _tables(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        # MAINTAIN is new in Postgres 17.
        granted = (
            "has_table_privilege(c.oid, 'MAINTAIN')"
            if sql.connection.info.server_version >= 170_000
            else "false"
        )
        may = sql.value(
            f"""SELECT bool_and(pg_has_role(relowner, 'USAGE') OR {granted})
                FROM unnest(%(tables)s::text[]) name, pg_partition_tree(name::regclass) part, pg_class c
                WHERE c.oid = part.relid AND part.isleaf""",
            tables=list(CONTENT_TABLES),
        )
    if not may:
        return warning(
            "The role may not rewrite the tables.", "Run workers as their owner, or grant MAINTAIN."
        )
    return ok("The role may rewrite the tables.")


def _wal(rt: Runtime) -> Verdict:
    with rt.db.connect() as sql:
        if not wal.is_shown(sql):
            return warning("The server does not let its WAL be looked at, as on Aurora.", _ENCRYPT)
        facts = sql.row(wal.FACTS)
        kept, slots = sql.row(
            "SELECT current_setting('wal_keep_size') <> '0' AS kept, count(*) FROM pg_replication_slots"
        )
    obstacles = {
        "turn archive_mode off": facts.archived,
        "turn wal_recycle off": facts.recycled,
        "set wal_keep_size to 0": kept,
        "grant the role pg_monitor": not facts.may_list,
        "grant the role pg_checkpoint and EXECUTE on pg_switch_wal": not facts.may_clear,
    }
    if changes := [change for change, needed in obstacles.items() if needed]:
        return warning(
            "Erased text stays in the WAL.", f"To reach it, {'; '.join(changes)}. Or encrypt its disks."
        )
    return ok("Old WAL can be deleted" + (", once its replication slots have passed it." if slots else "."))


def _qdrant(rt: Runtime) -> Verdict:
    if rt.vectors.can_scrub():
        return ok("The vector service can clear its files.")
    return warning("A Qdrant server keeps deleted vectors in its files until it merges segments.", _ENCRYPT)


def _cache(rt: Runtime) -> Verdict:
    if rt.cache is None:
        return skipped("None is set.")
    if (persists := rt.cache.persists()) is None:
        return warning("Valkey will not say whether it writes to disk.", "Allow INFO and CONFIG GET.")
    if persists:
        return warning(
            "Valkey writes to disk, or has done so.",
            "Set save '' and appendonly no, delete its files, and restart it.",
        )
    return ok("Valkey keeps nothing on disk.")
