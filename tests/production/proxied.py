"""Temporal and the Qdrant API, each behind HAProxy with TLS."""

import socket
from contextlib import contextmanager

from tests.production.certificates import CLIENT
from tests.production.link import Link
from tests.production.programs import from_debian, from_the_local_stack, listens, run

_COMMON = """
global
    nbthread 1
    maxconn 200
    stats socket 127.0.0.1:{admin} level admin
defaults
    mode http
    # Or Temporal would hand tasks to polls whose clients are gone, and each would wait for its timeout.
    option abortonclose
    timeout connect 5s
    timeout client 5m
    timeout server 5m
"""
_TEMPORAL = """
listen temporal
    bind 127.0.0.1:{port} ssl crt server.pem ca-file ca.pem verify required alpn h2
    http-request deny unless {{ ssl_c_s_dn(cn) -f {allowed} }}
    server one {behind} proto h2
"""
# A Qdrant server has no route that scrubs, so the stand-in's is hidden.
_QDRANT = """
listen qdrant
    bind 127.0.0.1:{port} ssl crt server.pem
    http-request deny content-type text/plain string ExpiredSignature unless {{ hdr(api-key) -f {allowed} }}
    http-request return status 404 if {{ path_beg /ebbtide/ }}
    server one {behind}
"""


class _Proxied:
    def __init__(self, host, name, config, behind, credential):
        self._admin, self._credential, port = host.port(f"{name}-admin"), credential, host.port(name)
        self._allowed = host.write(f"{name}.allowed", f"{credential}\n")
        config = (_COMMON + config).format(admin=self._admin, port=port, behind=behind, allowed=self._allowed)
        host.start(name, from_debian("haproxy"), "-db", "-f", host.write(f"{name}.cfg", config))
        host.wait_for(name, lambda: listens(port))
        self.links = [Link(port)]

    @contextmanager
    def refusing(self):
        self._change("del")
        self.links[0].drop_connections()
        try:
            yield
        finally:
            self._change("add")

    def _change(self, verb):
        with socket.create_connection(("127.0.0.1", self._admin)) as admin:
            admin.sendall(f"{verb} acl {self._allowed} {self._credential}\n".encode())
            assert not admin.recv(1000).strip()


class Temporal(_Proxied):
    """The namespace is bare: a worker has to add its search attributes."""

    def __init__(self, host, local):
        behind, program = local["temporal_url"], from_the_local_stack("temporal")
        run(program, "operator", "namespace", "create", "--namespace=memory", f"--address={behind}")
        super().__init__(host, "temporal", _TEMPORAL, behind, CLIENT)
        self.settings = {
            "temporal_url": f"127.0.0.1:{self.links[0].port}",
            "temporal_namespace": "memory",
            "temporal_server_name": "temporal.internal",
            "temporal_ca_file": host.folder / "ca.pem",
            "temporal_cert_file": host.folder / "client.pem",
            "temporal_key_file": host.folder / "client.pem.key",
        }


class Qdrant(_Proxied):
    """The local vector service stands in for a Qdrant server. It refuses unindexed filters, as Cloud does."""

    def __init__(self, host, local):
        key = local["qdrant_api_key"]
        super().__init__(host, "qdrant", _QDRANT, local["qdrant_url"].removeprefix("http://"), key)
        self.settings = {
            "qdrant_url": f"https://127.0.0.1:{self.links[0].port}",
            "qdrant_api_key": key,
            "qdrant_ca_file": host.folder / "ca.pem",
        }
