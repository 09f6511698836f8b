"""Issuing, signing and reading receipts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.core.memories import tombstones
from ebbtide.core.retraction import holds
from ebbtide.core.retraction.progress import SagaRow
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View, locked
from ebbtide.domain.receipt import OUT_OF_REACH, Outcome, Receipt, StoreReport, is_authentic
from ebbtide.domain.retraction import MAX_LISTED
from ebbtide.errors import ConfigurationError, WorkFailed
from ebbtide.stores.postgres import Sql

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

AWAITING_SCRUB = "the bytes stay in its files until the next scrub"

_LISTS = {
    "targets": "target",
    "erased": "fate IN ('erased', 'regenerate', 'unsupported')",
    "regenerated": "replaced_by IS NOT NULL",
    "awaiting_regeneration": """fate = 'regenerate'
        AND EXISTS (SELECT FROM outbox WHERE memory_id = h.memory_id AND task = 'regenerate')""",
    "kept": "fate = 'kept'",
    "cache_entries": "fate = 'erased' AND (SELECT kind = 'cache' FROM memory WHERE id = h.memory_id)",
}


def signing_key(rt: Runtime, sql: Sql) -> "Ed25519PrivateKey":
    """The operator's key file if there is one, or else the key that was made with the database."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    path = rt.settings.signing_key_file
    if path is None:
        return Ed25519PrivateKey.from_private_bytes(sql.value("SELECT signing_key FROM installation"))
    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except (OSError, TypeError, ValueError):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ConfigurationError(f"{path} must be a readable, unencrypted Ed25519 private key in PEM form.")
    return key


def load(sql: Sql, retraction_id: UUID) -> Receipt | None:
    document = sql.value("SELECT receipt FROM retraction WHERE id = %(id)s", id=retraction_id)
    return None if document is None else Receipt.model_validate(document)


def _save(sql: Sql, receipt: Receipt) -> None:
    sql.execute(
        "UPDATE retraction SET receipt = %(receipt)s, state = 'completed', settled = true WHERE id = %(id)s",
        receipt=Jsonb(receipt.model_dump(mode="json")),
        id=UUID(receipt.retraction_id),
    )


def issue(rt: Runtime, saga: SagaRow) -> None:
    """Complete the saga. The workflow calls this after verify has passed, and at no other time."""
    with locked(rt, saga.scope_id) as tx:
        if load(tx, saga.id) is not None:
            return
        holds.list_all(tx, saga.id)
        unfinished = tx.value(
            "SELECT true FROM hold WHERE retraction_id = %(id)s AND fate IS NULL LIMIT 1", id=saga.id
        )
    if unfinished or saga.committed_at is None:
        raise WorkFailed("The database was restored in the middle of this retraction. Retry it.")
    with locked(rt, saga.scope_id) as tx:
        if load(tx, saga.id) is not None:
            return
        if saga.cutoff == tx.last_seq:
            tombstones.retire(tx, saga.id)
        # A scrub that ran before verify may have missed a late write, and had no receipt to update.
        for scope_id in (saga.scope_id, *saga.far_scopes):
            tombstones.leave_residue(tx.at(scope_id), saga.id)
        _save(tx, _compose(tx, saga).signed(signing_key(rt, tx)))


def amend(sql: Sql, key: "Ed25519PrivateKey", retraction_id: UUID, outcomes: Mapping[str, Outcome]) -> bool:
    """Enter what a scrub did in each store, and sign again.

    False for a receipt that this key did not sign: signing it would vouch for whatever was altered.
    """
    row = sql.row("SELECT receipt, now() FROM retraction WHERE id = %(id)s", id=retraction_id)
    if not is_authentic(row.receipt, key.public_key()):
        return False
    receipt = Receipt.model_validate(row.receipt)
    stores = dict(receipt.stores)
    for name, outcome in outcomes.items():
        if not stores[name].scrubbed:
            at = row.now if outcome.scrubbed else None
            stores[name] = StoreReport(erased=stores[name].erased, scrubbed_at=at, **vars(outcome))
    if stores != receipt.stores:
        _save(sql, receipt.model_copy(update={"stores": stores}).signed(key))
    return True


def _counts_by_scope(tx: View, saga: SagaRow) -> dict[str, dict[str, int]]:
    counts = ", ".join(f"count(*) FILTER (WHERE {condition}) AS {name}" for name, condition in _LISTS.items())
    rows = tx.rows(
        f"""SELECT coalesce((SELECT scope_id FROM memory WHERE id = h.memory_id), %(scope)s)::text AS scope, {counts}
            FROM hold h WHERE retraction_id = %(id)s GROUP BY 1""",
        id=saga.id,
    )
    return {scope: dict(zip(_LISTS, numbers, strict=True)) for scope, *numbers in rows}


def _compose(tx: View, saga: SagaRow) -> Receipt:
    counts, lists = {}, {}
    for name, condition in _LISTS.items():
        matching = f"FROM hold h WHERE retraction_id = %(id)s AND {condition}"
        counts[name] = tx.value(f"SELECT count(*) {matching}", id=saga.id)
        lists[name] = dict(
            tx.rows(
                f"SELECT memory_id::text, replaced_by::text {matching} ORDER BY seq LIMIT {MAX_LISTED}",
                id=saga.id,
            )
        )
    erased, entries = counts["erased"], counts["cache_entries"]
    stores = {
        name: StoreReport(erased=count, scrubbed=False, note=AWAITING_SCRUB)
        for name, count in {"postgres": erased, "qdrant": erased - entries, "cache": entries}.items()
    } | {
        name: StoreReport(erased=erased, scrubbed=False, note="its files are the application's")
        for name in saga.sinks
    }
    audit = tx.row("SELECT id, hash FROM audit ORDER BY id DESC LIMIT 1")
    return Receipt(
        retraction_id=str(saga.id),
        scope_id=str(saga.scope_id),
        reason=saga.reason,
        ref=saga.ref,
        policy_version=saga.policy_version,
        requested_at=saga.created_at,
        committed_at=saga.committed_at,
        verified_at=tx.value("SELECT now()"),
        targets=list(lists["targets"]),
        erased=list(lists["erased"]),
        regenerated=lists["regenerated"],
        awaiting_regeneration=list(lists["awaiting_regeneration"]),
        kept=list(lists["kept"]),
        lookalikes=[str(each) for each in saga.lookalikes or ()],
        counts=counts,
        scopes=_counts_by_scope(tx, saga) if saga.far_scopes else {},
        stores=stores,
        out_of_reach=list(OUT_OF_REACH),
        audit_row=audit.id if audit else 0,
        audit_hash=audit.hash.hex() if audit else "",
    )
