"""What ends each table's rows, or why nothing does. A test fails for a table that is not here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trimmed:
    """Its rows go, by this rule, so that it stays in proportion to what is alive."""

    rule: str


@dataclass(frozen=True)
class Forever:
    reason: str


_WITH_CONTENT = Trimmed("when the memory is erased")
_WITH_TOMBSTONE = Trimmed("with the memory's tombstone")
_WHEN_DONE = Trimmed("when the work that it lists is done")

RETENTION: dict[str, Trimmed | Forever] = {
    "content": _WITH_CONTENT,
    "keyword": _WITH_CONTENT,
    "embedding": _WITH_CONTENT,
    "scope_name": Trimmed("when `retract_all` has emptied the scope"),
    "proposal_note": Trimmed("by `retract_all`; until then it is the record of who decided"),
    "memory": Trimmed("`tombstone_retention` after its erasure, unless something still depends on it"),
    "edge": _WITH_TOMBSTONE,
    "far_edge": _WITH_TOMBSTONE,
    "event": _WITH_TOMBSTONE,
    "usage": _WITH_TOMBSTONE,
    "outdating": _WITH_TOMBSTONE,
    "proposal": _WITH_TOMBSTONE,
    "hold": Trimmed(
        "with the memory's tombstone, or `tombstone_retention` after a retraction that released it"
    ),
    "audit": Trimmed("after EBBTIDE_AUDIT_RETENTION_DAYS"),
    "nightly_run": Trimmed("after EBBTIDE_AUDIT_RETENTION_DAYS, but for the latest of each workflow"),
    "outbox": _WHEN_DONE,
    "intent": _WHEN_DONE,
    "residue": _WHEN_DONE,
    "wanted": _WHEN_DONE,
    "unread": _WHEN_DONE,
    "nightly_failure": _WHEN_DONE,
    "banished": Forever("an old export or a retry, however late, must not bring an erased memory back"),
    "retraction": Forever("it holds the receipt, and without it a replay of the ledger would retract again"),
    "everywhere": Forever("its receipt is made from it"),
    "everywhere_part": Forever("at most one row a retraction"),
    "scope": Forever("one row a scope, which its receipts and the ledger name"),
    "token": Forever("one row for each token that an operator made, which shows when it was revoked"),
    "token_scope": Forever("it lets a token read receipts, which stay; at most one row a retraction"),
    "space": Forever("one row a reindex, whose collection a late writer may make again"),
    "ledger_mark": Forever("one row a ledger"),
    "installation": Forever("one row"),
}
