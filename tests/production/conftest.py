"""A rig shaped like production, from real programs. Each part starts when a test first needs it."""

import signal
import tempfile
from contextlib import ExitStack, closing, contextmanager

import pytest

from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from tests.production import certificates
from tests.production.cluster import Cluster
from tests.production.deployment import Deployment
from tests.production.models import Models
from tests.production.postgres import Postgres
from tests.production.programs import Host
from tests.production.proxied import Qdrant, Temporal


@pytest.fixture(scope="package")
def host():
    # Not under pytest's folder, which is closed to the servers' user.
    with tempfile.TemporaryDirectory(prefix="ebbtide-rig-") as folder, closing(Host(folder)) as host:
        certificates.issue(host)
        yield host


@pytest.fixture(scope="package")
def postgres(host):
    return Postgres(host)


@pytest.fixture(scope="package")
def cluster(host):
    return Cluster(host)


@pytest.fixture(scope="package")
def services(host, postgres, cluster):
    """By name. Each has `links`, which can be cut or slowed, and can be `refusing` its credentials."""
    stack = Stack(Settings.load(home=host.folder / "stack"))
    with ExitStack() as afterwards:
        afterwards.callback(stack.down)
        stack.up(["qdrant", "temporal"])
        yield {
            "postgres": postgres,
            "valkey": cluster,
            "qdrant": Qdrant(host, stack.connection()),
            "temporal": Temporal(host, stack.connection()),
            "models": Models(afterwards),
        }


@pytest.fixture(scope="package")
def deploy(host, services):
    """Gives an installation with an empty schema and no workers."""

    @contextmanager
    def deployed(*, models):
        names = ["valkey", "qdrant", "temporal", *["models"] * models]
        settings = {name: value for each in names for name, value in services[each].settings.items()}
        site = Deployment(host, services["postgres"], **settings)
        try:
            yield site
        finally:
            site.client.close()
            # pytest shows these after a failure.
            print(
                *(line for log in site.logs() for line in log.splitlines() if '"debug"' not in line), sep="\n"
            )
            site.stop_workers(signal.SIGKILL)

    return deployed


@pytest.fixture(scope="module")
def site(deploy):
    with deploy(models=True) as site:
        site.command("migrate")
        site.start_workers(2)
        yield site
