"""What the tuned models have in common."""

import json
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ebbtide.settings import Settings

if TYPE_CHECKING:
    from ebbtide.stores.tuned.network import Network


class Model:
    """Loads on first use. Threads may share one. A result never depends on what else is being run."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._card: dict[str, Any] = json.loads((folder / "model.json").read_text())
        self.version: str = self._card["version"]
        self._settings = settings
        self._folder = folder
        self._network: Network | None = None
        self._loading = threading.Lock()

    def load(self) -> "Network":
        """Fetch and open the model. A worker does so as it starts, so that no write waits for it."""
        with self._loading:
            if self._network is None:
                self._network = self._open()
            return self._network

    def _open(self) -> "Network":
        # Imported late: a process that never runs a model should not pay for onnxruntime.
        from ebbtide.stores.tuned.network import Network

        return Network(self._settings, self._folder)
