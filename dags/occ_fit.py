"""Learns what is normal from a file of good rows, as `occ fit` does. The task's log says what it found."""

from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import ON_REQUEST, field, file_field, linked_job
from occ.services.mlflow_link import show


@linked_job
def fit(params: dict[str, Any]) -> None:
    from occ.workflows.model_forms import fit_from_form

    show(fit_from_form(params))


FORM = {
    "file": file_field("Good rows", "A table (CSV, xlsx, Parquet, JSON Lines) or a folder of texts", "good.csv"),
    "model": file_field("Model", "The `.occ` file to write", "model.occ"),
    "false_alarm_rate": field(
        "False-alarm rate", "The share of good rows that may be flagged: 0.01 is 1%.", "number", 0.01
    ),
    "detector": field("Detectors", "With commas, such as `gmm, svdd, lof`: they are tuned and fused. Empty: `auto`."),
    "criterion": field("Criterion", "How they are tuned: `sds`, `perturbation`, `uniform` or `fixed`. Empty: `sds`."),
    "from_study": field("From study", "In place of those two, a study whose leading label-free method to use."),
    "more": field("More good rows", "To fit again with newer rows too: files or folders, with commas."),
    "corrected": field(
        "Corrected rows", "Such as a checked `flagged.csv`. Each replaces the row with its id and time."
    ),
    "bad": field("Known bad rows", "A file of them in the same folder, if you have any."),
    "label": field("Label column", "Or the column that marks the bad rows in those files."),
    "embeddings": field("Embeddings", "For texts. Off: words and form alone, with no encoder.", "boolean", True),
    "keep_suspects": field("Keep suspects", "Learn even from rows that stand far apart.", "boolean", True),
    "time_budget": field("Time budget", "Roughly how many seconds to spend.", "number", 60),
    "roles": field("Column roles", "Only to correct a guess, such as `zip=category, serial=id`."),
    "register": field("Register as", "A name in MLflow's registry. A new version is compared with the one in use."),
    "replace": field("Replace", "Overwrite the model file if it exists.", "boolean", False),
}

with DAG("occ_fit", description="Fit a model to good rows", doc_md=__doc__, params=FORM, **ON_REQUEST):
    fit()
