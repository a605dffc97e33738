"""Makes real processes misbehave at a known point. Python loads it when this folder is on PYTHONPATH.

The orders are files in the folder that SABOTAGE names. They affect the detector knn, on the wine data only.
"""

import ctypes
import itertools
import operator
import os
import signal
import sys
import time
from pathlib import Path

ORDERS = Path(os.environ["SABOTAGE"])
WINE_COLUMNS = 13


def sabotage_knn():
    from threadpoolctl import threadpool_info

    from occ.detectors import KNN

    honest = KNN._scores_together

    def scores(models, queries):
        if models[0].geometry_.dense.shape[1] != WINE_COLUMNS:
            return honest(models, queries)
        if (ORDERS / "hang").exists():
            (ORDERS / f"hanging-{os.getpid()}").touch()
        while (ORDERS / "hang").exists():
            time.sleep(0.05)
        if (ORDERS / "hog").exists():
            # All in one call, which like compiled code lets no other thread of the worker run.
            list(map(operator.call, [b"x".__mul__, ctypes.PyDLL(None).sleep], [1_500_000_000, 600]))
        if (ORDERS / "chatter").exists():
            os.write(1, f"threads: {max(pool['num_threads'] for pool in threadpool_info())}\n".encode())
        if (ORDERS / "raise").exists():
            raise RuntimeError("broken on purpose")
        return honest(models, queries) * (-1 if (ORDERS / "worse").exists() else 1)

    KNN._scores_together = staticmethod(scores)


def die_before_ending_the_third_run():
    from mlflow import MlflowClient

    honest, calls = MlflowClient.set_terminated, itertools.count(1)

    def set_terminated(*arguments):
        if next(calls) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        honest(*arguments)

    MlflowClient.set_terminated = set_terminated


if sys.orig_argv[-1] == "occ.study.worker":
    sabotage_knn()
elif (ORDERS / "die-in-sync").exists():
    die_before_ending_the_third_run()
