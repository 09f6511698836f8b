"""The receipt of `retract_everywhere`, which vouches for the receipts of its scopes."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from ebbtide.domain.receipt import Signed


class Part(BaseModel):
    """One scope's retraction. `signature` is that of its own receipt, which lists the ids."""

    model_config = ConfigDict(frozen=True)

    retraction_id: str
    counts: dict[str, int]
    scrubbed: bool
    signature: str


class EverywhereReceipt(Signed):
    model_config = ConfigDict(frozen=True)

    format: int = 1
    everywhere_id: str
    reason: str
    ref: str | None
    requested_at: datetime
    searched_at: datetime
    scopes_searched: int
    # The string is not kept, so nothing can show that a resumed search was for the same one.
    times_resumed: int
    counts: dict[str, int]
    # By scope id, those that had a match.
    scopes: dict[str, Part]
    out_of_reach: list[str]
    public_key: str = ""
    signature: str = ""
