"""What the DAG files share. Airflow imports this at every parse, so anything slow is imported inside a task."""

import functools
import json
import logging
import os
import pkgutil
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, BaseOperatorLink, Param, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException
from airflow.sdk.execution_time.xcom import XCom

from occ.errors import OccError, Unavailable, unknown_name
from occ.study.mistakes import Mistakes
from occ.tracking.client import page_address
from occ.workflows.forms import form_folder

if TYPE_CHECKING:
    from occ.tracking.client import Synced
    from occ.workflows.studies import Shard

RESULTS = Asset("occ_results")
LINK_KEY = "mlflow"

log = logging.getLogger(__name__)


class MlflowLink(BaseOperatorLink):
    name = "MLflow"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return XCom.get_value(ti_key=ti_key, key=LINK_KEY) or page_address() or ""


LINKS = (MlflowLink(),)


def linked(step: Any) -> Any:
    """Gives a task the button that opens what it passed to `show`."""
    step.operator.operator_extra_links = LINKS
    return step


def show(synced: "Synced") -> None:
    if synced.outage:
        log.warning("%s", synced.outage)
    if synced.link:
        log.info("In MLflow: %s", synced.link)
        get_current_context()["ti"].xcom_push(LINK_KEY, synced.link)


def job(function: Callable[..., Any]) -> Any:
    """A task that is tried again if it is killed, breaks or finds a server down, and fails at once on bad input."""

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        context = get_current_context()
        try:
            known = context["dag"].params
            unknown = [name for name in context["dag_run"].conf or {} if name not in known]  # Airflow would ignore them
            Mistakes(str(unknown_name("field", name, known)) for name in unknown).raise_if_any("The form")
            return function(*args, **kwargs)
        except Unavailable:
            raise
        except OccError as error:
            # Airflow opens a log at its foot, where it prints the cause. Cut to one frame, its words stay in view.
            error.__traceback__.tb_next = error.__cause__ = None  # type: ignore[union-attr]
            raise AirflowFailException(str(error)) from error

    # Short tasks go ahead of the shards of a long study.
    return task(retries=3, retry_delay=timedelta(seconds=10), priority_weight=2, weight_rule="absolute")(guarded)


@job
def compute(shard: "Shard") -> None:
    """Computes the units of one shard that are not stored yet, and logs finished results to MLflow."""
    from occ.workflows.studies import run_shard

    # Airflow builds each shard's operator anew, without the links that `linked` gave to the mapped one.
    get_current_context()["task"].operator_extra_links = LINKS
    show(run_shard(shard))


def compute_shards(shards: Any) -> Any:
    return linked(compute.override(priority_weight=1).expand(shard=shards))


def field(title: str, description: str, kind: str = "string", default: Any = None, **schema: Any) -> Param:
    """A field of a form. Without a default it may be left empty."""
    kinds = ["null", kind] if default is None else kind
    return Param(default, type=kinds, title=title, description_md=description, **schema)


def file_field(title: str, description: str, default: str) -> Param:
    return field(title, f"{description}, in `{form_folder('files')}`.", default=default)


def notifiers() -> list[Any]:
    """From OCC_NIGHTLY_NOTIFIERS: a JSON object that maps each notifier's class to its arguments."""
    configured = json.loads(os.environ.get("OCC_NIGHTLY_NOTIFIERS") or "{}")
    return [pkgutil.resolve_name(name)(**arguments) for name, arguments in configured.items()]
