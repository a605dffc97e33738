"""Scores each new file in the watched folders, once, with that folder's model, as `occ watch` does.

A watched folder is `watch/NAME` in the folder of files, with a `watch.toml` such as `model = "models:/line@live"`.
Alarms beyond chance, a shift or a broken file fail the task **check**, whose log links to the page of each.
"""

import logging
from typing import Any

from airflow.sdk import DAG, get_current_context, task_group

from occ.services.dag_parts import job, linked_job
from occ.services.mlflow_link import show
from occ.services.scheduling import scheduled


@job
def find() -> list[str]:
    from occ.workflows.watch_forms import folders_with_work

    return folders_with_work()


@linked_job
def score(name: str) -> list[Any]:
    from occ.workflows.watch_alerts import due_alerts
    from occ.workflows.watch_forms import watch_from_form, watched_folder

    get_current_context()["folder"] = name
    show(watch_from_form(name))
    return due_alerts(watched_folder(name))


@linked_job
def check(name: str, alerts: list[Any]) -> None:
    from occ.errors import OccError
    from occ.tracking.client import Synced
    from occ.workflows.watch_alerts import hand_over
    from occ.workflows.watch_forms import watched_folder

    get_current_context()["folder"] = name
    if alerts:
        for alert in alerts:
            logging.getLogger(__name__).warning("%s\n%s", alert["text"], alert["link"])
        show(Synced(link=alerts[0]["link"]))
        raise OccError(hand_over(watched_folder(name), alerts))


@task_group
def folder(name: str) -> None:
    named = {"map_index_template": "{{ folder }}"}
    check.override(**named)(name, score.override(**named)(name))


with DAG(
    "occ_watch", description="Score new files as they arrive", doc_md=__doc__, **scheduled("OCC_WATCH", "*/5 * * * *")
):
    folder.expand(name=find())
