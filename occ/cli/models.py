"""`occ fit` and `occ score`."""

from pathlib import Path
from typing import Any

import click

from occ.cli.reading import reading_options, role_option
from occ.errors import OccError

_PATH = click.Path(path_type=Path)


def _rate(context: click.Context, option: click.Parameter, text: str) -> float:
    try:
        return float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a rate. Write 0.01 or 1%.") from None


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH)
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
@click.option("--time-budget", default=60.0, show_default=True, help="Seconds for fitting, after reading.")
@click.option("--keep-suspects", is_flag=True, help="Learn from every row, even one that stands far apart.")
@click.option("--seed", default=0, show_default=True, help="The same seed and file give the same model.")
@click.option("--register", metavar="NAME", help="Register the model in MLflow under this name.")
@click.option("--mlflow/--no-mlflow", "track", default=True, help="Log the search to MLflow (the default).")
@reading_options
def fit(files: tuple[Path, ...], output: Path | None, encoding: str, decimal: str, sheet: str, **choices: Any) -> None:
    """Learn from normal rows or texts: files of one kind, a folder, or - for standard input."""
    from occ.data.tables import ReadOptions
    from occ.model.description import describe
    from occ.workflows.models import fit_file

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
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH)
@click.option("-o", "--output", type=_PATH, help="Write the CSV here instead of printing it.")
@click.option("--report", type=_PATH, help="Also write an HTML report on the batch.")
@reading_options
def score(model: Path, files: tuple[Path, ...], output: Path | None, report: Path | None, **reading: Any) -> None:
    """Flag the unusual rows or texts of FILE.

    Prints the input's columns, then outlier_score (higher is more unusual), p_value, is_outlier and reason.
    """
    from occ.data.tables import ReadOptions
    from occ.workflows.models import score_file

    for line in score_file(model, files, output, options=ReadOptions(**reading), report=report).summary:
        click.echo(line, err=True)
