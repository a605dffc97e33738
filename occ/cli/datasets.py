"""`occ datasets`."""

import csv
import sys

import click


@click.group(invoke_without_command=True)
@click.pass_context
def datasets(context: click.Context) -> None:
    """List, fetch and add datasets. Alone, it lists them."""
    if context.invoked_subcommand is None:
        context.invoke(list_datasets)


@datasets.command("list")
def list_datasets() -> None:
    """Print every dataset as CSV."""
    from occ.data.library import describe_datasets

    lines = describe_datasets()
    writer = csv.DictWriter(sys.stdout, lines[0].keys(), lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)


@datasets.command()
@click.argument("names", nargs=-1, required=True)
def fetch(names: tuple[str, ...]) -> None:
    """Download and check datasets, or the collections real, synthetic and text."""
    from occ.data.library import expand_names, load_dataset

    for name in expand_names(name for part in names for name in part.split(",")):
        rows, columns = load_dataset(name).rows.shape
        click.echo(f"{name}: {rows:,} rows, {columns:,} columns", err=True)
