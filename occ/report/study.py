"""A study's report: one self-contained HTML file, with its tables and figures as files beside it."""

import base64
import gzip
import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from occ.files import home, write_text
from occ.metrics import MEASURES
from occ.report.distances import corpus_distances
from occ.seeds import digest
from occ.study.results import study_results
from occ.study.store import Study

REPORT_NAME = "report.html"
EXPORTS_NAME = "report_files"
PAPER_NAME = "paper.tex"
HERE = Path(__file__).parent


def paper_path(study: Study) -> Path:
    return home("studies", study.name) / EXPORTS_NAME / PAPER_NAME


def write_report(study: Study, results: pd.DataFrame | None = None, nights: pd.DataFrame | None = None) -> Path:
    """Writes the report in the study's folder of OCC_HOME, unless it is there already for these very results.

    Parameters
    ----------
    study : Study
        From `open_study`.
    results : DataFrame, optional
        `study_results(study)`, for a caller that has it.
    nights : DataFrame, optional
        Adds the trend over nights, as `occ.study.nights.trend` gives it.

    Returns
    -------
    Path
        Of the HTML file.
    """
    results = study_results(study) if results is None else results
    distances = corpus_distances(study)
    plan = study.reference, study.is_current, study.spec.alpha, study.notes
    stamp = digest(*plan, _code_digest(), _results_digest(results, nights), distances)
    folder = home("studies", study.name)
    path, exports = folder / REPORT_NAME, folder / EXPORTS_NAME
    with FileLock(folder / ".report.lock"):
        if exports.is_dir() and _has_stamp(path, stamp):
            return path

        # Imported late, so that a report that is up to date does not wait for SciPy.
        from occ.report.page import compose

        context, files = compose(study, results, nights, distances, PAPER_NAME)
        html = _render(context | {"stamp": stamp, "exports": EXPORTS_NAME}, files)
        # The page appears last, so that a build cut short is done again.
        path.unlink(missing_ok=True)
        shutil.rmtree(exports, ignore_errors=True)
        exports.mkdir()
        for name, content in files.items():
            (exports / name).write_bytes(content)
        write_text(path, html)
    return path


def _code_digest() -> str:
    paths = [path for path in sorted(HERE.rglob("*.*")) if "__pycache__" not in path.parts]
    paths += [HERE.parent / "stats.py", HERE.parent / "metrics.py", *sorted((HERE.parent / "study").glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _results_digest(results: pd.DataFrame, nights: pd.DataFrame | None) -> str:
    shown = results[["split", "detector", "criterion", *MEASURES, "regret", "seconds", "status", "reason", "is_stale"]]
    total = hashlib.sha256()
    for frame in [shown] if nights is None else [shown, nights]:
        total.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return total.hexdigest()


def _has_stamp(path: Path, stamp: str) -> bool:
    try:
        html = path.read_bytes()
    except OSError:
        return False
    return stamp.encode() in html[:1000] and html.rstrip().endswith(b"</html>")


def _render(context: Mapping[str, Any], files: Mapping[str, bytes]) -> str:
    texts = json.dumps({name: content.decode() for name, content in files.items() if not name.endswith(".pdf")})
    packed = base64.b64encode(gzip.compress(texts.encode(), compresslevel=4, mtime=0)).decode()
    environment = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("study.html.j2").render(context, packed_files=packed)
