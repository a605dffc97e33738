"""A table of results as CSV, and as hashes that tell whether it has changed."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from occ.data.tables import csv_bytes
from occ.metrics import MEASURES

NAMES = ["scenario", "dataset", "task", "repeat", "detector", "criterion"]
CSV_COLUMNS = [*NAMES, "params", *MEASURES, "seconds", "status", "regret", "scores_batch"]
CSV_ROWS = 100_000


def results_csv(results: pd.DataFrame) -> Iterator[bytes]:
    status = results["status"].where(results["reason"] == "", results["status"] + ": " + results["reason"])
    status = status.mask(results["is_stale"], "stale: its dataset has been replaced")
    table = pa.Table.from_pandas(results.assign(status=status)[CSV_COLUMNS], preserve_index=False)
    for place, batch in enumerate(table.to_batches(CSV_ROWS)):
        yield csv_bytes(dict(zip(CSV_COLUMNS, batch.columns, strict=True)), header=place == 0)


def row_hashes(results: pd.DataFrame) -> pd.Series:
    """Their sum stands for a set of rows. Timings are left out, since they differ from run to run."""
    columns = [*NAMES, "key", "dataset_hash", "params", *MEASURES, "regret", "status", "reason", "is_stale"]
    return pd.util.hash_pandas_object(results[columns], index=False)
