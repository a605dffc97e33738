"""Runs or resumes a study. Press **Trigger** and choose one: `demo` needs no download and takes a few minutes.

When it ends, **occ_report** starts by itself. The **MLflow** button on the Details tab of **compute** opens the
runs, and each run's artifact `trials.html` shows its trials.
"""

from typing import Any

from airflow.sdk import DAG

from occ.services.dag_parts import ON_REQUEST, RESULTS, compute_shards, field, job
from occ.study.scenarios import SCENARIOS
from occ.workflows.forms import study_offer


@job
def plan(params: dict[str, Any]) -> list[Any]:
    """Fetches missing datasets, and cuts the work that is left into shards."""
    from occ.workflows import forms, studies

    return studies.plan_shards(forms.spec_from_form(params), params["shards"], params["force"])


@job
def start_report(shards: list[Any], outlet_events: Any) -> None:
    """Fails if no unit gave a result."""
    from occ.workflows.studies import check_outcome

    check_outcome(shards[0]["study"])
    outlet_events[RESULTS].extra = {"study": shards[0]["study"]}


OPTIONAL = {"section": "Change the study (optional)"}
FORM = {
    "study": field(
        "Study",
        "`demo` takes minutes and needs no download. `adbench` is the field's standard benchmark. `marques2023` and"
        " `park2022` are whole papers: narrow them below. **Trigger** is at the foot of this form.",
        default="demo",
        **study_offer(),
    ),
    "name": field("Name", "Of the results and the MLflow experiment. Empty: the study's own.", **OPTIONAL),
    "datasets": field("Datasets", "With commas, such as `vehicle, vowels`. `occ datasets` lists them.", **OPTIONAL),
    "detectors": field("Detectors", "With commas, such as `knn, lof, gmm, svdd, iforest`.", **OPTIONAL),
    "criteria": field("Criteria", "How settings are chosen: `sds, perturbation, uniform, cv, fixed`.", **OPTIONAL),
    "scenarios": field("Scenarios", f"With commas, of `{', '.join(SCENARIOS)}`.", **OPTIONAL),
    "repeats": field("Repeats", "Random splits of each task.", "integer", minimum=1, **OPTIONAL),
    "shards": field(
        "Shards",
        "Tasks to spread the work over. Empty: one for each minute of work.",
        "integer",
        minimum=1,
        maximum=1000,
        **OPTIONAL,
    ),
    "skip_unavailable": field(
        "Skip unavailable", "Go on without datasets that cannot be fetched.", "boolean", False, **OPTIONAL
    ),
    "force": field("Compute again", "Even the units that are stored already.", "boolean", False, **OPTIONAL),
}

with DAG("occ_benchmark", description="Run a study: start here", doc_md=__doc__, params=FORM, **ON_REQUEST):
    shards = plan()
    compute_shards(shards) >> start_report.override(outlets=[RESULTS])(shards)
