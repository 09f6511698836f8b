"""Keeping a result within a number of tokens, and saying in it what was left out."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import to_json

from ebbtide.domain import prompt
from ebbtide.integrations.mcp.tools import Result

DEFAULT_TOKENS = 4_000
# Room for one memory with the longest key and speaker, which are never cut.
MIN_TOKENS = 2_000
_MIN_CHARS = 200
# What is given up, in order, and how far. Constraints must be obeyed, so they are the last.
_ORDER = (("chars", _MIN_CHARS), ("items", 0), ("constraint_chars", _MIN_CHARS), ("constraint_items", 0))


@dataclass(frozen=True)
class _Limits:
    chars: int
    items: int
    constraint_chars: int
    constraint_items: int


def fit(result: Result, budget_tokens: int) -> Result:
    """Cut the longest texts, and then the longest lists, by no more than it takes."""
    # A token is at most four characters, and an item takes at least one.
    limits = _Limits(4 * budget_tokens, budget_tokens, 4 * budget_tokens, budget_tokens)

    def too_long(name: str, limit: int) -> bool:
        return prompt.tokens(to_json(_cut(result, replace(limits, **{name: limit}))).decode()) > budget_tokens

    for name, least in _ORDER:
        if not too_long(name, getattr(limits, name)):
            break
        too_much = bisect_left(range(getattr(limits, name)), True, least, key=partial(too_long, name))
        limits = replace(limits, **{name: max(least, too_much - 1)})
    cut: Result = _cut(result, limits)
    return cut


def _cut(value: Any, limits: _Limits) -> Any:
    if not isinstance(value, dict):
        return value
    cut: Result = {}
    for name, part in value.items():
        own = limits
        if name == "constraints":
            own = replace(limits, chars=limits.constraint_chars, items=limits.constraint_items)
        if name == "text" and isinstance(part, str) and len(part) > own.chars:
            cut |= {name: part[: own.chars], "next_offset": value.get("offset", 0) + own.chars}
        elif isinstance(part, list):
            # Lists run from the best, except a memory's events, of which the latest matter most.
            kept = part[max(0, len(part) - own.items) :] if name == "events" else part[: own.items]
            cut[name] = [_cut(each, own) for each in kept]
            if len(kept) < len(part):
                cut[f"{name}_omitted"] = len(part) - len(kept)
        else:
            cut[name] = _cut(part, own)
    return cut
