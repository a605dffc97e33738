"""The connection to an S3-compatible store. It waits out an outage, and its errors hold no credential."""

import logging
import os
import random
import re
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from occ.errors import OccError, StoreDown

PATIENCE_SECONDS = 300
_LONGEST_WAIT = 10
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# pyarrow raises one kind of error, so only its words tell an outage from a refusal.
_PASSING = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|SLOW_DOWN|THROTTLING|REQUEST_TIMEOUT"
    r"|NO_SUCH_UPLOAD|\w+ \(HTTP status (408|429|5\d\d)\))"
)

Answer = TypeVar("Answer")
log = logging.getLogger(__name__)


def _setting(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _patience() -> float:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text := _setting("OCC_STORE_PATIENCE") or str(PATIENCE_SECONDS)):
        raise OccError(f"OCC_STORE_PATIENCE is {text!r}. Give a number of seconds.")
    return float(text)


@cache
def _connection(bucket: str, endpoint: str | None, region: str | None, *credentials: str | None) -> Any:
    from pyarrow import fs

    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+/?", endpoint):  # it may hold a login, so it is not shown
        raise OccError("AWS_ENDPOINT_URL must look like https://HOST or http://HOST:PORT, with no login or path.")
    key, secret, token = credentials
    if bool(key) != bool(secret) or (token and not key):
        raise OccError("Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither.")
    connection = fs.S3FileSystem(
        access_key=key,
        secret_key=secret,
        session_token=token,
        region=region,
        endpoint_override=endpoint and endpoint.rstrip("/"),
        connect_timeout=10,
        request_timeout=60,
        allow_delayed_open=True,  # a small file is then one request
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
    )
    try:  # in a bucket that is missing, every file would just seem absent
        if connection.get_file_info(bucket).type == fs.FileType.NotFound:
            raise OccError(f"The store has no bucket {bucket!r}. Create it, or check the name and AWS_ENDPOINT_URL.")
    except OSError as error:
        if "ACCESS_DENIED" not in str(error):  # a login may be good for one prefix alone
            raise
    return connection


def _cause(error: OSError) -> str:
    words = " ".join(str(error).rpartition("AWS Error ")[2].split())
    for secret in filter(None, map(_setting, _CREDENTIALS)):
        words = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", words)
    return words.rstrip(".")[:300]


def ask(key: str, request: Callable[[Any], Answer]) -> Answer:
    """Calls `request` with pyarrow's file system, again and again while the store is down. `key` is BUCKET/NAME."""
    endpoint, region = _setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), _setting("AWS_REGION", "AWS_DEFAULT_REGION")
    patience, started, failures = _patience(), time.monotonic(), 0
    while True:
        try:
            return request(_connection(key.partition("/")[0], endpoint, region, *map(_setting, _CREDENTIALS)))
        except FileNotFoundError:
            raise FileNotFoundError(f"s3://{key} does not exist.") from None
        except OSError as error:
            if "AWS Error" not in str(error):
                raise
            if not _PASSING.search(str(error)):
                advice = "Check the credentials, their rights, AWS_REGION and AWS_ENDPOINT_URL."
                raise PermissionError(f"The store refuses s3://{key} ({_cause(error)}). {advice}") from None
            cause = f"The store of s3://{key} does not answer ({_cause(error)})."
        if (left := started + patience - time.monotonic()) <= 0:
            raise StoreDown(f"{cause} Check it and AWS_ENDPOINT_URL, and try again; what was stored is kept.")
        if (failures := failures + 1) == 2:  # one failure is common, and not worth a word
            log.warning("%s Trying again for up to %g s.", cause, patience)
        time.sleep(min(random.uniform(0.1, 0.2) * 2 ** min(failures, 10), _LONGEST_WAIT, left))
