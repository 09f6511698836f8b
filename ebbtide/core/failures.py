"""What may be said of an exception. Its message may quote content, so none of that is."""

import traceback
from pathlib import Path

from ebbtide.errors import EbbtideError, RefusedItem, Unavailable

# Waited out for as long as they last, and never counted against an item. Bad credentials are among them.
OUTAGES = (Unavailable, ConnectionError, TimeoutError)
# All the ways in which a store fails. A read that can do without the store catches these.
OF_A_STORE = (Unavailable, RefusedItem)
_OUTAGE_CODES = ("-unavailable", "-bad-credentials", "-absent")
_PLUMBING = ("contextlib.py", "postgres.py")


def raised_by_us(error: BaseException) -> bool:
    """Whether its message is known to be free of content. A sink may raise our types with any words."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, EbbtideError) and bool(modules) and modules[-1].startswith("ebbtide.")


def code_of(error: BaseException) -> str:
    if isinstance(error, EbbtideError) and raised_by_us(error):
        return error.code
    return "outage" if isinstance(error, OUTAGES) else f"unexpected-{type(error).__name__}"


def is_outage_code(code: str) -> bool:
    return code.endswith(_OUTAGE_CODES)


def origin_of(error: BaseException) -> str:
    """The innermost places that it passed through, as file:line."""
    places = [
        (Path(frame.filename).name, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)
    ]
    return " > ".join([f"{name}:{line}" for name, line in places if name not in _PLUMBING][-4:])
