"""Who said a message, under whichever field a transcript keeps that."""

import re

from ebbtide.domain.messages import SKIPPED_ROLES
from ebbtide.domain.records import Role
from ebbtide.errors import InvalidInput
from ebbtide.transfer.rows import Fields, Options, field_name

_ROLES: dict[str, Role] = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "bot": "assistant",
    "chatbot": "assistant",
    "chatgpt": "assistant",
    "gpt": "assistant",
    "model": "assistant",
}
# Each may hold a role or a name. `type` holds a role or a kind of item, and `name` only a name.
_FIELDS = ("speaker", "sender", "author", "from", "role")
# The Responses API lists these among its messages.
_UNSPOKEN_TYPES = re.compile(r"reasoning|compaction|item_reference|mcp_\w+|\w+_call(_output)?")


def role_of(value: object) -> Role | None:
    return _ROLES.get(_word(value))


def is_role(value: object) -> bool:
    return _word(value) in (*_ROLES, *SKIPPED_ROLES)


def is_message_type(value: object) -> bool:
    return is_role(value) or bool(_UNSPOKEN_TYPES.fullmatch(_word(value)))


def is_unspoken(message: Fields, options: Options) -> bool:
    """Instructions to a model, its reasoning and its tools' output are not what anyone said."""
    chosen = message.get(field_name(options.speaker_field or "name"))
    return (_role_word(message) or _word(chosen)) in SKIPPED_ROLES or bool(
        _UNSPOKEN_TYPES.fullmatch(_word(message.get("type")))
    )


def said_by(message: Fields, outer: Fields, options: Options) -> tuple[Role, str | None]:
    """The role, and the name if there is one. A conversation's own --speaker-field names its user."""
    around = outer | message if role_of(_role_word(message)) == "user" else message
    chosen = around.get(field_name(options.speaker_field)) if options.speaker_field else None
    labels = (chosen, message.get("name"), *(each for each in _labels(message) if not is_role(each)))
    names = (str(label).strip() for label in labels if type(label) in (str, int))
    name = next(filter(None, names), None)
    role = role_of(_role_word(message) or name)
    if name is not None and _word(name) in map(_word, options.assistants):
        return "assistant", name
    if role is None and name is None:
        raise InvalidInput(
            "it does not say who spoke. Give it a `role` or a `sender`, name the field with "
            "--speaker-field, or use --format rows if these are not messages."
        )
    return role or "user", name


def _labels(message: Fields) -> list[object]:
    found: list[object] = []
    for value in map(message.get, _FIELDS):
        found += map(value.get, ("role", "name", "username", "id")) if isinstance(value, dict) else [value]
    return found


def _role_word(message: Fields) -> str:
    candidates = (message.get("role"), message.get("type"), *_labels(message))
    return next((_word(each) for each in candidates if is_role(each)), "")


def _word(value: object) -> str:
    return value.strip().casefold() if isinstance(value, str) else ""
