"""The account of shared work: the memory that it may keep, and the time that it saved."""

import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Receipt:
    bill: int
    seconds: float = 0.0


class Budget:
    """`reused_seconds` is what the work reused since `open_bill` once took.

    Adding it to a detector's own time gives its time alone, whichever detector ran first.
    """

    def __init__(self, free: int) -> None:
        self.free, self.bill, self.reused_seconds = free, 0, 0.0

    def claim(self, holder: object, size: int) -> bool:
        """The bytes return when their holder is collected."""
        if size > self.free:
            return False
        self.free -= size
        weakref.finalize(holder, self._release, size)
        return True

    def _release(self, size: int) -> None:
        self.free += size

    def open_bill(self) -> None:
        self.bill, self.reused_seconds = self.bill + 1, 0.0

    @contextmanager
    def billed(self) -> Iterator[Receipt]:
        receipt, started = Receipt(self.bill), time.perf_counter() + self.reused_seconds
        yield receipt
        receipt.seconds = time.perf_counter() + self.reused_seconds - started

    def reuse(self, receipt: Receipt) -> None:
        if receipt.bill != self.bill:
            receipt.bill = self.bill
            self.reused_seconds += receipt.seconds
