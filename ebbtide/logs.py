"""Log output for Ebbtide's own processes. As a library it leaves logging to the application."""

import logging
import sys
import threading
from typing import Any

import structlog

from ebbtide.settings import Settings

# These log the URLs and bodies of requests, and each failed attempt with a traceback.
_QUIET = (
    "httpx",
    "httpx2",
    "httpcore",
    "openai",
    "psycopg",
    "alembic",
    "temporalio.activity",
    "huggingface_hub",
)


def configure(settings: Settings) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if settings.log_format == "console":
        renderer = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _name_exception,
                renderer,
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("ebbtide").setLevel(settings.log_level.upper())
    for name in _QUIET:
        logging.getLogger(name).setLevel(logging.ERROR)
    threading.excepthook = sys.unraisablehook = _log_uncaught
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *shared,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


def _log_uncaught(uncaught: Any) -> None:
    """Python's own hooks would print the message."""
    logging.getLogger(__name__).error(
        "uncaught exception", exc_info=(uncaught.exc_type, uncaught.exc_value, None)
    )


def _name_exception(_: object, __: str, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
    """An exception's message may quote content, so only its type is logged."""
    if isinstance(info := event.pop("exc_info", None), tuple) and info[0] is not None:
        event["exception"] = info[0].__name__
        # asyncio goes on, in further lines, with the reprs of the task and of its exception.
        event["event"] = str(event["event"]).partition("\n")[0]
    return event
