"""Carrying clients across a fork, as under gunicorn's `--preload`, Celery or `multiprocessing`.

The child has none of the parent's threads, and shares its sockets. So it opens everything anew.
"""

import os
import threading
from contextlib import ExitStack
from weakref import WeakSet

from ebbtide.client.session import Session

_sessions: WeakSet[Session] = WeakSet()
_lock = threading.Lock()
_paused = ExitStack()
# Never closed or freed: that would hang up on the parent's servers, or wait for threads that are not here.
_inherited: list[object] = []


def carry(session: Session) -> None:
    with _lock:
        _sessions.add(session)


def _before() -> None:
    _lock.acquire()
    for session in _sessions:
        _paused.enter_context(session.dispatcher.paused())


def _in_parent() -> None:
    _paused.close()
    _lock.release()


def _in_child() -> None:
    _inherited.append(_paused.pop_all())
    _inherited.extend(session.after_fork() for session in _sessions)
    _lock.release()


os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
