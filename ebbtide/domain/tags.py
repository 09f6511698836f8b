"""What the tagger finds in a turn."""

from dataclasses import dataclass

MOODS = ("holds", "ended", "past", "plan", "unreal")


@dataclass(frozen=True)
class Tag:
    value: str
    attribute: str
    mood: str = "holds"
    which: str = ""
    """Words that say which one, or of what, such as "invoices" for a piece of software."""
    who: str = ""
    """Words that say who it is about, if that is not the speaker."""
    uses_question: bool = False
    """Whether `which` or `who` was taken from the question before the turn."""
    sureness: float = 1.0
    """The probability of the attribute."""
