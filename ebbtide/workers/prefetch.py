"""Downloads the configured models into EBBTIDE_DOWNLOADS, with no server needed. The Dockerfile runs it."""

from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder
from ebbtide.stores.tuned.detector import Detector

if __name__ == "__main__":
    settings = Settings.load()
    open_embedder(settings.embedder, None, settings).embed(["ready"])
    Detector(settings).load()
