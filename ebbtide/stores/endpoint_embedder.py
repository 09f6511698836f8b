"""Vectors from an OpenAI-compatible endpoint, whose limits are found by meeting them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ebbtide.errors import RefusedItem
from ebbtide.settings import Settings
from ebbtide.stores.endpoints import Declined, Service, open_client

REQUEST_TEXTS = 64
REQUEST_TIMEOUT_S = 30
# Every model's window holds this many, so a text that is still refused is refused for another reason.
MIN_CHARACTERS = 128

_SERVICE = Service("The embedder", "EBBTIDE_EMBEDDER_URL", "EBBTIDE_EMBEDDER", "EBBTIDE_EMBEDDER_API_KEY")
_PLAIN_TEXT = "The tide is out."
_TOO_LONG = re.compile(r"too (large|long)|context length")

Rows = list[NDArray[np.float32]]


class Endpoint:
    def __init__(self, model: str, url: str, settings: Settings) -> None:
        self._model = model
        self._client = open_client(url, settings.embedder_api_key, REQUEST_TIMEOUT_S)
        self.most_texts = REQUEST_TEXTS

    def vectors(self, texts: Sequence[str]) -> Rows:
        rows: Rows = []
        while some := texts[len(rows) : len(rows) + self.most_texts]:
            reply = self._ask(some)
            if not isinstance(reply, Declined):
                rows += reply
            elif self._takes_as_many_as(len(some)):
                rows += self._in_parts(some, reply)
        return rows

    def _takes_as_many_as(self, count: int) -> bool:
        """Tell by plain texts whether the endpoint, the number of texts or a text drew a refusal."""
        if isinstance(reply := self._ask([_PLAIN_TEXT]), Declined):
            raise _SERVICE.failure(reply)
        if count > 1 and isinstance(reply := self._ask([_PLAIN_TEXT] * count), Declined):
            if not reply.about_the_request:
                raise _SERVICE.failure(reply)
            self.most_texts = min(self.most_texts, count // 2)
            return False
        return True

    def _in_parts(self, texts: Sequence[str], refusal: Declined) -> Rows:
        """Halve refused texts until one stands alone, and then halve that one until it fits the window."""
        if len(texts) > 1:
            parts = [texts[: len(texts) // 2], texts[len(texts) // 2 :]]
        elif len(texts[0]) > MIN_CHARACTERS and (refusal.about_the_request or refusal.says(_TOO_LONG)):
            parts = [[texts[0][: len(texts[0]) // 2]]]
        else:
            advice = "See the log of the server at EBBTIDE_EMBEDDER_URL, then run `ebbtide requeue`."
            problem = f"It returned HTTP {refusal.status} for one text, and takes others."
            raise RefusedItem(_SERVICE.title, f"{problem} {advice}")
        rows: Rows = []
        for part in parts:
            reply = self._ask(part)
            rows += self._in_parts(part, reply) if isinstance(reply, Declined) else reply
        return rows

    def _ask(self, texts: Sequence[str]) -> Rows | Declined:
        """The vectors, or a refusal that these texts may have caused."""
        import openai

        # The endpoint's own message may quote a text, so nothing is raised while it is being handled.
        try:
            reply = self._client.embeddings.create(
                model=self._model, input=list(texts), encoding_format="float"
            )
            # Gemini leaves out an index of 0, and some servers leave out all.
            in_order = sorted(reply.data, key=lambda row: row.index or 0)
            rows = np.array([row.embedding for row in in_order], np.float32)
            if rows.ndim != 2 or len(rows) != len(texts) or not rows.size or not np.isfinite(rows).all():
                raise ValueError
            return list(rows)
        except openai.APIStatusError as error:
            declined = Declined(error)
            # llama.cpp answers a long text with 500.
            if declined.about_the_request or declined.status == 500:
                return declined
            failure = _SERVICE.failure(declined)
        except openai.OpenAIError:
            failure = _SERVICE.outage()
        except (AttributeError, TypeError, ValueError):
            failure = _SERVICE.outage("Its reply was not one vector for each text.")
        raise failure
