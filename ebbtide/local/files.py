"""Folders and files whose modes do not depend on the caller's umask."""

import os
import tempfile
from pathlib import Path


def make_folder(path: Path, mode: int) -> None:
    """Create `path` with `mode`, and its missing parents. A folder that exists is left as it is."""
    for folder in (*reversed(path.parents), path):
        if not folder.exists():
            folder.mkdir(mode, exist_ok=True)
            folder.chmod(mode if folder == path else 0o755)


def write_private(path: Path, text: str) -> None:
    """Replace `path` atomically with a file that only its owner can read."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
