"""Reading the JSON in a language model's reply."""

from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")


def parse(shape: TypeAdapter[T], reply: str) -> T | None:
    """The object in it, past any reasoning and inside any code fence. None if there is none of that shape."""
    answer = reply.rpartition("</think>")[2]
    try:
        return shape.validate_json(answer[answer.find("{") : answer.rfind("}") + 1])
    except ValidationError:
        return None


def schema(properties: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema in the strict form that structured outputs require."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
