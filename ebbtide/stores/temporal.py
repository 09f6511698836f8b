"""Connecting to Temporal, and the kinds of its failures. It is sent only ids, so no item is ever at fault."""

import os
import re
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

from ebbtide.errors import Absent, BadCredentials, ConfigurationError, EbbtideError, Unavailable
from ebbtide.settings import Settings

# A worker's long poll lasts a minute, and Temporal lists it for five.
_POLL_INTERVAL = timedelta(seconds=75)
# A proxy's refusal comes with a page, which the SDK reports as a broken message.
_PROXY_REFUSED = "response with status: 40[13]"
_PAIR = "EBBTIDE_TEMPORAL_CERT_FILE and EBBTIDE_TEMPORAL_KEY_FILE"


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
    if (files[1] is None) != (files[2] is None):
        raise ConfigurationError(f"Set both {_PAIR}, or neither.")
    name = settings.temporal_server_name
    secure = settings.temporal_tls or scheme == "https" or any([key, name, *files])
    tls = TLSConfig(
        server_root_ca_cert=files[0], client_cert=files[1], client_private_key=files[2], domain=name
    )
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
    except RuntimeError as error:
        raise _from_connecting(str(error), secure) from None


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise _from_status(error) from None


def _from_connecting(message: str, secure: bool) -> EbbtideError:
    """The SDK says why it could not connect only in the words of its Rust libraries."""

    def says(pattern: str) -> bool:
        return re.search(pattern, message) is not None

    if says("code: (Unauthenticated|PermissionDenied)") or says(_PROXY_REFUSED):
        return _refused_credentials()
    if says(r"AlertReceived\((\w*Certificate\w*|UnknownCA|DecryptError|AccessDenied|HandshakeFailure)"):
        return BadCredentials("Temporal", f"It wants another client certificate. Check {_PAIR}.")
    if says("PrivateKeyParseError|CertificateParseError|InconsistentKeys|NoCertificatesPresented"):
        return ConfigurationError(f"{_PAIR} must be a certificate and its key, in PEM form.")
    if says("NotValidForName|InvalidDnsName"):
        advice = "Its certificate is for another name. Set EBBTIDE_TEMPORAL_SERVER_NAME to that name."
    elif says("InvalidCertificate"):
        advice = "Its certificate has expired or is not trusted. Check EBBTIDE_TEMPORAL_CA_FILE."
    elif says("InvalidMessage"):
        advice = "It does not speak TLS, which EBBTIDE_TEMPORAL_TLS, an API key or a PEM file turns on."
    elif says("after connection") and says("transport error|connection closed|h2 protocol error"):
        # Under TLS 1.3 the handshake is over before the server judges the client, and many just hang up.
        wanted = f"a client certificate that it trusts, in {_PAIR}" if secure else "EBBTIDE_TEMPORAL_TLS"
        advice = f"It hung up on a new connection. Unless it is restarting, it wants {wanted}."
    else:
        return _outage()
    return Unavailable("Temporal", advice)


def _from_status(error: RPCError) -> Unavailable:
    match error.status:
        case RPCStatusCode.UNAUTHENTICATED | RPCStatusCode.PERMISSION_DENIED:
            return _refused_credentials()
        case RPCStatusCode.INTERNAL if re.search(_PROXY_REFUSED, error.message):
            return _refused_credentials()
        case RPCStatusCode.NOT_FOUND if "amespace" in error.message:
            return Absent("Temporal", "It has no such namespace. Check EBBTIDE_TEMPORAL_NAMESPACE.")
        case RPCStatusCode.NOT_FOUND:
            return Absent("Temporal", "It has no such workflow or schedule. Check EBBTIDE_TASK_QUEUE.")
        case RPCStatusCode.RESOURCE_EXHAUSTED:
            return Unavailable("Temporal", "EBBTIDE_TEMPORAL_NAMESPACE is over its rate limit.")
    return _outage()


def _refused_credentials() -> BadCredentials:
    advice = (
        "Check EBBTIDE_TEMPORAL_API_KEY, and that it or the certificate may use EBBTIDE_TEMPORAL_NAMESPACE."
    )
    return BadCredentials("Temporal", advice)


def _outage() -> Unavailable:
    return Unavailable(
        "Temporal", "Check EBBTIDE_TEMPORAL_URL, or run `ebbtide up` if you use the local stack."
    )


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
