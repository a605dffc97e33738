"""Flags the unusual rows of a file, as `occ score` does. The task's log says how many, and what has shifted."""

from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import field, file_field, job


@job
def score(params: dict[str, Any]) -> dict[str, Any]:
    from occ.workflows.model_forms import score_from_form

    return score_from_form(params)


FORM = {
    "model": file_field("Model", "A file from **occ_fit** or `occ fit`", "model.occ"),
    "file": file_field("Rows to score", "A table or a folder of texts", "new.csv"),
    "output": file_field("Scores", "The `.csv` file to write", "scores.csv"),
    "report": field("Report", "An `.html` file to write in the same folder. Empty: none."),
    "false_alarm_rate": field("False-alarm rate", "In place of the model's own: 0.01 is 1%.", "number"),
    "replace": field("Replace", "Overwrite the scores and the report if they exist.", "boolean", False),
}

with DAG("occ_score", description="Score rows with a model", doc_md=__doc__, params=FORM):
    score()
