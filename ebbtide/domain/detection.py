"""What the change detector compares, and what it gives back."""

from dataclasses import dataclass

DETECTED_KINDS = ("semantic", "preference", "procedural", "constraint")

# Not calibrated with the other two: retraction takes a whole group, so no rate of error is acceptable.
DUPLICATE_THRESHOLD = 0.95


@dataclass(frozen=True)
class Thresholds:
    close: float
    unsure: float


@dataclass(frozen=True)
class Score:
    replaces: float
    duplicate: float
    """The lesser of both directions, since a statement that adds a fact implies the other but is not it."""
    known_language: bool = True
