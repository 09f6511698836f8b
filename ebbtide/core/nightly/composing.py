"""Where the night's texts are made. Retraction calls the same functions to write one again."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ebbtide.core.nightly import asking, extracting
from ebbtide.core.nightly.rules import summaries
from ebbtide.core.runtime import Runtime
from ebbtide.domain.extensions import Strategy
from ebbtide.domain.records import Memory
from ebbtide.domain.strategies import DECISIONS, EXTRACTION, SUMMARY


def summary(rt: Runtime, episodes: Sequence[Memory]) -> dict[str, Any] | None:
    """`remember` arguments, or None if the episodes tell nothing. It never runs under a scope's lock."""
    quoted = quoted_summary(episodes)
    return (quoted and rt.language_model and asking.summary(rt.language_model, episodes)) or quoted


def quoted_summary(episodes: Sequence[Memory]) -> dict[str, Any] | None:
    """A dry run holds the lock and a retraction waits for no model, so both use this."""
    return summaries.as_arguments(summaries.extract(episodes))


def decisions(notes: Sequence[Memory]) -> dict[str, Any] | None:
    return summaries.as_arguments(summaries.decisions(notes))


def strategies(rt: Runtime) -> dict[str, Strategy]:
    return {
        SUMMARY: quoted_summary,
        DECISIONS: decisions,
        EXTRACTION: partial(extracting.read_again, rt),
    }
