"""A file's drafts, with no server."""

import io
import json
from pathlib import Path

from ebbtide.transfer import files, formats, reading
from ebbtide.transfer.report import Report
from ebbtide.transfer.rows import Options

SAMPLES = Path(__file__).parent / "samples"


def read(data, **options):
    """`data` is a path, a file's content, or a value to write as JSON."""
    suffix = data.suffix if isinstance(data, Path) else ""
    if isinstance(data, Path):
        data = data.read_bytes()
    elif not isinstance(data, bytes):
        data = (data if isinstance(data, str) else json.dumps(data)).encode()
    options = Options(**options)
    source = files.Source(io.BytesIO(data), options, suffix)
    format = formats.recognise(source, options)
    return [each.draft for each in reading.items(source, format, options, Report(format))]
