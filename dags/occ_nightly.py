"""Each night: computes what is new, missing or failed, recomputes a rotating sample, and compares with the baseline.

A regression fails the task **check**, whose log names the detector and dataset. `occ nightly baseline` accepts it.
"""

import logging
from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import compute_shards, job, linked_job
from occ.services.mlflow_link import show
from occ.services.scheduling import scheduled


@job
def plan() -> list[Any]:
    from occ.workflows import nightly, studies

    return studies.plan_shards(nightly.nightly_spec())


@linked_job
def check(shards: list[Any], dag_run: Any) -> None:
    from occ.workflows.nightly import check_night

    night = check_night(shards[0]["study"], dag_run.run_after.date())
    logging.getLogger(__name__).info("%s", night.summary)
    show(night.synced)
    night.raise_on_regression()


with DAG("occ_nightly", description="Check for regressions", doc_md=__doc__, **scheduled("OCC_NIGHTLY", "0 2 * * *")):
    shards = plan()
    compute_shards(shards) >> check(shards)
