"""The receipt of a retraction: ids, times and counts, signed with Ed25519."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

OUT_OF_REACH = (
    "backups, snapshots and replicas of any store",
    "what model providers were sent",
    "copies that were made without recorded lineage",
)


@dataclass(frozen=True)
class Outcome:
    """What a scrub achieved in one store, or what stood in its way."""

    scrubbed: bool
    note: str


@dataclass(frozen=True)
class ScrubReport:
    """`stores` is empty when there was nothing to do. `pending` counts the scopes left for a later scrub."""

    stores: dict[str, Outcome]
    tables_rewritten: int = 0
    receipts: int = 0
    pending: int = 0


class StoreReport(BaseModel):
    """`erased` items are beyond any query. `scrubbed` says that their bytes have left the files too."""

    model_config = ConfigDict(frozen=True)

    erased: int
    scrubbed: bool
    note: str
    scrubbed_at: datetime | None = None


class Signed(BaseModel):
    """A document with the fields `public_key` and `signature`."""

    def signed(self, key: "Ed25519PrivateKey") -> Self:
        named = self.model_copy(update={"public_key": key.public_key().public_bytes_raw().hex()})
        return named.model_copy(update={"signature": key.sign(_message(named.model_dump(mode="json"))).hex()})


class Receipt(Signed):
    model_config = ConfigDict(frozen=True)

    format: int = 1
    retraction_id: str
    scope_id: str
    reason: str
    ref: str | None
    policy_version: str
    requested_at: datetime
    committed_at: datetime
    verified_at: datetime
    targets: list[str]
    erased: list[str]
    regenerated: dict[str, str]
    awaiting_regeneration: list[str]
    kept: list[str]
    lookalikes: list[str]
    counts: dict[str, int]
    # `counts` by scope id, where it reached several. Left out otherwise, so that earlier signatures still hold.
    scopes: dict[str, dict[str, int]] = Field(default_factory=dict, exclude_if=lambda scopes: not scopes)
    stores: dict[str, StoreReport]
    out_of_reach: list[str]
    # The audit trail's last row and hash, so that cutting the trail short shows.
    audit_row: int
    audit_hash: str
    public_key: str = ""
    signature: str = ""


def is_authentic(document: Mapping[str, Any], key: "Ed25519PublicKey") -> bool:
    """Whether this key signed exactly this JSON. The key named inside a receipt proves nothing."""
    from cryptography.exceptions import InvalidSignature

    try:
        key.verify(bytes.fromhex(document["signature"]), _message(document))
    except (InvalidSignature, KeyError, TypeError, ValueError):
        return False
    return True


def _message(document: Mapping[str, Any]) -> bytes:
    body = {name: value for name, value in document.items() if name != "signature"}
    return json.dumps(body, sort_keys=True, separators=(",", ":")).encode()
