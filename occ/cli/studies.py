"""`occ run`, `occ results` and `occ report`."""

import sys
from typing import Any

import click

RESULT_COLUMNS = ["scenario", "dataset", "task", "repeat", "detector", "criterion", "params"]
RESULT_COLUMNS += ["roc_auc", "adjusted_precision", "mcc", "seconds", "status"]


def _listed(context: click.Context, option: click.Parameter, value: str | None) -> list[str] | None:
    return None if value is None else [part.strip() for part in value.split(",") if part.strip()]


@click.command()
@click.argument("study")
@click.option("--name", help="Store the study under this name.")
@click.option("--datasets", callback=_listed, help="Datasets or collections, with commas.")
@click.option("--detectors", callback=_listed, help="Detector ids, with commas.")
@click.option("--criteria", callback=_listed, help="Of sds, perturbation, uniform, cv and fixed.")
@click.option("--scenarios", callback=_listed, help="Of type1 to type3, text_multi, text_single and text_semi.")
@click.option("--repeats", type=int, help="Random splits of each task.")
@click.option("--jobs", type=click.IntRange(1), help="Worker processes.  [default: all cores]")
@click.option("--dry-run", is_flag=True, help="Show the units and their estimated cost, and stop.")
def run(study: str, jobs: int | None, dry_run: bool, **overrides: Any) -> None:
    """Run or resume a study: a preset (demo, nightly, marques2023, park2022) or a TOML file."""
    from occ.study.spec import load_spec

    spec = load_spec(study, **overrides)

    from occ.cli import display
    from occ.study.plan import plan_units
    from occ.study.results import leaderboard, study_results
    from occ.study.run import pending_units, run_units
    from occ.study.store import save_study

    units = plan_units(spec)
    if dry_run:
        return display.print_plan(units, jobs)
    planned = save_study(spec, units)
    with display.unit_progress(pending_units(planned)) as on_unit:
        tally = run_units(planned, jobs=jobs, on_unit=on_unit)
    click.echo(f"{tally.computed:,} units computed, {tally.reused:,} reused, {tally.failed:,} failed.", err=True)
    display.print_leaderboard(leaderboard(study_results(planned, display.reading_progress)))


@click.command()
@click.argument("name")
def results(name: str) -> None:
    """Print a study's results as CSV."""
    from occ.cli import display
    from occ.study.results import study_results
    from occ.study.store import open_study

    table = study_results(open_study(name), display.reading_progress)
    table["status"] = table["status"].where(table["reason"] == "", table["status"] + ": " + table["reason"])
    table[RESULT_COLUMNS].to_csv(sys.stdout, index=False)
