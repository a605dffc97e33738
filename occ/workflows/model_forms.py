"""Fit and score as the Airflow forms ask for them, with every path kept inside the folder of files."""

import logging
from collections.abc import Mapping
from typing import Any

from occ.errors import OccError
from occ.model.description import describe
from occ.tracking.client import Synced
from occ.workflows.fitting import fit_file
from occ.workflows.forms import comma_list, input_path, output_path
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
        input_path(fields["file"]),
        output_path(fields["model"], ".occ", fields["replace"]),
        false_alarm_rate=fields["false_alarm_rate"],
        time_budget=fields["time_budget"],
        roles=_roles(fields["roles"]),
        bad=input_path(fields["bad"]) if fields["bad"] else None,
        embeddings=None if fields["embeddings"] else "none",
        keep_suspects=fields["keep_suspects"],
        **optional,
    )
    log.info("%s\nSaved the model as %s", describe(result.model), result.path)
    if result.synced.outage and fields["register"]:
        raise OccError(result.synced.outage)
    return result.synced


def score_from_form(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Counts for later tasks to act on."""
    model, source = input_path(fields["model"]), input_path(fields["file"])
    output = output_path(fields["output"], ".csv", fields["replace"])
    report = output_path(fields["report"], ".html", fields["replace"]) if fields["report"] else None
    result = score_file(model, source, output, report=report, false_alarm_rate=fields["false_alarm_rate"])
    log.info("%s\nSaved the scores as %s", "\n".join(result.summary), output)
    return {"rows": int(result.rows), "flagged": int(result.flagged), "beyond_chance": bool(result.beyond_chance)}
