"""Options that every command which reads a user's file shares."""

from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]


def reading_options(command: Command) -> Command:
    """Adds the fields of ReadOptions."""
    for option in (
        click.option("--sheet", help="The workbook's sheet, if several hold tables."),
        click.option("--decimal", type=click.Choice(["point", "comma"]), help="If 1,234 could mean either."),
        click.option("--encoding", help="For a file that is not Unicode, such as cp1252 or shift_jis."),
    ):
        command = option(command)
    return command


def _roles(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} must look like NAME=ROLE, such as zip=category.")
    return {name.strip(): role.strip().lower() for name, _, role in (pair.rpartition("=") for pair in pairs)}


role_option = click.option(
    "--role",
    "roles",
    multiple=True,
    callback=_roles,
    metavar="NAME=ROLE",
    help="Sets a column's role: number, category, text, group, time, id or ignore. Repeat it for more.",
)
