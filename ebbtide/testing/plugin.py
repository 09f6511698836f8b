"""The pytest fixtures. Nothing is started, and little is imported, until a test asks for one."""

import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ebbtide import AsyncClient, Client
    from ebbtide.testing import Clock, Installation


class _PlainImports:
    """pytest compiles anew every module of a distribution that has a plugin, to rewrite its asserts.

    For Ebbtide that takes seconds, and its workflows would import pytest inside Temporal's sandbox.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("ebbtide.") else None


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    sys.meta_path.insert(0, finder := _PlainImports())
    early_config.add_cleanup(lambda: sys.meta_path.remove(finder))


@pytest.fixture
def ebbtide_settings() -> dict[str, Any]:
    """Ebbtide's settings for a test. Override it to name a policy file or extensions, for example."""
    return {}


@pytest.fixture
def ebbtide_installation(ebbtide_settings: dict[str, Any]) -> "Iterator[Installation]":
    """An empty, throwaway Ebbtide. Every `Client()` that is made during the test is a client of it."""
    from ebbtide.testing import Installation

    with Installation(**ebbtide_settings) as installation:
        yield installation


@pytest.fixture
def ebbtide_client(ebbtide_installation: "Installation") -> "Client":
    """An `ebbtide.Client` with no memories. A call returns when its background work is done."""
    return ebbtide_installation.client


@pytest.fixture
def ebbtide_async_client(ebbtide_installation: "Installation") -> "AsyncClient":
    """An `ebbtide.AsyncClient` of the same memories as `ebbtide_client`, for any event loop."""
    return ebbtide_installation.async_client


@pytest.fixture
def ebbtide_clock(ebbtide_installation: "Installation") -> "Clock":
    """The time as Ebbtide sees it in this test: `ebbtide_clock.advance(days=7)`."""
    return ebbtide_installation.clock
