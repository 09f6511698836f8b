"""Each way in which connecting to Temporal fails names its setting."""

import asyncio
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest

from ebbtide.errors import Absent, BadCredentials, ConfigurationError, Unavailable
from ebbtide.settings import Settings
from ebbtide.stores import temporal
from tests.ops.test_tls import pki  # noqa: F401


class KeyChecker(grpc.GenericRpcHandler):
    def service(self, _):
        def answer(_, context):
            if dict(context.invocation_metadata()).get("authorization") != "Bearer k3y":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "no")
            return b""

        return grpc.unary_unary_rpc_method_handler(answer)


@pytest.fixture(scope="module")
def files(pki):  # noqa: F811
    return {f"temporal_{name}_file": pki / f"{name}.pem" for name in ("ca", "cert", "key")}


@pytest.fixture(scope="module")
def guarded(files):
    """The settings of a gRPC server that wants a client certificate and a key."""
    authority, certificate, key = (path.read_bytes() for path in files.values())
    server = grpc.server(ThreadPoolExecutor(1), [KeyChecker()])
    credentials = grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)
    port = server.add_secure_port("127.0.0.1:0", credentials)
    server.start()
    yield files | {"temporal_url": f"127.0.0.1:{port}", "temporal_api_key": "k3y"}
    server.stop(0).wait()


def connect(**settings):
    return asyncio.run(temporal.connect(Settings.load(**settings)))


@pytest.mark.parametrize(
    ("change", "error", "setting"),
    [
        ({"temporal_api_key": "old"}, BadCredentials, "API_KEY"),
        ({"temporal_ca_file": None}, Unavailable, "CA_FILE"),
        ({"temporal_server_name": "other.test"}, Unavailable, "SERVER_NAME"),
        ({"temporal_cert_file": None, "temporal_key_file": None}, Unavailable, "CERT_FILE"),
        ({"temporal_key_file": None}, ConfigurationError, "KEY_FILE"),
        ({"temporal_key_file": __file__}, ConfigurationError, "KEY_FILE"),
    ],
)
def test_a_wrong_setting_is_named(guarded, change, error, setting):
    with pytest.raises(error, match=f"EBBTIDE_TEMPORAL_{setting}"):
        connect(**guarded | change)


def test_the_server_name_stands_in_for_the_host(guarded):
    by_name = guarded | {"temporal_url": guarded["temporal_url"].replace("127.0.0.1", "localhost")}
    with pytest.raises(Unavailable, match="EBBTIDE_TEMPORAL_SERVER_NAME"):
        connect(**by_name)
    assert connect(**by_name, temporal_server_name="127.0.0.1").namespace == "default"


def test_a_server_that_says_why_it_hangs_up_has_refused_the_credentials(files):
    authority, certificate, key = files.values()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority)
    context.load_cert_chain(certificate, key)
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, ssl.TLSVersion.TLSv1_2

    def refuse():
        with listener.accept()[0] as plain, suppress(ssl.SSLError):
            context.wrap_socket(plain.dup(), server_side=True)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        with pytest.raises(BadCredentials, match="EBBTIDE_TEMPORAL_CERT_FILE"):
            connect(temporal_url=f"127.0.0.1:{listener.getsockname()[1]}", temporal_ca_file=authority)


def test_a_namespace_that_is_not_there_is_named(shared):
    with pytest.raises(Absent, match="EBBTIDE_TEMPORAL_NAMESPACE"):
        shared.new_client(temporal_namespace="nowhere")._session.dispatcher.count_workers()
