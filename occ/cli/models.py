"""`occ fit`, `occ score`, `occ watch` and `occ evaluate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from occ.cli.reading import reading_options, role_option
from occ.cli.startup import quick_imports
from occ.errors import OccError
from occ.files import Place, place

if TYPE_CHECKING:
    from occ.tracking.client import Synced

ALARM = 3  # 1 is an error, and 2 a misused option


class _Place(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(value, param, ctx) if isinstance(found := place(value), Path) else found


_PATH = _Place(path_type=Path)
_files = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH)


def _rate(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a rate. Write 0.01 or 1%.") from None


_other_rate = click.option("--false-alarm-rate", callback=_rate, metavar="RATE", help="In place of the model's own.")
_fail_on_alarm = click.option(
    "--fail-on-alarm", is_flag=True, help=f"Exit with {ALARM} if alarms are beyond chance, or a column has shifted."
)


def _tell(line: str) -> None:
    click.echo(line, err=True)


def _tell_sync(synced: "Synced", is_logged: bool) -> None:
    if synced.outage or synced.link or is_logged:
        _tell(synced.outage or (f"In MLflow: {synced.link}" if synced.link else "Logged the batch to MLflow."))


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
@click.option(
    "--corrected", type=_PATH, metavar="FILE", help="Checked rows. Each replaces the row with its id and time."
)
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
@click.option("--register", metavar="NAME", help="Register a version in MLflow, and compare it with the one in use.")
@click.option("--mlflow/--no-mlflow", "track", default=True, help="Log the search to MLflow (the default).")
@reading_options
def fit(
    files: tuple[Place, ...], output: Place | None, encoding: str, decimal: str, sheet: str, **choices: Any
) -> None:
    """Learn from normal rows or texts: files of one kind, a folder, or - for standard input."""
    with quick_imports():
        from occ.data.tables import ReadOptions
        from occ.workflows.fitting import fit_file

    output = output or Path(
        f"{'model' if str(files[0]) == '-' else Path(files[0].resolve().name.removesuffix('.gz')).stem}.occ"
    )
    result = fit_file(files, output, options=ReadOptions(encoding, decimal, sheet), **choices)
    click.echo(result.text)
    click.echo(f"Saved the model as {result.path}", err=True)
    if result.synced.outage and choices["register"] and not result.model_uri:
        raise OccError(result.synced.outage)
    if result.synced.outage:
        click.echo(result.synced.outage, err=True)
    if result.run_id:
        registered = f", and registered the model as {result.model_uri}" if result.model_uri else ""
        click.echo(f"Logged MLflow run {result.run_id}{registered}", err=True)


@click.command()
@click.argument("model")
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
@click.option("--track", is_flag=True, help="Log the batch to MLflow, with its page and flagged rows.")
@_fail_on_alarm
@reading_options
def score(
    model: str, files: tuple[Place, ...], encoding: str, decimal: str, sheet: str, fail_on_alarm: bool, **choices: Any
) -> None:
    """Flag the unusual rows or texts of FILE. MODEL is a file, models:/NAME/VERSION or models:/NAME@ALIAS.

    Prints the input's columns, then outlier_score (higher is more unusual), p_value, is_outlier and reason.
    """
    with quick_imports():
        from occ.data.tables import ReadOptions
        from occ.workflows.scoring import score_file

    result = score_file(model, files, options=ReadOptions(encoding, decimal, sheet), **choices)
    for line in result.lines:
        _tell(line)
    _tell_sync(result.synced, choices["track"])
    if fail_on_alarm and result.summary.alert:
        sys.exit(ALARM)


@click.command()
@click.argument("folder", type=_Place(exists=True, file_okay=False, path_type=Path))
@click.option("--track", is_flag=True, help="Log each batch to MLflow, with the trend.")
@_fail_on_alarm
def watch(folder: Place, track: bool, fail_on_alarm: bool) -> None:
    """Score each new file in FOLDER once, with the model that its watch.toml names, and end.

    Results go to FOLDER/scored, and alerts to standard output.
    """
    with quick_imports():
        from occ.workflows.watch_alerts import due_alerts, hand_over
        from occ.workflows.watched_folder import Folder
        from occ.workflows.watching import watch_once

    _tell_sync(watch_once(Folder(folder), _tell, track=track), False)
    if alerts := due_alerts(Folder(folder)):
        click.echo(hand_over(Folder(folder), alerts))
        sys.exit(ALARM * fail_on_alarm)


@click.command()
@click.argument("model")
@_files
@click.option("--label", metavar="COLUMN", required=True, help="The column that marks the bad rows.")
@click.option("--report", type=_PATH, help="Also write an HTML page with the curves.")
@_other_rate
@reading_options
def evaluate(model: str, files: tuple[Place, ...], encoding: str, decimal: str, sheet: str, **choices: Any) -> None:
    """Measure a model against labelled rows."""
    with quick_imports():
        from occ.data.tables import ReadOptions
        from occ.model.description import aligned
        from occ.model.evaluation import measure_lines, rate_table
        from occ.workflows.scoring import evaluate_file

    measures = evaluate_file(model, files, options=ReadOptions(encoding, decimal, sheet), **choices)
    click.echo("\n".join([*measure_lines(measures), "", *aligned(rate_table(measures))]))
