"""The shipped model and its files."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide.errors import ConfigurationError
from ebbtide.settings import Settings
from ebbtide.stores.tuned.base import SHA256, base_file
from ebbtide.stores.tuned.detector import Detector


@pytest.fixture
def detector(shared):
    return shared.rt.detector


def test_a_score_depends_on_nothing_but_its_pair(detector):
    pairs = [("User lives in Porto.", f"User lives in {'the north of ' * n}Spain.") for n in range(4)]
    with ThreadPoolExecutor(4) as threads:
        apart = list(threads.map(lambda pair: detector.score([pair])[0], pairs))
    assert apart == detector.score(pairs)
    assert len(set(apart)) == len(pairs)


@pytest.mark.parametrize("repeats", [60, 60_000])
def test_a_pair_longer_than_the_window_gets_no_score(detector, repeats):
    assert detector.score([("I live in Porto. " * repeats, "I live in Leeds.")]) == [None]


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("timeout=30", True),
        ("User lives in São Paulo", True),
        ("Ich wohne in Berlin.", False),
        ("Vivo en Madrid.", False),
        ("我住在苏州", False),
    ],
)
def test_terse_english_is_read_and_other_languages_are_not(detector, text, known):
    assert detector.score([("I live in Porto.", text)])[0].known_language is known


def test_a_folder_can_stand_in_for_the_hub(tmp_path):
    for name in SHA256:
        (tmp_path / name).symlink_to(base_file(Settings.load(), name))
        assert base_file(Settings.load(detector_base=tmp_path), name) == tmp_path / name


def test_missing_or_altered_base_weights_are_refused(tmp_path):
    detector = Detector(Settings.load(detector_base=tmp_path))
    with pytest.raises(ConfigurationError, match=r"cannot read .*model\.safetensors"):
        detector.load()
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(ConfigurationError, match="wrong checksum"):
        detector.load()
