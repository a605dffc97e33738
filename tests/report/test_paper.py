"""The manual's way from one Python file to a compiled table, and every LaTeX export through a real compiler."""

import re
import subprocess

import pandas as pd

from tests.platform.lab import ROOT, Lab, program
from tests.report.fabricated import Report, lacking, planned, scored


def compiled(folder, name):
    """The text of the PDF."""
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", f"{name}.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return subprocess.check_output([program("pdftotext"), "-layout", folder / f"{name}.pdf", "-"], text=True)


def test_from_an_empty_folder_to_a_compiled_table_and_rank_diagram(tmp_path):
    lab, page = Lab(tmp_path), (ROOT / "docs/benchmarking.md").read_text()
    (tmp_path / "work").mkdir()
    for language, name, most in (("python", "subspace.py", 20), ("toml", "mine.toml", 5)):
        example = re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]
        assert len(example.splitlines()) <= most
        (tmp_path / "work" / name).write_text(example)
    lab.environment = {name: value for name, value in lab.environment.items() if name != "PYTHONPATH"}
    few = ("--datasets", "generated-ring,generated-noisy,generated-skewed,generated-spiral,sklearn-breast-cancer")
    done = lab.occ("run", "work/mine.toml", *few, "--repeats", "2", "--jobs", "1")
    assert "132 units computed, 0 reused, 0 failed" in done.stderr
    assert "pyod:ECOD†" in done.stdout and "pyod:HBOS†" not in done.stdout and "† Scores the test" in done.stdout

    folder, results = lab.home / "studies/mine/report_files", lab.results("mine")
    assert f"LaTeX: {folder}/paper.tex" in done.stdout
    assert set(results.loc[results["scores_batch"], "detector"]) == {"pyod:ECOD", "pyod:COPOD"}
    text = compiled(folder, "paper")
    for measure in ("roc_auc", "average_precision", "recall_at_1pct"):
        means = results.groupby(["detector", "dataset"])[measure].mean().groupby("detector").mean()
        exported = pd.read_csv(folder / f"type1-{measure}-fixed-datasets.csv", index_col=0).loc["mean of 5"].dropna()
        assert abs(exported["subspace_knn"] - means["subspace_knn"]) < 1e-6
        assert re.search("mean of 5 +" + " +".join(f"{mean:.3f}" for mean in exported), text)
    assert text.count("CD ") >= 3 and "subspace_knn" in text and "†" in text  # only a diagram's underscores are text
    [marked] = [run for run in lab.runs("mine") if run.info.run_name == "pyod:ECOD† fixed, generated-ring type1"]
    assert marked.data.tags["scores_batch"] == "true"


def test_every_exported_table_compiles_whatever_a_failure_says():
    study = planned(["knn", "gmm", "lof"], ["iris", "wine", *"abcd"], criteria=["sds", "cv"], repeats=2)
    results = scored(study, lambda row: 0.5 + row.Index % 7 / 20)
    reason = '[1] \\input{x} $^_#%&~ <"é"> 文書 ð\n\n€ 🙂'
    folder = Report(study, lacking(results, results.index == 0, "failed", reason)).files
    tables = "".join(rf"\input{{{path.name}}}\clearpage" for path in folder.glob("*.tex") if path.stem != "paper")
    start = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=60cm\begin{document}"
    (folder / "all.tex").write_text(rf"{start}{tables}\end{{document}}")
    text = compiled(folder, "all")
    assert text.count("Table ") > 50 and "(U+6587)" in text and "input{x}" in text
