"""Scores that the code of Marques et al. 2023 gave on four small generated cases."""

import json
from functools import cache
from pathlib import Path

import numpy as np

CASES = ["blobs", "scales", "wide", "ties"]


@cache
def load(case):
    oracle = json.loads((Path(__file__).parent / "oracles" / f"{case}.json").read_text())
    oracle["train"], oracle["query"] = np.array(oracle["train"], float), np.array(oracle["query"], float)
    oracle["query_is_outlier"] = np.array(oracle["query_is_outlier"], bool)
    return oracle


def results(case, method):
    for result in load(case)["results"]:
        if result["method"] == method:
            yield result | {side: np.array(result[side], float) for side in ("train", "query")}
