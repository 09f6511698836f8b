"""The change detector: a small cross-encoder that says whether one statement replaces another."""

import json
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ebbtide.domain.detection import DUPLICATE_THRESHOLD, Score, Thresholds
from ebbtide.domain.wording import same_text
from ebbtide.settings import Settings

if TYPE_CHECKING:
    from ebbtide.stores.detector_runtime import Runtime

SHIPPED = Path(__file__).with_name("detector_model")

# More than the model's window can hold of any prose, and so a bound on the time spent finding that out.
MAX_PAIR_CHARS = 4_000


class Detector:
    """Loads on first use. Threads may share one. A pair's score never depends on what is scored with it."""

    def __init__(self, settings: Settings, folder: Path = SHIPPED) -> None:
        card = json.loads((folder / "model.json").read_text())
        self.version: str = card["version"]
        self.thresholds = Thresholds(**card["thresholds"])
        self._settings = settings
        self._folder = folder
        self._runtime: Runtime | None = None
        self._loading = threading.Lock()

    def load(self) -> None:
        """Fetch and open the model now, so that the first write does not wait for it."""
        self._loaded()

    def score(self, pairs: Iterable[tuple[str, str]]) -> list[Score | None]:
        """Score (older, newer) pairs. One that does not fit the model's window gets None."""
        return [self._score(old, new) for old, new in pairs]

    def _score(self, old: str, new: str) -> Score | None:
        if same_text(old, new):
            return Score(replaces=0.0, duplicate=1.0)
        if len(old) + len(new) > MAX_PAIR_CHARS:
            return None
        runtime = self._loaded()
        forward = runtime.classify(old, new)
        if forward is None:
            return None
        duplicate = forward.duplicate
        if duplicate >= DUPLICATE_THRESHOLD and (backward := runtime.classify(new, old)):
            duplicate = min(duplicate, backward.duplicate)
        return Score(forward.replaces, duplicate, runtime.is_english(old) and runtime.is_english(new))

    def _loaded(self) -> "Runtime":
        with self._loading:
            if self._runtime is None:
                # Imported late: a process that never scores should not pay for onnxruntime.
                from ebbtide.stores.detector_runtime import Runtime

                self._runtime = Runtime(self._settings, self._folder)
            return self._runtime
