"""Where the night's texts are made. Retraction calls the same functions to write one again."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ebbtide.core.runtime import Runtime
from ebbtide.domain import summaries
from ebbtide.domain.extensions import Strategy
from ebbtide.domain.records import Memory


def summary(rt: Runtime, episodes: Sequence[Memory]) -> dict[str, Any] | None:
    """`remember` arguments, or None if the episodes tell nothing. It never runs under a scope's lock."""
    return quoted_summary(episodes)


def quoted_summary(episodes: Sequence[Memory]) -> dict[str, Any] | None:
    """A dry run holds the lock, and so uses this whatever `summary` does."""
    return summaries.as_arguments(summaries.extract(episodes))


def decisions(notes: Sequence[Memory]) -> dict[str, Any] | None:
    return summaries.as_arguments(summaries.decisions(notes))


def strategies(rt: Runtime) -> dict[str, Strategy]:
    return {summaries.SUMMARY: partial(summary, rt), summaries.DECISIONS: decisions}
