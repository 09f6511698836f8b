"""What the local stack's services have in common: starting until ready, and stopping."""

import http.client
import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from typing import ClassVar

from ebbtide.errors import Unavailable
from ebbtide.local.files import make_folder
from ebbtide.local.home import LOOPBACK, Home, is_free
from ebbtide.local.processes import POLL_S, Daemon
from ebbtide.local.programs import Programs

MAX_STARTS = 3
PROBE_TIMEOUT_S = 2


def plain_environment() -> dict[str, str]:
    """The caller's PG*, TEMPORAL_* and credentials are not for the servers."""
    return {"PATH": os.defpath, "TZ": "UTC", "LC_ALL": "C"}


def http_get(port: int, path: str, headers: dict[str, str] | None = None) -> bytes | None:
    """The body of a 200 answer, or None."""
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=PROBE_TIMEOUT_S)
    try:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


class Service(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    other_ports: ClassVar[tuple[str, ...]] = ()
    ready_timeout_s: ClassVar[float] = 120
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    stop_timeout_s: ClassVar[float] = 15

    def __init__(self, home: Home, programs: Programs) -> None:
        self.home = home
        self.programs = programs
        self.folder = home.path / self.name
        self.log = home.log(self.name)
        self.daemon = Daemon(home.path / "run" / f"{self.name}.pid", self.log)

    @property
    def port(self) -> int:
        return self.home.ports[self.name]

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def is_ready(self) -> bool: ...

    def clear_remains(self) -> None:
        """Remove whatever a killed run left that would get in the next one's way."""
        return

    def ensure_running(self, cancelled: threading.Event) -> None:
        ports = (self.name, *self.other_ports)
        deadline = time.monotonic() + self.ready_timeout_s
        starts = 0
        while time.monotonic() < deadline and not cancelled.is_set():
            if self.daemon.find() is None:
                self.clear_remains()
                # Only losing a port, between choosing and binding it, is worth another start.
                if starts == MAX_STARTS or (starts and all(is_free(self.home.ports[n]) for n in ports)):
                    raise self.failure("It stopped while starting.")
                self.home.claim_ports(ports)
                self.start()
                starts += 1
            elif self.is_ready() and self.daemon.find():
                return
            cancelled.wait(POLL_S * 2)
        raise self.failure(f"It was not ready within {self.ready_timeout_s:.0f} s.")

    def stop(self) -> None:
        self.daemon.stop(self.stop_signal, self.stop_timeout_s)
        self.clear_remains()

    def make_folder(self) -> None:
        make_folder(self.folder, 0o700)

    def failure(self, what: str) -> Unavailable:
        return Unavailable(self.title, f"{what} Its log is {self.log}")
