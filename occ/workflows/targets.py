"""Checks on the files that a job is about to write."""

from collections.abc import Sequence
from pathlib import Path

from occ.errors import OccError
from occ.files import Place, is_within

DATA_SUFFIXES = (".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".json")


def _are_one(first: Place, second: Place) -> bool:
    if isinstance(first, Path) and isinstance(second, Path) and first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def check_target(target: Place, inputs: Sequence[Place], refused_suffixes: Sequence[str], advice: str) -> None:
    """Runs before any work, so that a slip of the hand costs neither data nor time."""
    for source in inputs:
        if _are_one(target, source):
            raise OccError(f"Writing to {target} would overwrite {source}. Choose another name.")
        if is_within(target, source) and target.exists():
            raise OccError(f"Writing to {target} would overwrite a file of {source}. Choose another folder.")
    if target.suffix.lower() in refused_suffixes:
        raise OccError(f"{target} is the wrong kind of name. {advice}")
    if target.exists() and not target.is_file():
        raise OccError(f"{target} is not a plain file. {advice}")
    if isinstance(target, Path) and not target.parent.is_dir():
        raise OccError(f"The folder {target.parent} does not exist. Create it, or write elsewhere.")
