"""Fit and score as the Airflow forms ask for them, with every path kept inside the folder of files."""

import logging
from collections.abc import Mapping
from typing import Any

from occ.errors import OccError
from occ.tracking.client import Synced
from occ.workflows.fitting import fit_file
from occ.workflows.forms import comma_list, input_path, output_path
from occ.workflows.named_models import is_registered
from occ.workflows.scoring import score_file

log = logging.getLogger(__name__)


def _roles(text: str | None) -> dict[str, str]:
    pairs = [pair.rpartition("=") for pair in comma_list(text) or []]
    if not all(name for name, _, _ in pairs):
        raise OccError(f"The roles {text!r} must look like zip=category, serial=id.")
    return {name.strip(): role.strip().lower() for name, _, role in pairs}


def fit_from_form(fields: Mapping[str, Any]) -> Synced:
    optional: dict[str, Any] = {
        name: fields[name] or None for name in ("detector", "criterion", "from_study", "label", "register")
    }
    result = fit_file(
        [input_path(name) for name in [fields["file"], *(comma_list(fields["more"]) or [])]],
        output_path(fields["model"], ".occ", fields["replace"]),
        false_alarm_rate=fields["false_alarm_rate"],
        time_budget=fields["time_budget"],
        roles=_roles(fields["roles"]),
        corrected=input_path(fields["corrected"]) if fields["corrected"] else None,
        bad=input_path(fields["bad"]) if fields["bad"] else None,
        embeddings=None if fields["embeddings"] else "none",
        keep_suspects=fields["keep_suspects"],
        **optional,
    )
    log.info("%s\nSaved the model as %s", result.text, result.path)
    if result.model_uri:
        log.info("Registered it as %s", result.model_uri)
    if result.synced.outage and fields["register"] and not result.model_uri:
        raise OccError(result.synced.outage)
    return result.synced


def score_from_form(fields: Mapping[str, Any]) -> tuple[dict[str, Any], Synced]:
    """Counts for later tasks to act on, and the run in MLflow."""
    model = fields["model"].strip() if is_registered(fields["model"].strip()) else input_path(fields["model"])
    source = input_path(fields["file"])
    output = output_path(fields["output"], ".csv", fields["replace"])
    report = output_path(fields["report"], ".html", fields["replace"]) if fields["report"] else None
    result = score_file(model, source, output, report=report, false_alarm_rate=fields["false_alarm_rate"], track=True)
    log.info("%s\nSaved the scores as %s", "\n".join(result.lines), output)
    return {
        name: getattr(result.summary, name) for name in ("rows", "flagged", "beyond_chance", "alert")
    }, result.synced
