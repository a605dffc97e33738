"""Watching as the DAG occ_watch asks for it, with every path kept inside the folder of files."""

import logging

from occ.files import Place
from occ.tracking.client import Synced
from occ.workflows.arrivals import has_work
from occ.workflows.forms import form_folder, input_path
from occ.workflows.watched_folder import Folder

WATCHED = "watch"


def watched_folder(name: str) -> Folder:
    return Folder(form_folder("files")).inside(f"{WATCHED}/{name}")


def folders_with_work() -> list[str]:
    return [name for name in Folder(form_folder("files")).folders(WATCHED) if has_work(watched_folder(name))]


def watch_from_form(name: str) -> Synced:
    from occ.workflows.watching import watch_once

    def confined(path: Place) -> Place:
        return input_path(str(path))

    return watch_once(watched_folder(name), logging.getLogger(__name__).info, model_path=confined)
