"""Every figure that governs a memory's life. docs/policy.md describes them."""

import hashlib
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ebbtide.domain.checks import Duration, PositiveDuration, Share, validated


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    hot_cap: int = Field(default=2_000, ge=1)
    warm_cap: int = Field(default=20_000, ge=0)
    working_ttl: PositiveDuration = timedelta(hours=12)
    cache_ttl: PositiveDuration = timedelta(hours=1)
    recovery_window: Duration = timedelta(days=30)
    undo_window: Duration = timedelta(0)
    max_age: PositiveDuration | None = None
    noise_retention: Duration = timedelta(days=180)
    noise_importance: Share = 0.5
    protected_importance: Share = 0.9
    preference_review: PositiveDuration = timedelta(days=180)
    detect_changes: bool = True
    low_confidence: Share = 0.5
    confidence_gap: Share = 0.2

    @cached_property
    def version(self) -> str:
        """Changes exactly when a figure does."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]


class Policies:
    """A policy file's figures: defaults, then `[scopes."prefix*"]` from short to long, then an exact name."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        self._defaults = {name: value for name, value in document.items() if name != "scopes"}
        self._scopes: dict[str, dict[str, Any]] = dict(
            sorted(
                document.get("scopes", {}).items(), key=lambda item: (not item[0].endswith("*"), len(item[0]))
            )
        )
        self.default = validated(Policy, self._defaults)
        resolved = [validated(Policy, self._defaults | figures).version for figures in self._scopes.values()]
        self.version = "+".join([self.default.version, *resolved])

    def resolve(self, scope_name: str | None, overrides: Mapping[str, Any]) -> Policy:
        figures: dict[str, Any] = {}
        for pattern, values in self._scopes.items():
            if pattern == scope_name or (
                pattern.endswith("*") and (scope_name or "").startswith(pattern[:-1])
            ):
                figures |= values
        figures |= overrides
        return validated(Policy, self._defaults | figures) if figures else self.default
