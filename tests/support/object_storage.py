"""A real S3-compatible server on loopback: SeaweedFS, installed from conda-forge on first use."""

import asyncio
import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from uuid import uuid4

import boto3
import rattler
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock

from ebbtide.settings import Settings
from tests.support.installation import eventually

# 4.16 was reported to let several concurrent conditional writes of one name succeed.
SPEC = "seaweedfs >=4.18"
WRITER, READER = ("writer", "writer-secret-zq"), ("reader", "reader-secret-zq")


def _program():
    downloads = Settings.load().downloads
    prefix, packages = downloads / "test-seaweedfs", downloads / "packages"

    async def install():
        gateway, machine = rattler.Gateway(cache_dir=packages / "index"), rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [SPEC], gateway=gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=packages, show_progress=False)

    with FileLock(downloads / "test-seaweedfs.lock"):
        if not (prefix / "complete").exists():
            asyncio.run(install())
            (prefix / "complete").touch()
    return prefix / "bin" / "weed"


def _free_ports(count):
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class ObjectStorage:
    bucket = "ledgers"

    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"
        self.s3 = boto3.Session(*WRITER, region_name="us-east-1").client(
            "s3", endpoint_url=self.endpoint, config=Config(retries={"total_max_attempts": 1})
        )

    def settings(self, **overrides):
        """Those of a new, empty ledger."""
        return {
            "ledger_url": f"s3://{self.bucket}/{uuid4().hex}",
            "ledger_endpoint": self.endpoint,
            "ledger_region": "us-east-1",
            "ledger_access_key_id": WRITER[0],
            "ledger_secret_access_key": WRITER[1],
        } | overrides

    def _takes_writes(self):
        with suppress(BotoCoreError, ClientError):
            with suppress(ClientError):
                self.s3.create_bucket(Bucket=self.bucket)
            # Its first writes wait for volumes to be made, and conditional ones for its locks too.
            return all(
                self.s3.put_object(Bucket=self.bucket, Key=uuid4().hex, Body=b"ready" * 20, IfNoneMatch="*")
                for _ in range(3)
            )


@contextmanager
def running(folder):
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
        for (key, secret), actions in (
            (WRITER, ["Admin", "Read", "List", "Write"]),
            (READER, ["Read", "List"]),
        )
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = _free_ports(len(names))
    command = [
        *(_program(), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-s3", f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0", "-master.telemetry=false"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=8", "-volume.max=16", "-volume.minFreeSpace=0"),
        *(f"-{part}.localSocket={part}.sock" for part in ("s3", "filer")),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            storage = ObjectStorage(ports[0])
            eventually(lambda: server.poll() is not None or storage._takes_writes())
            assert server.poll() is None, (folder / "log").read_text()[-2000:]
            yield storage
        finally:
            server.kill()
