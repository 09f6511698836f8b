import pytest

from ebbtide.core.recall import scope_search, snapshots, surveying


@pytest.fixture(params=["small scope", "large scope", "through the indexes"])
def either_way(request, monkeypatch):
    """A small scope is scored whole. The second run treats it as a large one, and the third has no snapshot."""
    if request.param != "small scope":
        monkeypatch.setattr(scope_search, "SMALL_SCOPE", 0)
        monkeypatch.setattr(scope_search, "FEW_ADMITTED", 0)
    if request.param == "through the indexes":
        monkeypatch.setattr(snapshots, "current", lambda *asked: (*surveying.survey(*asked), None))
