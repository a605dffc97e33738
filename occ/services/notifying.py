"""Airflow's notifiers, as an environment variable names them."""

import json
import os
import pkgutil
from typing import Any

from occ.errors import OccError


def notifiers_from(variable: str) -> list[Any]:
    """It holds a JSON object that maps each notifier's class to its arguments."""
    try:
        configured = json.loads(os.environ.get(variable) or "{}")
        return [pkgutil.resolve_name(name)(**arguments) for name, arguments in configured.items()]
    except (ValueError, ImportError, AttributeError, TypeError) as error:
        raise OccError(f"{variable} must be JSON that maps each notifier's class to its arguments ({error}).") from None
