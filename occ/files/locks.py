"""One process at a time, on a disk or across the machines that share an object store."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from filelock import FileLock

from occ.errors import StoreDown
from occ.files import Place, write_text
from occ.files.objects import ObjectPath

LEASE_SECONDS = 30.0


def locked(path: Place) -> AbstractContextManager:
    return _leased(ObjectPath(f"{path.key}.claims")) if isinstance(path, ObjectPath) else FileLock(path)


def _wait_for_none(claims: ObjectPath) -> None:
    """A claim that is not renewed is of a process that died. Only waits count, so neither clock nor outage does."""
    waited: dict[tuple[ObjectPath, int], float] = {}
    while seen := [(claim, claim.stat().st_mtime) for claim in claims.glob("*")]:
        time.sleep(pause := random.uniform(0.01, 0.05) * LEASE_SECONDS)
        waited = {each: waited.get(each, 0) + pause for each in seen}
        for (claim, _), seconds in waited.items():
            if seconds > LEASE_SECONDS:
                claim.unlink(missing_ok=True)


@contextmanager
def _renewed(claim: ObjectPath) -> Iterator[None]:
    def renew() -> None:
        while not is_over.wait(LEASE_SECONDS / 6):
            with suppress(OSError, StoreDown):
                write_text(claim, "")

    is_over, renewer = threading.Event(), threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        is_over.set()
        renewer.join()


@contextmanager
def _leased(claims: ObjectPath) -> Iterator[None]:
    """Whoever writes a claim and then lists no other holds the lock. Of two at once, at least one sees the other."""
    while True:
        _wait_for_none(claims)
        write_text(claim := claims / uuid.uuid4().hex, "")
        try:
            if set(claims.glob("*")) <= {claim}:
                with _renewed(claim):
                    yield
                return
        finally:
            claim.unlink(missing_ok=True)
        time.sleep(random.uniform(0, 0.01) * LEASE_SECONDS)
