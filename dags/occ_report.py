"""Builds a study's ensembles and report, and puts them in MLflow. It starts by itself after **occ_benchmark**.

To read the report, open the task **report**, then Details, then **MLflow**.
"""

from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import RESULTS, field, job, linked, show


@job
def report(params: dict[str, Any], triggering_asset_events: Any) -> None:
    from occ.workflows.studies import report_study

    announced = [event.extra["study"] for events in triggering_asset_events.values() for event in events]
    for study in dict.fromkeys(announced or [params["study"]]):
        show(report_study(study))


FORM = {"study": field("Study", "The name of a study that has been run, whole or in part.", default="demo")}

with DAG("occ_report", description="Report on a study", doc_md=__doc__, params=FORM, schedule=[RESULTS]):
    linked(report())
