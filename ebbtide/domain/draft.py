"""A memory that is about to be written."""

import hashlib
import unicodedata
from datetime import datetime, tzinfo
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ebbtide.domain import zones
from ebbtide.domain.checks import Ids, Instant, Metadata, Name, PositiveDuration, Share, StrategyName, Text
from ebbtide.domain.records import Kind, Role


class Draft(BaseModel):
    """The arguments of `remember`, checked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: Text
    kind: Kind = "semantic"
    key: Name | None = None
    supersedes: Ids = ()
    sources: Ids = ()
    strategy: StrategyName | None = None
    importance: Share = 0.5
    confidence: Share | None = None
    pinned: bool = False
    at: Instant | None = None
    ttl: PositiveDuration | None = None
    session: Name | None = None
    metadata: Metadata = Field(default_factory=dict)
    idempotency_key: Name | None = None
    environment: Name | None = None
    endorsed: bool | None = None
    detect: bool = True
    role: Role | None = None
    speaker: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _none_means_default(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value is not None}

    @property
    def said_by(self) -> str | None:
        return self.speaker or self.role

    def digest(self, at: datetime, zone: tzinfo) -> bytes:
        """Equal for two writes that say the same thing. The same event on another day is another event."""
        words = " ".join(unicodedata.normalize("NFC", self.text).split()).rstrip(".!")
        # Case counts past the first letter: a code or a file name is not the same in another case.
        words = words[:1].lower() + words[1:]
        day = zones.local(at, zone).date().isoformat() if self.kind == "episodic" else ""
        parts = (self.kind, self.key or "", self.environment or "", self.strategy or "", day, words)
        # Left out where there is none, so that the digests which older releases stored still match.
        speaker = (self.role or "", self.said_by) if self.said_by else ()
        return hashlib.blake2b("\0".join((*speaker, *parts)).encode(), digest_size=16).digest()


class FactDraft(Draft):
    """What Ebbtide itself draws from a turn. `remember` takes none of these."""

    subject: Name | None = None
    attribute: Name | None = None
    value: Name | None = None
