"""Connecting to Temporal."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import psutil
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import PollerInfo, TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.settings import Settings

# A worker's long poll lasts a minute, and Temporal lists it for five.
_POLL_INTERVAL = timedelta(seconds=75)


@cache
def _quiet_runtime(pid: int) -> Runtime:
    """The default one prints each retry to standard output, which may be carrying JSON or MCP messages.

    There is one for each process, since its threads do not survive a fork.
    """
    return Runtime(telemetry=TelemetryConfig(logging=None))


async def connect(settings: Settings) -> Client:
    assert settings.temporal_url is not None
    scheme, _, address = settings.temporal_url.rpartition("://")
    key = settings.temporal_api_key
    files = [
        _read(path)
        for path in (settings.temporal_ca_file, settings.temporal_cert_file, settings.temporal_key_file)
    ]
    secure = settings.temporal_tls or scheme == "https" or key is not None or any(files)
    tls = TLSConfig(server_root_ca_cert=files[0], client_cert=files[1], client_private_key=files[2])
    try:
        return await Client.connect(
            address.rstrip("/"),
            namespace=settings.temporal_namespace,
            api_key=key.get_secret_value() if key else None,
            tls=tls if secure else False,
            runtime=_quiet_runtime(os.getpid()),
        )
    except ValueError:
        raise ConfigurationError("EBBTIDE_TEMPORAL_URL must look like host:7233.") from None
    except RuntimeError:
        raise Unavailable("Temporal") from None


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
            raise ConfigurationError(
                "Temporal refused the credentials. Check EBBTIDE_TEMPORAL_API_KEY."
            ) from None
        if error.status == RPCStatusCode.NOT_FOUND and "amespace" in error.message:
            raise ConfigurationError(
                "Temporal has no such namespace. Check EBBTIDE_TEMPORAL_NAMESPACE."
            ) from None
        raise Unavailable("Temporal") from None


async def count_workers(client: Client, queue: str) -> int:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    response = await client.workflow_service.describe_task_queue(request, timeout=timedelta(seconds=5))
    return sum(map(_alive, response.pollers))


def _alive(poller: PollerInfo) -> bool:
    pid, _, host = poller.identity.partition("@")
    if host == socket.gethostname() and pid.isdigit() and not psutil.pid_exists(int(pid)):
        return False
    return datetime.now(UTC) - poller.last_access_time.ToDatetime(UTC) < _POLL_INTERVAL


def _read(path: Path | None) -> bytes | None:
    try:
        return None if path is None else path.read_bytes()
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from None
