"""Where a local stack keeps its files, and the ports and credentials it remembers."""

import json
import secrets
import socket
import threading
from collections.abc import Sequence
from pathlib import Path

from ebbtide.errors import ConfigurationError
from ebbtide.local.files import make_folder, write_private

LOOPBACK = "127.0.0.1"
PORT_NAMES = ("postgres", "qdrant", "cache", "temporal", "temporal_ui", "worker")
# Temporal has no credentials, so with a usual port a stopped home's clients would reach another home's
# server. Each home draws its own instead, from below the range that outgoing connections use.
PORT_RANGE = range(20_000, 32_000)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


class Home:
    """A reading of a home's `stack.json`. Only the holder of the home's lock may change it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path / "stack.json"
        self._changing = threading.Lock()
        self.ports: dict[str, int] = {}
        self.secrets: dict[str, str] = {}
        try:
            saved = json.loads(self._file.read_bytes())
            self.ports, self.secrets = saved["ports"], saved["secrets"]
        except FileNotFoundError:
            pass
        except OSError as error:
            raise ConfigurationError(
                f"Cannot read {self._file}: {error.strerror}. Set EBBTIDE_HOME to a folder of your own."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise ConfigurationError(f"{self._file} is damaged. Restore it from a backup.") from None

    def create(self) -> None:
        make_folder(self.path / "logs", 0o700)
        if not self.ports:
            self.secrets = {name: secrets.token_hex(24) for name in ("postgres", "qdrant", "cache")}
            self.claim_ports(PORT_NAMES)

    def claim_ports(self, names: Sequence[str]) -> None:
        """Keep each named port if it is free, and draw another if not."""
        with self._changing:
            needed = [name for name in names if name not in self.ports or not is_free(self.ports[name])]
            for name in needed:
                self.ports[name] = self._draw_port()
            if needed:
                write_private(self._file, json.dumps({"ports": self.ports, "secrets": self.secrets}))

    def _draw_port(self) -> int:
        for _ in range(1000):
            port = secrets.choice(PORT_RANGE)
            if port not in self.ports.values() and is_free(port):
                return port
        raise ConfigurationError(f"Found no free port on {LOOPBACK}. Check that this user may listen there.")

    def address(self, name: str) -> str:
        return f"{LOOPBACK}:{self.ports[name]}"

    def log(self, service: str) -> Path:
        return self.path / "logs" / f"{service}.log"

    def connection(self) -> dict[str, str]:
        return {
            "postgres_url": f"postgresql://ebbtide:{self.secrets['postgres']}@{self.address('postgres')}/ebbtide",
            "qdrant_url": f"http://{self.address('qdrant')}",
            "qdrant_api_key": self.secrets["qdrant"],
            "cache_url": f"redis://:{self.secrets['cache']}@{self.address('cache')}/0",
            "temporal_url": self.address("temporal"),
            "temporal_ui_url": f"http://{self.address('temporal_ui')}",
        }
