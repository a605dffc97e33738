"""`occ run`, `occ results`, `occ report` and `occ prune`."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from occ.study.spec import StudySpec
    from occ.study.store import Study
    from occ.tracking.client import Synced

jobs_option = click.option("--jobs", type=click.IntRange(1), help="Worker processes.  [default: all cores]")
alpha_option = click.option("--alpha", type=click.FloatRange(0.001, 0.5), help="The report's significance level.")


def _listed(context: click.Context, option: click.Parameter, value: str | None) -> list[str] | None:
    from occ.workflows.forms import comma_list

    return comma_list(value)


def compute_study(spec: "StudySpec", jobs: int | None, force: bool = False) -> "Study":
    from occ.cli import display
    from occ.study.run import run_units
    from occ.workflows.studies import start_study

    study = start_study(spec, display.messages.print)
    with display.unit_progress(study.units if force else study.pending()) as on_unit:
        tally = run_units(study, jobs=jobs, on_unit=on_unit, force=force)
    click.echo(f"{tally.computed:,} units computed, {tally.reused:,} reused, {tally.failed:,} failed.", err=True)
    return study


def tell_sync(synced: "Synced") -> None:
    if synced.outage or synced.link:
        click.echo(synced.outage or f"MLflow: {synced.link}", err=True)


def _logging_progress(runs: list) -> list:
    if len(runs) > 1:
        click.echo(f"Logging {len(runs):,} runs to MLflow.", err=True)
    return runs


@click.command()
@click.argument("study")
@click.option("--name", help="Store the study under this name.")
@click.option("--datasets", callback=_listed, help="Datasets or collections, with commas.")
@click.option("--detectors", callback=_listed, help="Detector ids, with commas.")
@click.option("--criteria", callback=_listed, help="Of sds, perturbation, uniform, cv and fixed.")
@click.option("--scenarios", callback=_listed, help="Scenarios, with commas, such as type1,type2.")
@click.option("--repeats", type=int, help="Random splits of each task.")
@click.option(
    "--skip-unavailable/--no-skip-unavailable", default=None, help="Go on without datasets that cannot be fetched."
)
@alpha_option
@jobs_option
@click.option("--dry-run", is_flag=True, help="Show the units and their estimated cost, and stop.")
@click.option("--force", is_flag=True, help="Compute again even the units that are stored.")
def run(study: str, jobs: int | None, dry_run: bool, force: bool, **overrides: Any) -> None:
    """Run or resume a study: a preset (such as demo, adbench, marques2023 or park2022) or a TOML file."""
    from occ.cli import display
    from occ.report.study import paper_path
    from occ.study.plan import check_detector, plan_units
    from occ.study.results import require_a_result, study_results
    from occ.study.spec import load_spec
    from occ.workflows.publishing import publish

    spec = load_spec(study, check_detector, **overrides)
    if dry_run:
        return display.print_plan(plan_units(spec, display.messages.print), jobs)
    planned = compute_study(spec, jobs, force)
    table = study_results(planned, display.reading_progress)
    path, synced = publish(planned, table, progress=_logging_progress)
    tell_sync(synced)
    require_a_result(planned, table)
    display.print_leaderboard(table)
    click.echo(f"LaTeX: {paper_path(planned)}\nReport: {path}")


def _stored_results(name: str) -> tuple["Study", Any]:
    from occ.cli import display
    from occ.study.results import stale_note, study_results
    from occ.study.store import open_study

    study = open_study(name)
    table = study_results(study, display.reading_progress)
    others = [
        f"{name} has an earlier plan: {plan.reference} ({plan.outline})."
        for plan in ([] if "@" in name else study.earlier_plans())
    ]
    for note in filter(None, [*study.notes, stale_note(table), *others]):
        click.echo(note, err=True)
    return study, table


@click.command()
@click.argument("name")
def results(name: str) -> None:
    """Print a study's results as CSV. NAME@ID names an earlier plan."""
    from occ.study.tables import results_csv

    sys.stdout.buffer.writelines(results_csv(_stored_results(name)[1]))


@click.command()
@click.argument("name")
@alpha_option
def report(name: str, alpha: float | None) -> None:
    """Build a study's HTML report, bring MLflow up to date, and print the report's path."""
    from occ.workflows.publishing import publish

    study, table = _stored_results(name)
    study = replace(study, spec=study.spec.model_copy(update={"alpha": alpha or study.spec.alpha}))
    path, synced = publish(study, table, afresh=True, progress=_logging_progress)
    tell_sync(synced)
    click.echo(path)


@click.command()
@click.option("--days", type=click.FloatRange(0), default=1, show_default=True, help="Keep what is newer than this.")
@click.option("--yes", is_flag=True, help="Delete without asking.")
def prune(days: float, yes: bool) -> None:
    """Name and delete earlier plans, and the stored units that no study's current plan uses."""
    from occ.study.prune import unused_files

    found = unused_files(days)
    for what, files in found.items():
        click.echo(f"{what}: {sum(file.stat().st_size for file in files) / 1e6:,.1f} MB", err=True)
    paths = set().union(*found.values())
    if paths and not yes:
        click.confirm("Delete these?", abort=True, err=True)
        paths &= set().union(*unused_files(days).values())  # a study may have started meanwhile
    for path in paths:
        path.unlink(missing_ok=True)
    click.echo(f"Deleted {len(paths):,} files.", err=True)
