"""CPU time and memory of `occ results` and the report, on a study of a million result rows. See docs/speed.md.

python -m benchmarks.results
python -m benchmarks.results --repeats 10    a tenth of the rows
"""

import argparse
import os
import subprocess
import sys
import tempfile

from occ.study.plan import plan_units
from occ.study.run import run_units
from occ.study.spec import load_spec
from occ.study.store import save_study, unit_path

DETECTORS = ["knn", "lof", "parzen", "abod"]
REPORT = "from occ.report.study import *; from occ.study.store import *; write_report(open_study('large'))"


def store_large_study(repeats: int) -> int:
    """Each unit of the plan is a link to a real one, of the same detector on a small dataset. Returns their number."""
    spec = load_spec("marques2023", name="seed", datasets=["sklearn-wine"], detectors=DETECTORS, repeats=1)
    run_units(seed := save_study(spec, plan_units(spec)), jobs=1)
    real = seed.units.groupby("detector")["key"].agg(list)
    spec = load_spec("marques2023", name="large", detectors=DETECTORS, repeats=repeats)
    units = save_study(spec, plan_units(spec)).units
    for unit in units.itertuples():
        unit_path(unit.key).hardlink_to(unit_path(real[unit.detector][unit.split % len(real[unit.detector])]))
    return len(units)


def timed(title: str, *words: str) -> None:
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        lines = sum(1 for _ in process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    peak, rows = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), f", {lines - 1:,} rows" * bool(lines)
    print(f"{title}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {peak / 1e9:.2f} GB{rows}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=103)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OCC_HOME"] = scratch
        os.environ.pop("OCC_STORE", None)
        print(f"{store_large_study(repeats):,} units")
        timed("occ results, reading every unit", "-m", "occ", "results", "large")
        timed("occ results, again", "-m", "occ", "results", "large")
        timed("the report", "-c", REPORT)
        timed("the report, unchanged", "-c", REPORT)


if __name__ == "__main__":
    main()
