"""The words under which a memory is indexed, which can be more than its text."""

from ebbtide.domain import attributes

_ROLES = ("user", "assistant")


def with_attribute(text: str, attribute: str | None) -> str:
    """So that "Where do I work?" finds an employer that was named without the word "work"."""
    asked_as = attributes.asked_as(attribute) if attribute else ""
    return f"{text} ({asked_as})" if asked_as else text


def for_embedding(text: str, speaker: str | None, attribute: str | None) -> str:
    named = attribute is None and speaker not in (None, *_ROLES)
    return f"{speaker}: {text}" if named else with_attribute(text, attribute)
