"""Downloads datasets, checks their hashes and keeps them for studies. A benchmark also does so for what it lacks."""

from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import ON_REQUEST, field, linked_job
from occ.services.mlflow_link import show


@linked_job
def ingest(params: dict[str, Any]) -> None:
    from occ.workflows import forms, studies

    show(studies.ingest(forms.comma_list(params["datasets"]) or []))


FORM = {
    "datasets": field(
        "Datasets",
        "Names with commas, or the collections `bundled`, `generated`, `real`, `synthetic`, `adbench`,"
        " `text` and `raw-text`.",
        default="bundled",
        minLength=1,
    )
}

with DAG("occ_ingest", description="Fetch datasets", doc_md=__doc__, params=FORM, **ON_REQUEST):
    ingest()
