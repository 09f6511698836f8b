"""Copying a scope's rows in Postgres, which is far cheaper than writing and embedding them again."""

import hashlib
import re
from collections import defaultdict
from uuid import UUID, uuid4

import psycopg

from ebbtide.domain.terms import keywords

_OF_SCOPE = "scope_id = %(id)s"
_TABLES = {
    "scope": "id = %(id)s",
    **dict.fromkeys(
        ("scope_name", "memory", "content", "keyword", "embedding", "event", "proposal"), _OF_SCOPE
    ),
    "edge": f"memory_id IN (SELECT id FROM memory WHERE {_OF_SCOPE})",
}
# These must be unique.
_REPLACED = {"name": "scope_id::text", "idempotency_mac": "NULL"}
# An id, or a keyword's hash.
_SCOPED = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=[{,])-?\d{12,}(?=[,}]))")
_AT_ONCE = 200


def clone(sql: psycopg.Connection, scope_id: str, copies: int) -> None:
    """Each copy has ids of its own, and keyword hashes under its own salt."""
    dumps = {table: _dump(sql, table, scope_id) for table in _TABLES}
    texts = sql.execute(f"SELECT text FROM content WHERE {_OF_SCOPE}", {"id": scope_id})
    terms = {_hash(term, scope_id): term for [text] in texts for term in keywords(text)}
    assert terms.keys() & set(dumps["keyword"][1]), "Keywords are no longer hashed as they are here."
    for start in range(0, copies, _AT_ONCE):
        renamings = [_renaming(scope_id, terms) for _ in range(min(_AT_ONCE, copies - start))]
        for table, (columns, pieces) in dumps.items():
            with sql.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for renamed in renamings:
                    rows = list(pieces)
                    rows[1::2] = (
                        renamed[old] if len(old) == 36 else renamed.get(old, old) for old in pieces[1::2]
                    )
                    copy.write("".join(rows))


def _dump(sql: psycopg.Connection, table: str, scope_id: str) -> tuple[str, list[str]]:
    """The table's columns, and its rows as text in pieces, of which every second belongs to the scope."""
    names = sql.execute(
        """SELECT column_name FROM information_schema.columns WHERE table_schema = 'ebbtide' AND table_name = %s
           AND is_generated = 'NEVER' AND is_identity = 'NO' ORDER BY ordinal_position""",
        [table],
    ).fetchall()
    values = ", ".join(_REPLACED.get(name, f'"{name}"') for [name] in names)
    query = f"COPY (SELECT {values} FROM {table} WHERE {_TABLES[table]}) TO STDOUT"
    with sql.cursor().copy(query, {"id": scope_id}) as copy:
        text = b"".join(map(bytes, copy)).decode()
    return ", ".join(f'"{name}"' for [name] in names), _SCOPED.split(text)


def _renaming(scope_id: str, terms: dict[str, str]) -> dict[str, str]:
    renamed = defaultdict(lambda: str(uuid4()))
    new_id = renamed[scope_id]
    renamed.update({old: _hash(term, new_id) for old, term in terms.items()})
    return renamed


def _hash(term: str, scope_id: str) -> str:
    digest = hashlib.blake2b(term.encode(), digest_size=8, salt=UUID(scope_id).bytes).digest()
    return str(int.from_bytes(digest, signed=True))
