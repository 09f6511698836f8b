"""The kinds of Qdrant's failures. Its messages and pydantic's can quote a vector, so none is passed on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError

from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from ebbtide.errors import BadCredentials, EbbtideError, NotFound, RefusedItem, Unavailable

# Qdrant's own words. A proxy's 400 or 404 means only that Qdrant was not reached.
_QDRANTS_OWN = re.compile(rb'"status": ?\{ ?"error":')
_NO_COLLECTION = re.compile(rb'"error": ?"Not found: (the collection|Collection \S+) doesn\'t exist')
_STRICT_MODE = "Loosen the collection's strict_mode_config."


class Unindexed(Unavailable):
    """Strict mode refused a filter on a field that has no payload index."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except UnexpectedResponse as error:
        raise _from_reply(error.status_code or 500, error.content) from None
    except QdrantException:  # a 429 that says when to try again
        raise _from_reply(429, b"") from None
    except ResponseHandlingException as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error.source):
            raise Unavailable(
                "Qdrant", "Its certificate is not trusted. Check EBBTIDE_QDRANT_CA_FILE."
            ) from None
        raise _outage() from None
    except (AssertionError, JSONDecodeError, LookupError, TypeError, UnicodeError) as error:
        if isinstance(error, EbbtideError):
            raise
        raise _stranger() from None  # A 200 that has no result in it.
    except ValueError as error:  # from the client's own checks, and its in-process mode
        missing = str(error).startswith("Collection ") and "not found" in str(error)
        raise _no_collection() if missing else _misfit() from None


def _from_reply(status: int, body: bytes) -> EbbtideError:
    if status in (401, 403):
        advice = "Check that EBBTIDE_QDRANT_API_KEY has not expired, and may manage collections."
        return BadCredentials("Qdrant", advice)
    if status == 413:
        return RefusedItem("Qdrant", "It is larger than Qdrant, or a proxy before it, allows.")
    if status == 429:
        return Unavailable("Qdrant", "It is over its rate limit.")
    if status == 404 and _NO_COLLECTION.search(body):
        return _no_collection()
    if status not in (400, 422) or not _QDRANTS_OWN.search(body):
        return _outage() if status >= 500 or status == 409 else _stranger()
    if b"Index required but not found" in body:
        return Unindexed("Qdrant", "The collection lacks a payload index, and making it has not helped yet.")
    if b"Limit exceeded" in body:  # A smaller batch may pass.
        return RefusedItem("Qdrant", f"It passes a limit of strict mode. {_STRICT_MODE}")
    if re.search(rb"Exact search disabled|limit of \S+ reached", body):
        return Unavailable("Qdrant", f"Strict mode forbids exact search, or more points. {_STRICT_MODE}")
    return _misfit()


def _outage() -> Unavailable:
    return Unavailable("Qdrant", "Check EBBTIDE_QDRANT_URL, or run `ebbtide up` if you use the local stack.")


def _stranger() -> Unavailable:
    return Unavailable("Qdrant", "Something else answered at EBBTIDE_QDRANT_URL: check it, and any proxy.")


def _no_collection() -> NotFound:
    return NotFound("The vector collection does not exist. Start a worker, or run `ebbtide reindex`.")


def _misfit() -> RefusedItem:
    return RefusedItem("Qdrant", "Check that the embedder's width is the collection's.")
