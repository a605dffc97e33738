"""Finds what no study uses: replaced plans, their units, and the scraps of writes that were killed."""

import time
from pathlib import Path

from occ.files import home
from occ.study.store import open_study, study_names


def unused_files(days: float) -> list[Path]:
    """Whatever was written or worked on in the last `days` is kept, so a running study is safe."""
    limit = time.time() - days * 86_400

    def is_old(path: Path) -> bool:
        try:
            return path.stat().st_mtime < limit
        except FileNotFoundError:  # a running study has just renamed it
            return False

    used: set[str] = set()
    unused: list[Path] = []
    for name in study_names():
        current = open_study(name)
        used |= set(current.units["key"])
        for plan in current.folder.glob("[0-9a-f]" * len(current.plan_id) + ".parquet"):
            if plan == current.plan_path:
                continue
            if is_old(plan):
                unused += current.folder.glob(f"{plan.stem}.*")
            else:
                used |= set(open_study(f"{name}@{plan.stem}").units["key"])
    keyed = [*home("units").glob("*.parquet"), *home("studies").glob("*/failures/[!.]*")]
    scraps = [path for part in ("units", "studies", "datasets") for path in home(part).rglob(".*.partial")]
    return unused + list(filter(is_old, [path for path in keyed if path.stem not in used] + scraps))
