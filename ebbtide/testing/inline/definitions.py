"""Copies of the workflow modules in which `temporalio.workflow` is `inline.workflow`.

Temporal's sandbox imports them anew in much the same way. The modules that a worker uses are left as they
are, and so is the SDK, so a real worker can run in the same process.
"""

import builtins
import sys
from functools import cache
from importlib.util import module_from_spec
from types import ModuleType, SimpleNamespace
from typing import Any

import temporalio.workflow

from ebbtide.testing.inline import workflow
from ebbtide.workers import wiring


@cache
def workflows() -> dict[str, type]:
    """The classes that a worker registers, by their names in Temporal."""
    classes = [getattr(_copy_of(sys.modules[each.__module__]), each.__name__) for each in wiring.WORKFLOWS]
    return {each.workflow_name: each for each in classes}


@cache
def _copy_of(module: ModuleType) -> ModuleType:
    if module is temporalio.workflow:
        return workflow
    # Payloads and the like have nothing to replace.
    if not module.__name__.startswith("ebbtide.") or vars(module).get("workflow") is not temporalio.workflow:
        return module
    assert module.__spec__ is not None and module.__spec__.loader is not None
    copy = module_from_spec(module.__spec__)
    vars(copy)["__builtins__"] = vars(builtins) | {"__import__": _import}
    module.__spec__.loader.exec_module(copy)
    return copy


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    module = __import__(name, globals, locals, fromlist, level)
    if not fromlist:
        return module
    found = {each: getattr(_copy_of(module), each) for each in fromlist}
    return SimpleNamespace(
        **{each: _copy_of(value) if isinstance(value, ModuleType) else value for each, value in found.items()}
    )
