"""Testing code that uses Ebbtide, with no Temporal, Qdrant, Valkey or worker. docs/testing.md shows how."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ebbtide.testing.builders import make_hit, make_memory
    from ebbtide.testing.clock import Clock
    from ebbtide.testing.installation import Installation

# Imported on use: pytest loads the plugin, and so this module, in every project that has Ebbtide installed.
_LAZY = {"Clock": "clock", "Installation": "installation", "make_hit": "builders", "make_memory": "builders"}

__all__ = ["Clock", "Installation", "make_hit", "make_memory"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'ebbtide.testing' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"ebbtide.testing.{_LAZY[name]}"), name)
