"""The local vector service, Valkey, Temporal and the worker."""

import os
import socket
import sys

from ebbtide.local.files import write_private
from ebbtide.local.home import LOOPBACK
from ebbtide.local.service import PROBE_TIMEOUT_S, Service, http_get, plain_environment

SEARCH_ATTRIBUTES = ("EbbtideStep", "EbbtideScopeId", "EbbtideOutcome")
TEMPORAL_CONFIG = {
    # At the default of 20 polls a second, each step of a workflow waits its turn.
    "history.transferProcessorMaxPollRPS": 1000,
    # One worker gains nothing from partitions, and each costs forwarding and idle polls.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
}


class Qdrant(Service):
    name = "qdrant"
    title = "Qdrant"
    ready_timeout_s = 600

    def start(self) -> None:
        self.make_folder()
        key_file = self.folder / "api-key"
        write_private(key_file, self.home.secrets["qdrant"])
        module = [sys.executable, "-P", "-m", "ebbtide.local.vector_service"]
        self.daemon.start([*module, self.folder / "collections", str(self.port), key_file], umask=0o077)

    def is_ready(self) -> bool:
        return http_get(self.port, "/collections", {"api-key": self.home.secrets["qdrant"]}) is not None


class Cache(Service):
    name = "cache"
    title = "Valkey"

    def start(self) -> None:
        self.make_folder()
        config = [
            f"bind {LOOPBACK}",
            f"port {self.port}",
            f"requirepass {self.home.secrets['cache']}",
            'save ""',
            "appendonly no",
            "maxmemory 256mb",
            "maxmemory-policy allkeys-lru",
            "crash-log-enabled no",  # it prints the command in progress
        ]
        write_private(self.folder / "valkey.conf", "\n".join(config) + "\n")
        command = [self.programs.path("valkey-server"), self.folder / "valkey.conf"]
        self.daemon.start(command, cwd=self.folder, env=plain_environment(), umask=0o077)

    def is_ready(self) -> bool:
        try:
            with socket.create_connection((LOOPBACK, self.port), PROBE_TIMEOUT_S) as connection:
                connection.sendall(f"AUTH {self.home.secrets['cache']}\r\n".encode())
                return connection.recv(16).startswith(b"+OK")
        except OSError:
            return False


class Temporal(Service):
    name = "temporal"
    title = "Temporal"
    other_ports = ("temporal_ui",)
    stop_timeout_s = 5

    def start(self) -> None:
        self.make_folder()
        flags = [
            f"--ip={LOOPBACK}",
            f"--port={self.port}",
            f"--ui-port={self.home.ports['temporal_ui']}",
            "--db-filename=temporal.db",
            "--sqlite-pragma=journal_mode=WAL",
            # Halves a workflow's time. Only a power cut can lose the last commits, and Postgres is the truth.
            "--sqlite-pragma=synchronous=NORMAL",
            "--log-level=warn",
            "--disable-config-file",
            *(f"--search-attribute={name}=Keyword" for name in SEARCH_ATTRIBUTES),
            *(f"--dynamic-config-value={name}={value}" for name, value in TEMPORAL_CONFIG.items()),
        ]
        self.daemon.start(
            [self.programs.path("temporal"), "server", "start-dev", *flags],
            cwd=self.folder,
            env=plain_environment() | {"HOME": str(self.folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"},
            umask=0o077,
        )

    def is_ready(self) -> bool:
        # The UI asks the server in turn, so one answer shows that both are up and set up.
        body = http_get(self.home.ports["temporal_ui"], "/api/v1/namespaces/default/search-attributes")
        return body is not None and all(name.encode() in body for name in SEARCH_ATTRIBUTES)


class Worker(Service):
    name = "worker"
    title = "The worker"
    ready_timeout_s = 1800  # its first start downloads models

    def start(self) -> None:
        environment = {
            "EBBTIDE_HOME": str(self.home.path),
            "EBBTIDE_DOWNLOADS": str(self.programs.downloads),
            "EBBTIDE_HEALTH_ADDRESS": self.home.address("worker"),
            "EBBTIDE_LOG_FORMAT": "json",
        }
        self.daemon.start(
            [sys.executable, "-m", "ebbtide", "worker", "--migrate"], env=os.environ | environment
        )

    def is_ready(self) -> bool:
        return http_get(self.port, "/readyz") is not None
