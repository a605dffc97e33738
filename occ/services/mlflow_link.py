"""Tasks with a button that opens MLflow."""

import logging
from collections.abc import Sequence
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import BaseOperatorLink, get_current_context
from airflow.sdk.bases.decorator import DecoratedOperator

from occ.tracking.client import Synced, page_address

log = logging.getLogger(__name__)


class MlflowLink(BaseOperatorLink):
    name = "MLflow"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return operator.mlflow_page or page_address() or ""


class LinkedOperator(DecoratedOperator, PythonOperator):
    """Its button opens what the task passed to `show`."""

    custom_operator_name = "@task"
    operator_extra_links = (MlflowLink(),)
    template_fields: Sequence[str] = ("op_args", "op_kwargs")
    mlflow_page: str | None = None

    def __init__(self, *, python_callable: Any, op_args: Any, op_kwargs: Any, **options: Any) -> None:
        call = {"python_callable": python_callable, "op_args": op_args, "op_kwargs": op_kwargs}
        super().__init__(kwargs_to_upstream=call, **call, **options)


def show(synced: Synced) -> None:
    if synced.outage:
        log.warning("%s", synced.outage)
    if synced.link:
        log.info("In MLflow: %s", synced.link)
        get_current_context()["task"].mlflow_page = synced.link
