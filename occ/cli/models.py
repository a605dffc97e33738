"""`occ fit`, `occ score` and `occ evaluate`."""

from pathlib import Path
from typing import Any

import click

from occ.cli.reading import reading_options, role_option
from occ.errors import OccError

_PATH = click.Path(path_type=Path)
_files = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH)


def _rate(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a rate. Write 0.01 or 1%.") from None


_other_rate = click.option("--false-alarm-rate", callback=_rate, metavar="RATE", help="In place of the model's own.")


@click.command()
@_files
@click.option("-o", "--output", type=_PATH, help="The model file.  [default: FILE's name, ending in .occ]")
@click.option(
    "--false-alarm-rate",
    default="1%",
    show_default=True,
    callback=_rate,
    metavar="RATE",
    help="The share of normal rows that may be flagged, as 0.01 or 1%.",
)
@role_option
@click.option(
    "--detector", metavar="ID[,ID...]", help="Tune these, and fuse those rated above average.  [default: auto]"
)
@click.option(
    "--criterion", help="How they are tuned: sds, perturbation, uniform, fixed, or with bad rows cv.  [default: sds]"
)
@click.option("--from-study", metavar="NAME", help="Use that study's leading label-free method.")
@click.option("--bad", type=_PATH, metavar="FILE", help="Known bad rows, to learn from as such.")
@click.option("--label", metavar="COLUMN", help="The column of FILE that marks known bad rows.")
@click.option(
    "--embeddings", metavar="MODEL", help="For texts: an encoder's name on the Hugging Face hub, its folder, or none."
)
@click.option("--time-budget", default=60.0, show_default=True, help="Seconds for fitting, after reading.")
@click.option(
    "--keep-suspects/--no-keep-suspects", default=True, help="Learn even from rows that stand far apart (the default)."
)
@click.option("--seed", default=0, show_default=True, help="The same seed and file give the same model.")
@click.option("--register", metavar="NAME", help="Register the model in MLflow under this name.")
@click.option("--mlflow/--no-mlflow", "track", default=True, help="Log the search to MLflow (the default).")
@reading_options
def fit(files: tuple[Path, ...], output: Path | None, encoding: str, decimal: str, sheet: str, **choices: Any) -> None:
    """Learn from normal rows or texts: files of one kind, a folder, or - for standard input."""
    from occ.data.tables import ReadOptions
    from occ.model.description import describe
    from occ.workflows.fitting import fit_file

    output = output or Path(
        f"{'model' if str(files[0]) == '-' else Path(files[0].resolve().name.removesuffix('.gz')).stem}.occ"
    )
    result = fit_file(files, output, options=ReadOptions(encoding, decimal, sheet), **choices)
    click.echo(describe(result.model))
    click.echo(f"Saved the model as {result.path}", err=True)
    if result.synced.outage and choices["register"]:
        raise OccError(result.synced.outage)
    if result.synced.outage:
        click.echo(result.synced.outage, err=True)
    elif result.run_id:
        registered = f", and registered the model as {result.model_uri}" if result.model_uri else ""
        click.echo(f"Logged MLflow run {result.run_id}{registered}", err=True)


@click.command()
@click.argument("model", type=_PATH)
@_files
@click.option("-o", "--output", type=_PATH, help="Write the CSV here instead of printing it.")
@click.option("--report", type=_PATH, help="Also write an HTML report on the batch.")
@_other_rate
@click.option(
    "--false-discovery-rate",
    callback=_rate,
    metavar="RATE",
    help="Or the share of this batch's alarms that may be false.",
)
@reading_options
def score(
    model: Path, files: tuple[Path, ...], output: Path | None, encoding: str, decimal: str, sheet: str, **choices: Any
) -> None:
    """Flag the unusual rows or texts of FILE.

    Prints the input's columns, then outlier_score (higher is more unusual), p_value, is_outlier and reason.
    """
    from occ.data.tables import ReadOptions
    from occ.workflows.scoring import score_file

    for line in score_file(model, files, output, options=ReadOptions(encoding, decimal, sheet), **choices).summary:
        click.echo(line, err=True)


@click.command()
@click.argument("model", type=_PATH)
@_files
@click.option("--label", metavar="COLUMN", required=True, help="The column that marks the bad rows.")
@click.option("--report", type=_PATH, help="Also write an HTML page with the curves.")
@_other_rate
@reading_options
def evaluate(model: Path, files: tuple[Path, ...], encoding: str, decimal: str, sheet: str, **choices: Any) -> None:
    """Measure a model against labelled rows."""
    from occ.data.tables import ReadOptions
    from occ.model.description import aligned
    from occ.model.evaluation import measure_lines, rate_table
    from occ.workflows.scoring import evaluate_file

    measures = evaluate_file(model, files, options=ReadOptions(encoding, decimal, sheet), **choices)
    click.echo("\n".join([*measure_lines(measures), "", *aligned(rate_table(measures))]))
