"""Memory for LLM agents that stays current and can take things back.

The names here are the public API; every module below is private.
"""

from typing import TYPE_CHECKING, Any

from ebbtide.errors import (
    ConfigurationError,
    EbbtideError,
    InvalidInput,
    NotFound,
    Refused,
    Timeout,
    TooLate,
    Unavailable,
    WorkFailed,
)

if TYPE_CHECKING:
    from ebbtide.client.asynchronous import AsyncClient, AsyncRetraction, AsyncScope
    from ebbtide.client.retraction import Retraction
    from ebbtide.client.scope import Scope
    from ebbtide.client.sync import Client
    from ebbtide.domain.extensions import Extensions, Sink
    from ebbtide.domain.hits import Hit, Hits
    from ebbtide.domain.receipt import Receipt
    from ebbtide.domain.records import Memory, Proposal
    from ebbtide.domain.report import Report, Review

# Imported on use: `ebbtide --help` and Temporal's sandbox both load this module, and need none of them.
_LAZY = {
    "AsyncClient": "client.asynchronous",
    "AsyncRetraction": "client.asynchronous",
    "AsyncScope": "client.asynchronous",
    "Client": "client.sync",
    "Extensions": "domain.extensions",
    "Hit": "domain.hits",
    "Hits": "domain.hits",
    "Memory": "domain.records",
    "Proposal": "domain.records",
    "Receipt": "domain.receipt",
    "Report": "domain.report",
    "Retraction": "client.retraction",
    "Review": "domain.report",
    "Scope": "client.scope",
    "Sink": "domain.extensions",
}

__all__ = [
    "AsyncClient",
    "AsyncRetraction",
    "AsyncScope",
    "Client",
    "ConfigurationError",
    "EbbtideError",
    "Extensions",
    "Hit",
    "Hits",
    "InvalidInput",
    "Memory",
    "NotFound",
    "Proposal",
    "Receipt",
    "Refused",
    "Report",
    "Retraction",
    "Review",
    "Scope",
    "Sink",
    "Timeout",
    "TooLate",
    "Unavailable",
    "WorkFailed",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'ebbtide' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"ebbtide.{_LAZY[name]}"), name)
