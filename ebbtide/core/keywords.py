"""The keyword index's entries. They are written with the memory, so a text can be found at once."""

import hashlib
from collections.abc import Iterable
from uuid import UUID

from ebbtide.core.scopes import View
from ebbtide.domain.terms import analyse


def hashed(scope_id: UUID, terms: Iterable[str]) -> list[int]:
    """Salted by scope, so that an index lookup never meets another scope's rows."""
    return [
        int.from_bytes(
            hashlib.blake2b(term.encode(), digest_size=8, salt=scope_id.bytes).digest(), signed=True
        )
        for term in terms
    ]


def add(tx: View, seq: int, text: str) -> None:
    analysis = analyse(text)
    tx.execute(
        """INSERT INTO keyword (scope_id, seq, shelf, terms, length, information, speaker, asks)
           VALUES (%(scope)s, %(seq)s, 0, %(terms)s::bigint[], %(length)s, %(information)s, %(speaker)s, %(asks)s)""",
        seq=seq,
        terms=hashed(tx.id, analysis.terms),
        length=analysis.length,
        information=analysis.information,
        speaker=analysis.speaker,
        asks=analysis.asks,
    )
