"""A statement as change detection sees it."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from ebbtide.core.facts.rules import statements
from ebbtide.domain import attributes, terms
from ebbtide.domain.strategies import FACT


@dataclass(frozen=True)
class Claim:
    id: UUID
    seq: int
    text: str
    kind: str
    key: str | None
    strategy: str | None
    valid_from: datetime
    group: UUID
    doubted: bool
    outdated: bool
    speaker: str | None
    subject: str | None
    attribute: str | None
    value: str | None
    said: str | None
    """For a fact drawn from a turn, the turn's words around its value."""

    @property
    def order(self) -> tuple[datetime, int]:
        return self.valid_from, self.seq

    @property
    def is_turn(self) -> bool:
        return self.kind == "episodic"

    @property
    def from_chat(self) -> bool:
        return self.is_turn or self.strategy == FACT

    @property
    def attribute_name(self) -> str:
        return attributes.base(self.attribute or "")

    @property
    def wording(self) -> str:
        """What the detector reads."""
        if self.is_turn:
            return statements.quoted(self.text)
        return (
            statements.in_context(self.text, self.value, self.said) if self.value and self.said else self.text
        )

    def wording_after(self, old: "Claim") -> str:
        """Beside a sentence that someone wrote, the turn's own words are read better than the fact's label."""
        if self.value and self.said and not old.from_chat:
            return statements.around(self.value, self.said)
        return self.wording

    def shares_slot(self, other: "Claim") -> bool:
        """Whether they give different values to what usually has one at a time, such as a home."""
        alike = (self.subject, self.attribute) == (other.subject, other.attribute)
        differ = set(terms.keywords(self.value or "")).isdisjoint(terms.keywords(other.value or ""))
        return alike and differ and self.attribute in attributes.SINGLE
