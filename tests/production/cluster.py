"""Valkey in cluster mode: three primaries with a password, each announcing the link in front of it."""

import secrets
from contextlib import contextmanager

import valkey

from tests.production.link import Link
from tests.production.programs import from_the_local_stack, listens
from tests.support.installation import eventually

_SLOTS = ((0, 5460), (5461, 10922), (10923, 16383))


class Cluster:
    def __init__(self, host):
        self._password = secrets.token_hex(12)
        self.links, self.nodes = [], []
        for place, slots in enumerate(_SLOTS):
            self._start(host, f"valkey-{place}")
            self.nodes[-1].execute_command("CLUSTER ADDSLOTSRANGE", *slots)
            self.nodes[-1].execute_command("CLUSTER SET-CONFIG-EPOCH", place + 1)
        for node in self.nodes[1:]:
            node.execute_command("CLUSTER MEET", "127.0.0.1", self.links[0].port, host.port("valkey-0-bus"))
        eventually(lambda: all(node.cluster("info")["cluster_state"] == "ok" for node in self.nodes))
        self.settings = {"cache_url": f"valkey://:{self._password}@127.0.0.1:{self.links[0].port}/0"}

    @contextmanager
    def refusing(self):
        for node, link in zip(self.nodes, self.links, strict=True):
            node.config_set("requirepass", "rotated")
            link.drop_connections()
        try:
            yield
        finally:
            for node in self.nodes:
                node.config_set("requirepass", self._password)

    def _start(self, host, name):
        port = host.port(name)
        self.links.append(Link(port))
        settings = {
            "bind": "127.0.0.1",
            "port": port,
            "requirepass": self._password,
            "save": "",
            "cluster-enabled": "yes",
            "cluster-config-file": f"{name}.conf",
            "cluster-port": host.port(f"{name}-bus"),
            "cluster-announce-port": self.links[-1].port,
        }
        flags = [word for setting, value in settings.items() for word in (f"--{setting}", value)]
        host.start(name, from_the_local_stack("valkey-server"), *flags)
        host.wait_for(name, lambda: listens(port))
        self.nodes.append(valkey.Valkey("127.0.0.1", port, password=self._password))
