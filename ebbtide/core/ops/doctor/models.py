"""The embedder, the local models and the language model, each tried on made-up text."""

from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

from ebbtide.core.index import spaces
from ebbtide.core.nightly.rules import claims
from ebbtide.core.ops.doctor.findings import Examination, Verdict, failure, ok, skipped, warning
from ebbtide.core.runtime import Runtime, Space
from ebbtide.domain.records import Memory

if TYPE_CHECKING:
    from ebbtide.stores.embedder import Embedder

_TEXT = "The ferry to the island leaves at noon on Fridays."


def examine(exam: Examination, rt: Runtime) -> int | None:
    """Gives the width of the embedder's vectors, if it answered."""
    settings, widths = rt.settings, []
    configured = space = Space(
        0, settings.embedder, settings.embedder_url, "", *spaces.configured_prefixes(rt)
    )

    def choice() -> Verdict:
        nonlocal space
        with rt.db.connect() as sql:
            space = spaces.in_use(sql)[0]
        return _choice(space, configured, {"embedder", "embedder_url"} & settings.model_fields_set)

    def width() -> Verdict:
        widths.append(rt.embedder(space).embed([_TEXT]).shape[1])
        return _width(rt, space, widths[0])

    exam.run("embedder", "model", choice, needs="postgres schema")
    exam.run("embedder", "width", width)
    exam.run("embedder", "batches", lambda: _batches(rt.embedder(space)), needs="embedder width")
    exam.run("detector", "model", partial(_detector, rt))
    exam.run("tagger", "model", partial(_tagger, rt))
    exam.run("language model", "reply", partial(_language_model, rt))
    return widths[0] if widths else None


def _choice(active: Space, configured: Space, given: set[str]) -> Verdict:
    where = "at an endpoint" if active.url else "run in each process"
    if given and (active.model, active.url) != (configured.model, configured.url):
        return warning(
            f"The database uses {active.model}, {where}. EBBTIDE_EMBEDDER and its URL name another, and are ignored.",
            "Run `ebbtide reindex` to change the embedder, or unset them.",
        )
    return ok(f"{active.model}, {where}.")


def _width(rt: Runtime, space: Space, width: int) -> Verdict:
    stored = None
    if space.id:
        with rt.db.connect() as sql:
            stored = sql.value(
                "SELECT length(vector) FROM embedding WHERE space_id = %(id)s LIMIT 1", id=space.id
            )
    if stored not in (None, width):
        return failure(
            f"It gives {width} dimensions, and the stored vectors have {stored}.",
            "Put back the model that made them, or `ebbtide reindex` to this one under a new name.",
        )
    return ok(f"{width} dimensions.")


def _batches(embedder: "Embedder") -> Verdict:
    from ebbtide.stores.embedder import MAX_CHARACTERS, EndpointEmbedder
    from ebbtide.stores.endpoint_embedder import REQUEST_TEXTS

    longest = (f"{_TEXT} " * MAX_CHARACTERS)[:MAX_CHARACTERS]
    embedder.embed([longest])
    if not isinstance(embedder, EndpointEmbedder):
        return ok("It takes the longest text.")
    embedder.embed([f"{number}. {_TEXT}" for number in range(REQUEST_TEXTS)])
    return ok(f"It takes the longest text, and {embedder.texts_per_request} texts a request.")


def _detector(rt: Runtime) -> Verdict:
    rt.detector.score([(_TEXT, _TEXT.replace("noon", "dawn"))])
    return ok(f"Version {rt.detector.version} loads and runs.")


def _tagger(rt: Runtime) -> Verdict:
    rt.tagger.tag(_TEXT)
    return ok(f"Version {rt.tagger.version} loads and runs.")


def _language_model(rt: Runtime) -> Verdict:
    from ebbtide.stores.language_model import UnusableReply

    if (model := rt.language_model) is None:
        return skipped("None is set, and none is needed.")
    blank: dict[str, Any] = dict.fromkeys(each.name for each in fields(Memory))
    blank.update(id="1", text=_TEXT, valid_from=rt.clock())
    request, notes = claims.SUMMARIZE, [Memory(**blank)]
    advice = (
        "Choose an EBBTIDE_LLM_MODEL that follows a JSON schema. Until then, summaries quote their sources."
    )
    try:
        reply = model.ask(request.instructions, claims.shown(notes), request.schema)
    except UnusableReply as error:
        return warning(str(error), advice)
    if not claims.believed(request, reply, notes):
        return warning("Its summary is malformed, or not borne out by the note.", advice)
    return ok(f"{model.name} gives a summary that the night would accept.")
