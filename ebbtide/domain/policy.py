"""Every figure that governs a memory's life. docs/policy.md describes them."""

import hashlib
import hmac
import json
from collections.abc import Mapping
from datetime import timedelta, tzinfo
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ebbtide.domain import zones
from ebbtide.domain.checks import Duration, PositiveDuration, Share, ZoneName, validated
from ebbtide.errors import InvalidInput

_MAX_COUNT = 10**12


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    hot_cap: int = Field(default=2_000, ge=1, le=_MAX_COUNT)
    warm_cap: int = Field(default=20_000, ge=0, le=_MAX_COUNT)
    working_ttl: PositiveDuration = timedelta(hours=12)
    cache_ttl: PositiveDuration = timedelta(hours=1)
    recovery_window: Duration = timedelta(days=30)
    tombstone_retention: PositiveDuration = timedelta(days=60)
    undo_window: Duration = timedelta(0)
    max_age: PositiveDuration | None = None
    noise_retention: Duration = timedelta(days=180)
    noise_importance: Share = 0.5
    protected_importance: Share = 0.9
    preference_review: PositiveDuration = timedelta(days=180)
    prune_guard_share: Share = 0.25
    prune_guard_count: int = Field(default=100, ge=0)
    detect_changes: bool = True
    low_confidence: Share = 0.5
    confidence_gap: Share = 0.2
    timezone: ZoneName = "UTC"

    @property
    def zone(self) -> tzinfo:
        return zones.named(self.timezone)

    @cached_property
    def version(self) -> str:
        """Changes exactly when a figure does."""
        # So a policy from before there were zones keeps its version.
        figures = self.model_dump_json(exclude={"timezone"} if self.timezone == "UTC" else None)
        return hashlib.sha256(figures.encode()).hexdigest()[:12]


class Policies:
    """A policy file's figures: defaults, then `[scopes."prefix*"]` from short to long, then an exact name."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        self._defaults = {name: value for name, value in document.items() if name != "scopes"}
        tables = document.get("scopes", {})
        if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
            raise InvalidInput(
                '`scopes` must hold one table for each name or prefix, as in [scopes."user:*"].'
            )
        self._scopes: dict[str, dict[str, Any]] = dict(
            sorted(tables.items(), key=lambda item: (not item[0].endswith("*"), len(item[0])))
        )
        self.default = validated(Policy, self._defaults)
        for figures in self._scopes.values():
            validated(Policy, self._defaults | figures)

    def fingerprint(self, key: bytes) -> str:
        """Changes when any scope's policy may have. It is keyed, since the file can name scopes."""
        whole = json.dumps([self.default.version, self._scopes], sort_keys=True, default=str)
        return hmac.digest(key, whole.encode(), "sha256").hex()[:12]

    def resolve(self, scope_name: str | None, overrides: Mapping[str, Any]) -> Policy:
        figures: dict[str, Any] = {}
        for pattern, values in self._scopes.items():
            if pattern == scope_name or (
                pattern.endswith("*") and (scope_name or "").startswith(pattern[:-1])
            ):
                figures |= values
        figures |= overrides
        return validated(Policy, self._defaults | figures) if figures else self.default
