"""`ebbtide download` for the models alone, under the name that older Dockerfiles run."""

from ebbtide.settings import Settings
from ebbtide.stores.downloading import download_models

if __name__ == "__main__":
    download_models(Settings.load(), [], print)
