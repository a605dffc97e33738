"""Runs or resumes a study. Press **Trigger** and choose one: `demo` needs no download and takes a few minutes.

When it ends, **occ_report** starts by itself. The **MLflow** button on a task's Details tab opens its results.
"""

from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import RESULTS, compute_shards, field, job
from occ.workflows.forms import study_choices


@job
def plan(params: dict[str, Any]) -> list[Any]:
    """Fetches missing datasets, and cuts the work that is left into shards."""
    from occ.workflows import forms, studies

    return studies.plan_shards(forms.spec_from_form(params), params["shards"], params["force"])


@job
def start_report(shards: list[Any], outlet_events: Any) -> None:
    outlet_events[RESULTS].extra = {"study": shards[0]["study"]}


OPTIONAL = {"section": "Change the study (optional)"}
FORM = {
    "study": field(
        "Study",
        "`demo` takes minutes and needs no download. `marques2023` and `park2022` are whole papers: narrow them below."
        " **Trigger** is at the foot of this form.",
        default="demo",
        enum=study_choices(),
    ),
    "name": field("Name", "Of the results and the MLflow experiment. Empty: the study's own.", **OPTIONAL),
    "datasets": field("Datasets", "With commas, such as `vehicle, vowels`. `occ datasets` lists them.", **OPTIONAL),
    "detectors": field("Detectors", "With commas, such as `knn, lof, gmm, svdd, iforest`.", **OPTIONAL),
    "criteria": field("Criteria", "How settings are chosen: `sds, perturbation, uniform, cv, fixed`.", **OPTIONAL),
    "scenarios": field("Scenarios", "`type1, type2, type3`, or `text_multi, text_single, text_semi`.", **OPTIONAL),
    "repeats": field("Repeats", "Random splits of each task.", "integer", minimum=1, **OPTIONAL),
    "shards": field(
        "Shards",
        "Tasks to spread the work over. Empty: one for each minute of work.",
        "integer",
        minimum=1,
        maximum=1000,
        **OPTIONAL,
    ),
    "force": field("Compute again", "Even the units that are stored already.", "boolean", False, **OPTIONAL),
}

with DAG("occ_benchmark", description="Run a study: start here", doc_md=__doc__, params=FORM):
    shards = plan()
    compute_shards(shards) >> start_report.override(outlets=[RESULTS])(shards)
