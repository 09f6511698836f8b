"""The objects under one prefix of an S3 bucket, and S3's errors as Ebbtide's."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ebbtide.errors import Absent, BadCredentials, ConfigurationError, EbbtideError, Unavailable
from ebbtide.settings import Settings

CONNECTIONS = 16

_SERVICE = "Object storage"
_URL = re.compile(r"s3://([A-Za-z0-9._-]{3,255})(?:/([^?#]*))?")
_CREDENTIALS = (
    "Check EBBTIDE_LEDGER_ACCESS_KEY_ID and EBBTIDE_LEDGER_SECRET_ACCESS_KEY, or the role of this process. "
    "It needs s3:ListBucket, s3:GetObject and s3:PutObject."
)
_ADDRESS = "Check EBBTIDE_LEDGER_URL, EBBTIDE_LEDGER_ENDPOINT and EBBTIDE_LEDGER_REGION."


class Folder:
    def __init__(self, settings: Settings) -> None:
        parts = _URL.fullmatch(settings.ledger_url or "")
        if parts is None:
            raise ConfigurationError("EBBTIDE_LEDGER_URL must be as in s3://BUCKET/PREFIX.")
        if (settings.ledger_access_key_id is None) != (settings.ledger_secret_access_key is None):
            raise ConfigurationError(
                "Set both EBBTIDE_LEDGER_ACCESS_KEY_ID and EBBTIDE_LEDGER_SECRET_ACCESS_KEY, or neither."
            )
        path = (parts[2] or "").strip("/")
        self._bucket, self._prefix = parts[1], path and f"{path}/"
        self.url = f"s3://{self._bucket}/{self._prefix}"
        self._settings = settings
        self._client: Any = None
        self._opening = threading.Lock()

    def first(self, count: int) -> list[tuple[str, str]]:
        """The names that sort first, each with its ETag."""
        found: list[Any] = []
        more: dict[str, str] = {}
        with self._s3() as s3:
            while len(found) < count:
                page = s3.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=count, **more)
                if page.get("Name") != self._bucket:  # A proxy's page must not pass for an empty ledger.
                    raise Unavailable(_SERVICE, f"What answered is not S3. {_ADDRESS}")
                found += page.get("Contents", ())
                if not page.get("IsTruncated"):
                    break
                more = {"ContinuationToken": page["NextContinuationToken"]}
        return [(each["Key"].removeprefix(self._prefix), each["ETag"]) for each in found[:count]]

    def get(self, name: str, limit_bytes: int | None = None) -> bytes | None:
        """None only if S3 itself says that there is no such object."""
        with self._s3() as s3:
            try:
                with s3.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"] as body:
                    return bytes(body.read(limit_bytes))
            except s3.exceptions.NoSuchKey:
                return None

    def create(self, name: str, body: bytes) -> bool:
        """False if the name is taken, or another writer is taking it."""
        with self._s3() as s3:
            try:
                s3.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=body, IfNoneMatch="*")
            except s3.exceptions.ClientError as error:
                if error.response["Error"].get("Code") in (
                    "PreconditionFailed",
                    "ConditionalRequestConflict",
                ):
                    return False
                raise
        return True

    @contextmanager
    def _s3(self) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.parsers import ResponseParserError
        from urllib3.exceptions import HTTPError

        try:
            with self._opening:
                self._client = self._client or _connect(self._settings)
            yield self._client
        except (BotoCoreError, ClientError, ResponseParserError, HTTPError) as error:
            raise _classified(error) from None


def _connect(settings: Settings) -> Any:
    import boto3
    from botocore.config import Config

    secret = settings.ledger_secret_access_key
    session = boto3.Session(
        aws_access_key_id=settings.ledger_access_key_id,
        aws_secret_access_key=secret and secret.get_secret_value(),
        region_name=settings.ledger_region,
    )
    config = Config(
        connect_timeout=2,
        read_timeout=5,
        # S3 answers a small share of sound requests with 500 or 503, and a client has no Temporal above it.
        retries={"mode": "standard", "total_max_attempts": 2},
        max_pool_connections=CONNECTIONS,
        # Many S3-compatible servers refuse the trailing checksums that are sent by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        return session.client("s3", endpoint_url=settings.ledger_endpoint, config=config)
    except ValueError:
        raise ConfigurationError(
            "EBBTIDE_LEDGER_ENDPOINT must be as in https://HOST:PORT, and EBBTIDE_LEDGER_REGION as in eu-west-1."
        ) from None


def _classified(error: Exception) -> EbbtideError:
    from botocore import exceptions

    if isinstance(error, exceptions.ClientError):
        code, status = (
            error.response["Error"].get("Code"),
            error.response["ResponseMetadata"]["HTTPStatusCode"],
        )
        if code == "NoSuchBucket":
            return Absent(_SERVICE, f"There is no such bucket. {_ADDRESS}")
        if status in (401, 403) or code in ("ExpiredToken", "InvalidToken"):
            return BadCredentials(_SERVICE, f"It answered {code}. {_CREDENTIALS}")
        if code == "NotImplemented":
            return unconditional()
        return Unavailable(_SERVICE, f"It answered {status}. {_ADDRESS}")
    if "Credential" in type(error).__name__ or isinstance(error, exceptions.ProfileNotFound):
        return BadCredentials(_SERVICE, f"None were found. {_CREDENTIALS}")
    if isinstance(error, exceptions.SSLError):
        return BadCredentials(_SERVICE, "TLS failed. For a private CA, set AWS_CA_BUNDLE.")
    return Unavailable(_SERVICE, _ADDRESS)


def unconditional() -> Absent:
    return Absent(
        _SERVICE,
        "It does not honour `If-None-Match` on a write, so one worker's entry could replace another's. "
        "Upgrade it, or point EBBTIDE_LEDGER_URL at another.",
    )
