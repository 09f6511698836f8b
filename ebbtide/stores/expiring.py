"""A cache in this process that is bounded in bytes, and that lets go of an idle entry even if nobody calls it."""

import threading
from collections.abc import Hashable
from typing import Any

from cachetools import TTLCache

_SWEEPS_A_LIFETIME = 10


class ExpiringCache:
    """Values have an `nbytes`. One that is larger than the whole cache must not be put."""

    def __init__(self, max_bytes: int, lifetime_s: float) -> None:
        self.max_bytes = max_bytes
        self._entries: TTLCache[Hashable, Any] = TTLCache(
            max_bytes, lifetime_s, getsizeof=lambda value: value.nbytes
        )
        self._pause_s = lifetime_s / _SWEEPS_A_LIFETIME
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Hashable, value: Any) -> None:
        with self._lock:
            self._entries[key] = value
            if self._timer is None:
                self._sweep_later()

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def close(self) -> None:
        with self._lock:
            self._entries.clear()
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None

    def _sweep_later(self) -> None:
        self._timer = threading.Timer(self._pause_s, self._sweep)
        self._timer.daemon = True
        self._timer.start()

    def _sweep(self) -> None:
        with self._lock:
            self._entries.expire()
            self._timer = None
            if self._entries:
                self._sweep_later()
