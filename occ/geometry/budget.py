"""Shared work: the memory that it may keep, and the time that it saved."""

import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Timing:
    job: int
    seconds: float = 0.0


class Budget:
    """`reused_seconds` is what the work reused since `start_job` once took.

    Adding it to a detector's own time gives its time alone, whichever detector ran first.
    """

    def __init__(self, free: int) -> None:
        self.free, self.job, self.reused_seconds = free, 0, 0.0

    def claim(self, holder: object, size: int) -> bool:
        """The bytes return when their holder is collected."""
        if size > self.free:
            return False
        self.free -= size
        weakref.finalize(holder, self._release, size)
        return True

    def _release(self, size: int) -> None:
        self.free += size

    def start_job(self) -> None:
        self.job, self.reused_seconds = self.job + 1, 0.0

    @contextmanager
    def timed(self) -> Iterator[Timing]:
        timing, started = Timing(self.job), time.perf_counter() + self.reused_seconds
        yield timing
        timing.seconds = time.perf_counter() + self.reused_seconds - started

    def reuse(self, timing: Timing) -> None:
        if timing.job != self.job:
            timing.job = self.job
            self.reused_seconds += timing.seconds
