"""The schedule and the notifiers of a DAG that runs by the clock, as environment variables give them."""

import json
import os
import pkgutil
from typing import Any

from airflow.sdk import CronTriggerTimetable
from airflow.sdk.exceptions import AirflowTimetableInvalid

from occ.errors import OccError


def _notifiers(variable: str) -> list[Any]:
    """It holds a JSON object that maps each notifier's class to its arguments."""
    try:
        configured = json.loads(os.environ.get(variable) or "{}")
        return [pkgutil.resolve_name(name)(**arguments) for name, arguments in configured.items()]
    except (ValueError, ImportError, AttributeError, TypeError) as error:
        raise OccError(f"{variable} must be JSON that maps each notifier's class to its arguments ({error}).") from None


def scheduled(prefix: str, cron: str) -> dict[str, Any]:
    """A DAG's arguments, from the variables that start with `prefix`."""
    line = os.environ.get(f"{prefix}_SCHEDULE") or cron
    try:
        (timetable := CronTriggerTimetable(line, timezone="UTC")).validate()
    except AirflowTimetableInvalid:
        raise OccError(f"{prefix}_SCHEDULE must be a cron line such as {cron!r}, not {line!r}.") from None
    alerts = {"on_failure_callback": _notifiers(f"{prefix}_NOTIFIERS")}
    return {"schedule": timetable, "catchup": False, "max_active_runs": 1, "default_args": alerts}
