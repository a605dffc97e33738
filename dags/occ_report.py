"""Builds a study's ensembles and report, and puts them in MLflow. It starts by itself after **occ_benchmark**.

To read the report, open the task **report**, then Details, then **MLflow**.
"""

from itertools import dropwhile, takewhile
from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import ON_REQUEST, RESULTS, field, linked_job
from occ.services.mlflow_link import show


@linked_job
def report(params: dict[str, Any], dag_run: Any, inlet_events: Any) -> None:
    from occ.workflows.studies import report_studies

    def reports(event: Any) -> set[str]:
        return {run.run_id for run in event.created_dagruns if run.dag_id == dag_run.dag_id}

    # Before this run's own events may lie some that started no run, since the DAG was paused.
    newest = inlet_events[RESULTS].ascending(False).limit(1000)
    from_own = dropwhile(lambda event: dag_run.run_id not in reports(event), newest)
    events = takewhile(lambda event: reports(event) <= {dag_run.run_id}, from_own)
    announced = [study for event in events if (study := (event.extra or {}).get("study"))]
    report_studies(announced if dag_run.run_type == "asset_triggered" else [params["study"]], show)


FORM = {"study": field("Study", "The name of a study that has been run, whole or in part.", default="demo")}

with DAG("occ_report", description="Report on a study", doc_md=__doc__, params=FORM, schedule=[RESULTS], **ON_REQUEST):
    report.override(inlets=[RESULTS])()
