"""Writes docs/api.md from the numpydoc docstrings of the public names."""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import occ
from occ.detectors import REGISTRY

PAGE = Path(__file__).with_name("api.md")
START = """# API reference

`python docs/write_api.py` writes this page from the docstrings. `occ --help` lists the commands."""
CHAPTERS = {
    "Models": [
        *(f"occ.{name}" for name in occ.__all__),
        "occ.model.batch_summary.BatchSummary",
        "occ.selection.Effort",
    ],
    "Studies": ["occ.study.store.open_study", "occ.study.results.study_results", "occ.report.study.write_report"],
    "Statistics": [f"occ.stats.{name}" for name in ("rank_methods", "Ranking", "wilcoxon", "PairTest")],
    "Texts as rows": [f"occ.data.text.{name}" for name in ("learn_counts", "inverse_document_frequency", "unit_rows")],
    "Writing a detector or a view": [
        "occ.detectors.base.Detector",
        "occ.geometry.Geometry",
        "occ.geometry.Queries",
        "occ.features.views.base.View",
        "occ.steps.step",
    ],
}
# Users get these, and never construct them.
NO_SIGNATURE = {"OccError", "BatchSummary", "Ranking", "PairTest", "Detector", "View"}


def arguments(function: Any) -> str:
    """Without annotations: the docstring gives the types."""
    given = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    bare = [each.replace(annotation=each.empty) for each in given]
    return str(inspect.Signature(bare)).replace("<built-in function iter>", "iter").replace("'", '"')


def table(header: list[str], rows: list[list[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])


def entries(section: str) -> list[list[str]]:
    """Each is `names : type`, and a description that is indented below it."""
    rows = []
    for entry in re.split(r"\n(?=\S)", section):
        head, _, words = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        is_type = kind and words.strip()[:1] and not words.strip()[0].islower()
        rows.append([f"`{names}`", f"*{kind}.* {words}" if is_type else f"{kind} {words}"])
    return rows


def members(owner: type) -> list[list[str]]:
    """The methods and properties that occ documents, inherited ones included, unless they are abstract."""
    found: dict[str, list[str]] = {}
    for base in (base for base in owner.__mro__ if base.__module__.startswith("occ.")):
        for name, member in vars(base).items():
            is_property = isinstance(member, property | cached_property)
            if name[0] != "_" and (is_property or inspect.isfunction(member)) and member.__doc__:
                own = getattr(owner, name)
                if is_property or "NotImplementedError" not in own.__code__.co_names:
                    found.setdefault(name, [f"`{name}{'' if is_property else arguments(own)}`", member.__doc__])
    return [row for _, row in sorted(found.items())]


def paragraphs(path: str) -> Iterator[str]:
    thing = pkgutil.resolve_name(path)
    name, (summary, *sections) = thing.__name__, re.split(r"\n\n(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__))
    yield f"### `{path}`"
    if name not in NO_SIGNATURE:
        yield f"```\n{textwrap.fill(name + arguments(thing), 110, subsequent_indent='    ')}\n```"
    yield summary
    by_title = dict(zip(sections[::2], sections[1::2], strict=True))
    example = by_title.pop("Examples", None)
    for title, section in by_title.items():
        yield table([title, "Meaning"], entries(section))
    if inspect.isclass(thing) and (rows := members(thing)):
        yield table(["Methods and properties", "Meaning"], rows)
    if example:
        yield f"```pycon\n>>> from {path.rpartition('.')[0]} import {name}\n{example}\n```"


def page() -> str:
    parts = [START]
    for title, paths in CHAPTERS.items():
        parts += [f"## {title}", *(paragraph for path in paths for paragraph in paragraphs(path))]
    settings = [[f"`{name}`", f"`{arguments(maker)[1:-1]}`"] for name, maker in sorted(REGISTRY.items())]
    intro = "For `make_detector` and a spec's `settings`. [Detectors](detectors.md) says what each computes."
    return "\n\n".join([*parts, "## The detectors' settings", intro, table(["Id", "Defaults"], settings)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
