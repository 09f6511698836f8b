import pytest

from ebbtide.core.recall import search


@pytest.fixture(params=["small scope", "through the indexes"])
def either_way(request, monkeypatch):
    """A small scope is scored whole. The second run treats it as a large one."""
    if request.param != "small scope":
        monkeypatch.setattr(search, "SMALL_SCOPE", 0)
        monkeypatch.setattr(search, "FEW_ADMITTED", 0)
