"""Postgres over TLS, behind PgBouncer in transaction mode, with a role that owns just its schema."""

import secrets
from contextlib import contextmanager
from urllib.parse import urlencode
from uuid import uuid4

import psycopg

from tests.production.link import Link
from tests.production.programs import from_debian, listens, of_postgres

# Neither suits Ebbtide, so a statement that ran without its own settings would show.
DEFAULTS = {"timezone": "Asia/Kathmandu", "default_transaction_isolation": "repeatable read"}

_POOLER = """
[databases]
* = host=127.0.0.1 port={postgres}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {pooler}
unix_socket_dir =
pool_mode = transaction
default_pool_size = 8
max_client_conn = 200
; Gives a client another server for each transaction, so that none is kept by luck.
server_round_robin = 1
auth_type = scram-sha-256
auth_file = users.txt
admin_users = admin
client_tls_sslmode = require
client_tls_cert_file = server.pem
client_tls_key_file = server.pem.key
server_tls_sslmode = verify-ca
server_tls_ca_file = ca.pem
"""


class Postgres:
    def __init__(self, host):
        self._host, self._password = host, secrets.token_hex(12)
        self.data = host.folder / "postgres"
        self._start_server()
        self._list_users(self._password)
        ports = {name: host.port(name) for name in ("postgres", "pooler")}
        host.start("pooler", from_debian("pgbouncer"), host.write("pooler.ini", _POOLER.format(**ports)))
        host.wait_for("pooler", lambda: listens(ports["pooler"]))
        self.links = [Link(ports["pooler"])]

    def new_database(self):
        """As an administrator hands it over: the role may create nothing outside its schema."""
        name = f"app_{uuid4().hex[:8]}"
        with self.admin() as admin:
            admin.execute(f"CREATE DATABASE {name}")
        with self.admin(name) as admin:
            admin.execute("CREATE SCHEMA ebbtide AUTHORIZATION app")
        return name

    def url(self, database, *, user="app", pooled=True):
        port = self.links[0].port if pooled else self._host.port("postgres")
        tls = urlencode({"sslmode": "verify-full", "sslrootcert": self._host.folder / "ca.pem"})
        return f"postgresql://{user}:{self._password}@127.0.0.1:{port}/{database}?{tls}"

    def admin(self, database="postgres"):
        return psycopg.connect(self.url(database, user="admin", pooled=False), autocommit=True)

    @contextmanager
    def refusing(self):
        with psycopg.connect(
            self.url("pgbouncer", user="admin"), port=self._host.port("pooler"), autocommit=True
        ) as console:
            self._list_users("rotated")
            console.execute("RELOAD")
            self.links[0].drop_connections()
            try:
                yield
            finally:
                self._list_users(self._password)
                console.execute("RELOAD")

    def _list_users(self, password):
        self._host.write("users.txt", f'"app" "{password}"\n"admin" "{self._password}"\n')

    def _start_server(self):
        host = self._host
        password = host.write("password", self._password)
        flags = [
            "--username=admin",
            f"--pwfile={password}",
            "--encoding=UTF8",
            "--locale=C.UTF-8",
            "--no-sync",
        ]
        host.run(of_postgres("initdb"), "--auth=reject", *flags, self.data)
        settings = DEFAULTS | {
            "listen_addresses": "127.0.0.1",
            "port": host.port("postgres"),
            "unix_socket_directories": "",
            "hba_file": host.write("hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n"),
            "ssl": "on",
            "ssl_cert_file": host.folder / "server.pem",
            "ssl_key_file": host.folder / "server.pem.key",
            "wal_recycle": "off",
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        host.start("postgres", of_postgres("postgres"), "-D", self.data, *flags)
        host.wait_for("postgres", lambda: "ready to accept connections" in host.log("postgres"))
        with self.admin() as admin:
            admin.execute(f"CREATE ROLE app LOGIN PASSWORD '{self._password}'")
