"""Running an application's sinks and strategies, so that one that hangs or exits harms only its own item.

Python cannot stop a thread. A call that passes its deadline is left behind, and counts as hung until it returns.
"""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args
from uuid import UUID

from ebbtide.core.log import Log
from ebbtide.errors import EbbtideError, Unavailable

log = Log(__name__)

T = TypeVar("T")
Kind = Literal["sink", "strategy"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# Calls that an activity may be waiting for. Both kinds together leave a worker slots for everything else.
MAX_RUNNING_PER_KIND = 12
MAX_RUNNING_PER_SCOPE = 2
# Threads that one sink or strategy may strand. Past these it is not called, until some return.
MAX_HUNG = 64
MAX_HUNG_PER_SCOPE = 4
# A call waits for a place only behind calls this young, so a burst queues and a stall does not.
_QUEUE_S = 1.0


class Hung(EbbtideError):
    """It is not tried again unasked, since each try could strand another thread."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.code = f"{kind}-timeout"


class Exited(EbbtideError):
    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.code = f"{kind}-exited"


class Busy(Unavailable):
    def __init__(self, kind: Kind) -> None:
        super().__init__(f"A {kind}", "Earlier calls have not returned yet, and this one waits its turn.")
        self.code = f"{kind}-busy"


@dataclass(eq=False)
class _Call:
    kind: Kind
    name: str
    scope_id: UUID
    started: float = 0
    hung: bool = False


def on_a_thread(work: Callable[[], T]) -> Future[T]:
    """Not a pool's thread, which the process would wait for at its exit."""
    outcome = Future[T]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return outcome


class ExtensionCalls:
    """The calls that one process has in progress."""

    def __init__(self, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._calls: set[_Call] = set()
        self._changed = threading.Condition()

    def run(self, kind: Kind, name: str, scope_id: UUID, work: Callable[[], T]) -> T:
        """`work` may end long after this has raised `Hung`, so it must check for itself what has changed."""
        call = _Call(kind, name, scope_id)
        self._admit(call)
        try:
            outcome = on_a_thread(work)
        except RuntimeError:  # The process may start no more threads.
            self._remove(call)
            raise Busy(kind) from None
        outcome.add_done_callback(lambda _: self._remove(call))
        if not wait([outcome], self.timeout_s).done:
            with self._changed:
                call.hung = True
            log.warning("extension hung", kind=kind, name=name, scope_id=str(scope_id))
            raise Hung(kind, f"The {kind} {name} did not return in {self.timeout_s:g} s.")
        if not isinstance(error := outcome.exception(), Exception | None):
            raise Exited(kind, f"The {kind} {name} raised {type(error).__name__}.")
        return outcome.result()

    def hung(self, kind: Kind) -> int:
        return sum(call.hung for call in self._of(kind))

    def scopes_running(self, kind: Kind) -> set[UUID]:
        return {call.scope_id for call in self._of(kind) if not call.hung}

    def exhausted(self) -> bool:
        """Whether some sink or strategy is no longer called, for any scope."""
        with self._changed:
            hung = [(call.kind, call.name) for call in self._calls if call.hung]
        return any(hung.count(each) >= MAX_HUNG for each in set(hung))

    def _of(self, kind: Kind) -> list[_Call]:
        with self._changed:
            return [call for call in self._calls if call.kind == kind]

    def _admit(self, call: _Call) -> None:
        give_up_at = time.monotonic() + _QUEUE_S
        with self._changed:
            while ahead := self._in_the_way(call):
                left_s = min(give_up_at, max(each.started for each in ahead) + _QUEUE_S) - time.monotonic()
                if left_s <= 0:
                    raise Busy(call.kind)
                self._changed.wait(left_s)
            call.started = time.monotonic()
            self._calls.add(call)

    def _in_the_way(self, call: _Call) -> list[_Call]:
        others = self._of(call.kind)
        hung = [each.scope_id for each in others if each.hung and each.name == call.name]
        if len(hung) >= MAX_HUNG or hung.count(call.scope_id) >= MAX_HUNG_PER_SCOPE:
            raise Hung(
                call.kind,
                f"The {call.kind} {call.name} was not called: too many earlier calls hang. Restart the worker.",
            )
        running = [each for each in others if not each.hung]
        own = [each for each in running if (each.name, each.scope_id) == (call.name, call.scope_id)]
        if len(own) >= MAX_RUNNING_PER_SCOPE:
            return own
        return running if len(running) >= MAX_RUNNING_PER_KIND else []

    def _remove(self, call: _Call) -> None:
        with self._changed:
            self._calls.discard(call)
            self._changed.notify_all()
