import pytest

from tests.retraction.rig import Rig


@pytest.fixture(scope="session")
def rig(servers, tmp_path_factory):
    rig = Rig(servers, tmp_path_factory.mktemp("home"))
    yield rig
    rig.close()


@pytest.fixture
def scene(rig):
    return rig.scene()
