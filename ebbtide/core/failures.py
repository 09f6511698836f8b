"""What may be said of an exception. Its message may quote content, so none of that is."""

import traceback
from pathlib import Path

from ebbtide.errors import EbbtideError, Unavailable

OUTAGES = (Unavailable, ConnectionError, TimeoutError)


def code_of(error: BaseException) -> str:
    if isinstance(error, EbbtideError):
        return error.code
    return "outage" if isinstance(error, OUTAGES) else f"unexpected-{type(error).__name__}"


def origin_of(error: BaseException) -> str:
    """The innermost places that it passed through, as file:line."""
    frames = traceback.extract_tb(error.__traceback__, limit=-4)
    return " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
