"""Where confidence comes from: distinct root sources and confirmation, never repetition of the same evidence."""

from collections.abc import Iterable

from ebbtide.domain.policy import Policy

DEFAULT = 0.7
CEILING = 0.95
# Past this many, another root no longer moves the figure, so a memory need not list them all.
MAX_ROOTS = 16
_FURTHER_ROOT_WEIGHT = 0.5
_CONFIRMATION_WEIGHT = 0.25


def from_roots(confidences: Iterable[float]) -> float:
    """The best root's confidence, with each other root closing part of the remaining doubt."""
    best, *others = sorted(confidences, reverse=True) or [DEFAULT]
    doubt = 1 - best
    for each in others:
        doubt *= 1 - each * _FURTHER_ROOT_WEIGHT
    return round(max(best, min(CEILING, 1 - doubt)), 4)


def confirmed(confidence: float) -> float:
    return round(max(confidence, min(CEILING, confidence + (1 - confidence) * _CONFIRMATION_WEIGHT)), 4)


def too_weak_to_close(old: float, new: float, policy: Policy) -> bool:
    return new <= policy.low_confidence and round(old - new, 6) >= policy.confidence_gap
