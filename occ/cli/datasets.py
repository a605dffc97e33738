"""`occ datasets`."""

import csv
import sys
from typing import Any

import click

from occ.cli.reading import reading_options, role_option
from occ.errors import OccError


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
    """Download and check datasets, or collections such as real, adbench and text."""
    from occ.data.library import fetch_all

    fetch_all(
        (name for part in names for name in part.split(",")),
        lambda dataset: click.echo("{}: {:,} rows, {:,} columns".format(dataset.name, *dataset.rows.shape), err=True),
    )


@datasets.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--name", help="What studies will call it.  [default: from SOURCE]")
@click.option("--label", metavar="COLUMN", help="The column of classes.  [default: by its name, or the last]")
@click.option("--text", metavar="COLUMN", help="Add the documents in this column as a corpus.")
@click.option("--inlier-class", metavar="CLASS", help="The normal class, or 'each' for every class in turn.")
@role_option
@click.option("--replace", is_flag=True, help="Overwrite a dataset that you added under this name.")
@reading_options
def add(sources: tuple[str, ...], replace: bool, encoding: str, decimal: str, sheet: str, **choices: Any) -> None:
    """Add labelled data of your own, a dataset for each SOURCE.

    SOURCE is a table (CSV, xlsx, Parquet, JSON Lines, ARFF), an .npz or .mat file with X and y, a folder or
    zip of class folders with text files, or uci:ID for a dataset of the UCI repository.
    """
    from occ.data.labelled import default_name
    from occ.data.tables import ReadOptions

    names = [choices["name"] or default_name(source) for source in sources]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise OccError(f"Several sources would be called {twice!r}. Add them one by one, each with its own --name.")
    failed = []
    for source in sources:
        try:
            _add_one(source, options=ReadOptions(encoding, decimal, sheet), replace_existing=replace, **choices)
        except (OccError, OSError) as error:
            if len(sources) == 1:
                raise
            click.echo(f"Not added, {source}: {error}", err=True)
            failed.append(source)
    if failed:
        raise OccError(f"{len(failed)} of {len(sources)} sources were not added: {', '.join(failed)}.")


def _add_one(source: str, **choices: Any) -> None:
    from occ.data.labelled import add_dataset

    dataset, notes = add_dataset(source, **choices)
    for note in notes:
        click.echo(note, err=True)
    rows, columns = dataset.rows.shape
    normal = "each class in turn" if dataset.inlier_class is None else repr(dataset.inlier_class)
    click.echo(
        f"Added {dataset.name}: {rows:,} rows, {columns:,} {'terms' if dataset.is_text else 'columns'}, "
        f"{len(dataset.classes)} classes. Normal: {normal}."
    )
