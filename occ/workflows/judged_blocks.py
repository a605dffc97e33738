"""Judges a file's rows on every core, a block at a time, and hands the blocks back in their order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from occ.data.tables import Table
from occ.features import Features
from occ.features.timeline import History
from occ.model.pipeline import Assessment, Model

_MOST_THREADS = 8  # one thread reads and writes for them all, and each holds a block in memory
_MOST_ROWS, _FEWEST_ROWS = 20_000, 500

T = TypeVar("T")


def _blocks(tables: Iterable[Table]) -> Iterator[Table]:
    """The cuts do not depend on the number of cores. Even a file of one chunk is shared."""
    for table in tables:
        count = max(-(-len(table) // _MOST_ROWS), 1 + (len(table) >= 2 * _FEWEST_ROWS))
        yield from map(table.take, np.array_split(np.arange(len(table)), count))


def judged_blocks(
    model: Model, tables: Iterable[Table], history: History, finish: Callable[[Assessment], T]
) -> Generator[tuple[Table, Features, T], None, None]:
    """Each block with its features and what `finish` makes of its scores. It moves the `history` on."""

    def judged(table: Table, features: Features, before: History) -> tuple[Table, Features, T]:
        return table, features, finish(model.assess(features, before))

    threads, pending = min(cpu_count(), _MOST_THREADS), deque[Future[tuple[Table, Features, T]]]()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        try:
            for table in _blocks(tables):
                # A sentence encoder may not be shared between threads, so the features are made here.
                features, before = model.read(table), replace(history)
                model.cases(features, history)
                pending.append(pool.submit(judged, table, features, before))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
