"""The `ebbtide` command. Its modules import the heavy libraries inside commands, so that help is quick."""

import io
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from ebbtide.errors import EbbtideError, InvalidInput


def main(args: Sequence[str] | None = None) -> None:
    from ebbtide.cli.app import build

    args = sys.argv[1:] if args is None else args
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        try:
            build(args[0] if args else None)(args, prog_name="ebbtide")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except EbbtideError as error:
        _fail(str(error), 2 if isinstance(error, InvalidInput) else 1)
    except Exception as error:
        _fail(_unexpected(error), 1)


def _fail(message: str, status: int) -> None:
    from ebbtide.cli.output import complain

    complain(message)
    sys.exit(status)


def _unexpected(error: Exception) -> str:
    """The type and the place alone, since a foreign exception's message may quote content."""
    package = Path(__file__).parent.parent
    frames = traceback.extract_tb(error.__traceback__)
    frame = [each for each in frames if Path(each.filename).is_relative_to(package)][-1]
    place = f"{Path(frame.filename).relative_to(package.parent)}:{frame.lineno}"
    cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and error.errno else ""
    return f"Unexpected {type(error).__name__}{cause} at {place}. If it happens again, please report it."
