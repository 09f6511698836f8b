"""The erasure ledger: ids, kept outside the database so that no restore rolls them back."""

from pathlib import Path

from ebbtide.errors import ConfigurationError
from ebbtide.settings import Settings
from ebbtide.stores.ledger.base import Ledger
from ebbtide.stores.ledger.entries import Entry, Erasure, Held, Revoked, Undone
from ebbtide.stores.ledger.file import FileLedger

__all__ = ["Entry", "Erasure", "FileLedger", "Held", "Ledger", "Revoked", "Undone", "file_of", "open_ledger"]


def open_ledger(settings: Settings) -> Ledger:
    if settings.ledger_url is None:
        return FileLedger(file_of(settings))
    if settings.ledger_file is not None:
        raise ConfigurationError(
            "Set EBBTIDE_LEDGER_URL or EBBTIDE_LEDGER_FILE, not both. "
            "`ebbtide ledger import FILE` moves a file's entries into the bucket."
        )
    from ebbtide.stores.ledger.bucket import BucketLedger
    from ebbtide.stores.ledger.s3 import Folder

    return BucketLedger(Folder(settings))


def file_of(settings: Settings) -> Path:
    return (settings.ledger_file or settings.home / "ledger.jsonl").expanduser()
