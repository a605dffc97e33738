"""`occ up`, `occ dags` and `occ nightly`."""

import sys
from datetime import UTC, datetime

import click

from occ.cli.studies import compute_study, jobs_option, tell_sync

PORT = click.IntRange(1, 65535)


@click.command()
@click.option("--airflow-port", type=PORT, default=8080, show_default=True)
@click.option("--mlflow-port", type=PORT, default=5000, show_default=True)
def up(airflow_port: int, mlflow_port: int) -> None:
    """Run Airflow and MLflow on this machine's loopback address, until Ctrl-C."""
    from occ.services.up import Addresses, serve

    def announce(addresses: Addresses) -> None:
        # Output that is not a terminal is usually a log.
        password = addresses.password if sys.stdout.isatty() else f"in {addresses.password_file}"
        click.echo(f"Airflow  {addresses.airflow}\n         user admin, password {password}")
        click.echo(f"MLflow   {addresses.mlflow}\n         on your first visit, press Model training at the top left")
        click.echo("To run a study, open occ_benchmark in Airflow and press Trigger. Ctrl-C stops both.")

    serve(airflow_port, mlflow_port, announce, lambda message: click.echo(message, err=True))


@click.command()
def dags() -> None:
    """Print the folder of the DAG files, to add them to an Airflow of your own."""
    from occ.services.settings import shipped

    click.echo(shipped("dags"))


@click.group()
def nightly() -> None:
    """Check a study against its baseline, as the DAG occ_nightly does."""


@nightly.command("run")
@click.argument("study", required=False)
@jobs_option
def run_night(study: str | None, jobs: int | None) -> None:
    """Compute what is missing, look for drift, and fail on a regression.

    STUDY is a preset or a TOML file; by default OCC_NIGHTLY_STUDY, or else the preset nightly.
    """
    from occ.workflows.nightly import check_night, nightly_spec

    night = check_night(compute_study(nightly_spec(study), jobs).reference, datetime.now(UTC).date(), jobs)
    tell_sync(night.synced)
    click.echo(f"{night.summary}\nReport: {night.report}")
    night.raise_on_regression()


@nightly.command()
@click.argument("name", required=False)
@click.option("--night", metavar="DATE", help="The night to pin, as YYYY-MM-DD.  [default: the latest]")
def baseline(name: str | None, night: str | None) -> None:
    """Move the baseline of the study NAME, by default the nightly one."""
    from occ.study.nights import pin_baseline
    from occ.workflows.nightly import nightly_spec

    name = name or nightly_spec().name
    click.echo(f"The baseline of {name} is now the night of {pin_baseline(name, night)}.", err=True)
