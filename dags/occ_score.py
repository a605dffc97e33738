"""Flags the unusual rows of a file, as `occ score` does. The task's log links to their page in MLflow."""

from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import ON_REQUEST, field, file_field, linked_job
from occ.services.mlflow_link import show


@linked_job
def score(params: dict[str, Any]) -> dict[str, Any]:
    from occ.workflows.model_forms import score_from_form

    counts, synced = score_from_form(params)
    show(synced)
    return counts


FORM = {
    "model": file_field("Model", "`models:/NAME@ALIAS` or `models:/NAME/1`, or a file from **occ_fit**", "model.occ"),
    "file": file_field("Rows to score", "A table or a folder of texts", "new.csv"),
    "output": file_field("Scores", "The `.csv` file to write", "scores.csv"),
    "report": field("Report", "An `.html` file for a copy of the page, in the same folder. Empty: none."),
    "false_alarm_rate": field("False-alarm rate", "In place of the model's own: 0.01 is 1%.", "number"),
    "replace": field("Replace", "Overwrite the scores and the report if they exist.", "boolean", False),
}

with DAG("occ_score", description="Score rows with a model", doc_md=__doc__, params=FORM, **ON_REQUEST):
    score()
