"""python -m ebbtide.local.vector_service FOLDER PORT API_KEY_FILE"""

import sys
from pathlib import Path

import uvicorn

from ebbtide.local.home import LOOPBACK
from ebbtide.local.vector_service.app import create_app
from ebbtide.local.vector_service.catalog import Catalog

folder, port, key_file = sys.argv[1:]
uvicorn.run(
    create_app(Catalog(Path(folder)), Path(key_file).read_text()),
    host=LOOPBACK,
    port=int(port),
    access_log=False,
    log_level="warning",
    lifespan="off",
    proxy_headers=False,
    server_header=False,
    date_header=False,
    # Longer than a client keeps an idle connection, so that none is closed under a request.
    timeout_keep_alive=300,
    timeout_graceful_shutdown=5,
)
