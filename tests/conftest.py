"""Real servers for the whole run, one shared installation with a worker, and private ones on request."""

import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from tests.support.endpoint import serving
from tests.support.installation import Installation, create_template

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A developer's own settings must not lead the tests to real data.
for name in [name for name in os.environ if name.startswith("EBBTIDE_")]:
    if not name.startswith(("EBBTIDE_DOWNLOADS", "EBBTIDE_DETECTOR_BASE", "EBBTIDE_TEST_")):
        del os.environ[name]
# boto3 must take nothing from the machine, and never ask an instance's metadata service.
os.environ.pop("AWS_PROFILE", None)
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull
)
# A test changes it with `os.putenv`, which is safe for a variable that exists.
os.environ.setdefault("TZ", ":/etc/localtime")


@pytest.fixture(scope="session", autouse=True)
def copied_environment():
    """Tests change a copy, so a subprocess sees their changes only if it is given `env=os.environ`.

    A worker's Temporal threads call `getenv` on every activation, without the GIL. Adding a variable to the real
    environment can free the array that they are reading, and the test process then dies of a segmentation fault.
    """
    with mock.patch("os.environ", dict(os.environ)):
        yield


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    """With EBBTIDE_TEST_HOME, the servers there stay up from one run to the next."""
    kept_home = os.environ.get("EBBTIDE_TEST_HOME")
    stack = Stack(Settings.load(home=kept_home or tmp_path_factory.mktemp("stack")))
    try:
        stack.up(["postgres", "qdrant", "cache", "temporal"])
        yield stack
    finally:
        if not kept_home:
            stack.down()


@pytest.fixture(scope="session")
def servers(shared_stack):
    """The settings that reach the shared servers. Tests that kill a server start a stack of their own."""
    addresses = shared_stack.connection()
    create_template(addresses)
    return addresses


@pytest.fixture(scope="session")
def shared(servers, tmp_path_factory):
    installation = Installation(servers, tmp_path_factory.mktemp("home"))
    installation.start_worker()
    yield installation
    installation.close()


@pytest.fixture
def client(shared):
    return shared.client


@pytest.fixture
def memory(shared):
    """A new scope of the shared installation."""
    return shared.scope()


@pytest.fixture
def install(servers, tmp_path_factory):
    """Makes private installations, with the given settings and no worker until `start_worker`."""
    made = []

    def make(**overrides):
        made.append(Installation(servers, tmp_path_factory.mktemp("home"), **overrides))
        return made[-1]

    yield make
    for installation in made:
        installation.close()


@pytest.fixture(scope="module")
def model_server():
    with serving() as running:
        yield running


@pytest.fixture
def endpoint(model_server):
    """A mock of an OpenAI-compatible server."""
    model_server.reset()
    return model_server


@pytest.fixture(scope="session")
def object_storage(tmp_path_factory):
    from tests.support.object_storage import running

    with running(tmp_path_factory.mktemp("s3")) as server:
        yield server
