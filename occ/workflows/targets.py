"""Checks on the files that a job is about to write."""

from collections.abc import Sequence
from pathlib import Path

from occ.errors import OccError

DATA_SUFFIXES = (".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".json")


def check_target(target: Path, inputs: Sequence[Path], refused_suffixes: Sequence[str], advice: str) -> None:
    """Runs before any work, so that a slip of the hand costs neither data nor time."""
    for source in inputs:
        if target.resolve() == source.resolve() or (target.exists() and source.exists() and target.samefile(source)):
            raise OccError(f"Writing to {target} would overwrite {source}. Choose another name.")
        if source.is_dir() and target.exists() and target.resolve().is_relative_to(source.resolve()):
            raise OccError(f"Writing to {target} would overwrite a file of {source}. Choose another folder.")
    if target.suffix.lower() in refused_suffixes:
        raise OccError(f"{target} is the wrong kind of name. {advice}")
    if target.exists() and not target.is_file():
        raise OccError(f"{target} is not a plain file. {advice}")
    if not target.parent.is_dir():
        raise OccError(f"The folder {target.parent} does not exist. Create it, or write elsewhere.")
