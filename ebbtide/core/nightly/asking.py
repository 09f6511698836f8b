"""Putting episodes to the language model, and keeping what holds up."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ebbtide.core.log import Log
from ebbtide.core.nightly.rules import claims, summaries
from ebbtide.domain.records import Memory
from ebbtide.errors import Unavailable
from ebbtide.stores.language_model import LanguageModel, UnusableReply

log = Log(__name__)


def ask(
    model: LanguageModel, request: claims.Request, episodes: Sequence[Memory]
) -> dict[str, list[summaries.Sentence]]:
    """Raises Unavailable or UnusableReply. Never call it under a scope's lock."""
    try:
        reply = model.ask(request.instructions, claims.shown(episodes), request.schema)
        believed = claims.believed(request, reply, episodes)
        if believed is None:
            raise UnusableReply("Its reply is malformed, or its sources do not bear it out.")
    except (Unavailable, UnusableReply) as error:
        log.warning("did without the language model", code=error.code, problem=str(error))
        raise
    return believed


def summary(model: LanguageModel, episodes: Sequence[Memory]) -> dict[str, Any] | None:
    """`remember` arguments, or None if the model gave nothing to use."""
    with suppress(Unavailable, UnusableReply):
        if arguments := summaries.as_arguments(ask(model, claims.SUMMARIZE, episodes)["sentences"]):
            arguments["metadata"]["model"] = model.name
            return arguments
    return None
