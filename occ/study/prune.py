"""Finds what no study's name stands for: earlier plans, and the units that only they or no plan need."""

import time

from occ.files import Place, store
from occ.study.store import Study, open_study, study_names


def unused_files(days: float) -> dict[str, list[Place]]:
    """Files by what they hold. Whatever was written or worked on in the last `days` is kept."""
    limit = time.time() - days * 86_400

    def is_old(path: Place) -> bool:
        try:
            return path.stat().st_mtime < limit
        except FileNotFoundError:  # a running study has just renamed it
            return False

    def is_in_use(plan: Study) -> bool:
        return plan.worked_path.exists() and not is_old(plan.worked_path)

    current = list(map(open_study, study_names()))
    earlier = [plan for study in current for plan in study.earlier_plans()]
    replaced = [plan for plan in earlier if is_old(plan.plan_path) and not is_in_use(plan)]
    used = {key for plan in current + earlier if plan not in replaced for key in plan.units["key"]}
    units = {path.stem: path for path in store("units").glob("*.parquet") if path.stem not in used and is_old(path)}
    found = {}
    for plan in replaced:
        own = [units.pop(key) for key in plan.units["key"] if key in units]
        what = f"{plan.reference}, an earlier plan of {plan.name} ({plan.outline}), and {len(own):,} of its units"
        found[what] = [*plan.folder.glob(f"{plan.plan_id}.*"), *own]
    failures = [path for path in store("studies").glob("*/failures/[!.]*") if path.name not in used]
    scraps = [path for part in ("units", "studies", "datasets") for path in store(part).rglob(".*.partial")]
    found[f"{len(units):,} units of studies that were deleted"] = list(units.values())
    found["Notes of failures and scraps of writes"] = [p for p in failures + scraps if p.is_file() and is_old(p)]
    return {what: paths for what, paths in found.items() if paths}
