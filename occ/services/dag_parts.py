"""What the DAG files share. Airflow imports this at every parse, so anything slow is imported inside a task."""

import functools
import os
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, Param, get_current_context, task
from airflow.sdk.bases.decorator import task_decorator_factory
from airflow.sdk.exceptions import AirflowFailException

from occ.errors import OccError, Unavailable, unknown_name
from occ.services.mlflow_link import LinkedOperator, show
from occ.study.mistakes import Mistakes
from occ.workflows.forms import form_place

if TYPE_CHECKING:
    from occ.workflows.studies import Shard

RESULTS = Asset("occ_results")
# For DAGs that no clock starts. Paused, one would leave its runs waiting, or miss the benchmarks that end.
ON_REQUEST: dict[str, Any] = {"catchup": False, "is_paused_upon_creation": False}


def job(function: Callable[..., Any], decorator: Callable[..., Any] = task) -> Any:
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
    return decorator(retries=3, retry_delay=timedelta(seconds=10), priority_weight=2, weight_rule="absolute")(guarded)


def linked_job(function: Callable[..., Any]) -> Any:
    """A job with the button MLflow."""
    return job(function, functools.partial(task_decorator_factory, decorated_operator_class=LinkedOperator))


@linked_job
def compute(shard: "Shard") -> None:
    """Computes the units of one shard that are not stored yet, and logs finished results to MLflow."""
    from occ.workflows.studies import run_shard

    show(run_shard(shard))


def compute_shards(shards: Any) -> Any:
    pool = os.environ.get("OCC_POOL") or "default_pool"
    return compute.override(priority_weight=1, pool=pool).expand(shard=shards)


def field(title: str, description: str, kind: str = "string", default: Any = None, **schema: Any) -> Param:
    """A field of a form. Without a default it may be left empty."""
    kinds = ["null", kind] if default is None else kind
    return Param(default, type=kinds, title=title, description_md=description, **schema)


def file_field(title: str, description: str, default: str) -> Param:
    return field(title, f"{description}, in `{form_place('files')}`.", default=default)
