"""A count of each scope's changes, and the seqs of the latest, so that a client can bring its snapshot up to date.

Triggers keep both, so no statement can forget to. New memories need none: they are past the `last_seq` that a
client saw. A statement that names a partition of `keyword` fires none, and must change `memory` too.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0011"
down_revision = "0010"

_KEPT = 64
_OWN = "SELECT scope_id, seq FROM touched"
_NAMED = """SELECT m.scope_id, m.seq FROM ({ids}) t,
    LATERAL (SELECT scope_id, seq FROM ebbtide.memory WHERE id = t.memory_id OFFSET 0) m"""
_FUNCTIONS = {
    "note_memories": f"{_OWN} WHERE kind <> 'cache'",
    "note_seqs": _OWN,
    "note_ids": _NAMED.format(ids="SELECT DISTINCT memory_id FROM touched"),
}
_TRIGGERS = (
    ("memory", "UPDATE", "note_memories"),
    ("keyword", "UPDATE", "note_seqs"),
    ("embedding", "INSERT", "note_seqs"),
    ("hold", "INSERT", "note_ids"),
    ("hold", "UPDATE", "note_ids"),
    ("outdating", "INSERT", "note_ids"),
    ("outdating", "DELETE", "note_ids"),
)


def upgrade() -> None:
    op.add_column("scope", sa.Column("changes", sa.BigInteger(), nullable=False, server_default=sa.text("0")))
    op.add_column(
        "scope", sa.Column("changed", ARRAY(sa.BigInteger()), nullable=False, server_default=sa.text("'{}'"))
    )
    for name, touched in _FUNCTIONS.items():
        op.execute(
            f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$
            DECLARE one record;
            BEGIN
                FOR one IN SELECT scope_id, array_agg(seq) AS seqs FROM ({touched}) t GROUP BY 1 ORDER BY 1 LOOP
                    UPDATE ebbtide.scope
                    SET changes = changes + cardinality(one.seqs), changed = (one.seqs || changed)[1 : {_KEPT}]
                    WHERE id = one.scope_id;
                END LOOP;
                RETURN NULL;
            END $$"""
        )
    for table, verb, function in _TRIGGERS:
        op.execute(
            f"""CREATE TRIGGER note_{verb.lower()} AFTER {verb} ON {table}
            REFERENCING {"OLD" if verb == "DELETE" else "NEW"} TABLE AS touched
            FOR EACH STATEMENT EXECUTE FUNCTION {function}()"""
        )
