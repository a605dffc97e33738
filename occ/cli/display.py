"""Tables on standard output, and progress on standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, track
from rich.table import Table

from occ.metrics import MEASURES, WATCHED
from occ.study.standings import BATCH_MARK, BATCH_NOTE, standings, task_cells, with_batch_marks
from occ.study.store import written_at

LOG_SECONDS = 30

messages = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _print_table(title: str, header: list[str], rows: Iterable[Iterable[str]], names: int) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    for place, label in enumerate(header):
        table.add_column(label, justify="left" if place < names or label == "note" else "right")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, width=120).print(table)


def print_plan(units: pd.DataFrame, jobs: int | None) -> None:
    from joblib import cpu_count

    left = written_at(units["key"]) == 0
    work = units.assign(units=1, left=left, cost=units["cost"] * left)
    sums = work.groupby(["scenario", "detector"], sort=False)[["units", "left", "cost"]].sum().sort_index(level=0)
    rows = [(*names, f"{count:,}", f"{todo:,}", duration(cost)) for names, count, todo, cost in sums.itertuples()]
    _print_table("Planned units", ["scenario", "detector", "units", "to compute", "estimated"], rows, names=2)
    cost, jobs = work["cost"].sum(), jobs or cpu_count()
    print(f"{len(units):,} units, {left.sum():,} to compute: roughly {duration(cost / jobs)} with {jobs} jobs.")


def print_leaderboard(results: pd.DataFrame) -> None:
    """ROC AUC by criterion or, where there is only one, the main measures."""
    for scenario, cells in task_cells(with_batch_marks(results)).groupby("scenario"):
        board, title = standings(cells, "roc_auc"), "mean ROC AUC by criterion"
        means, lacking = board.means, board.lacking
        if means.shape[1] == 1:
            title = f"means under {means.columns[0]}"
            means = pd.DataFrame(
                {MEASURES[name].title: standings(cells, name).means.iloc[:, 0] for name in WATCHED}, means.index
            )
            lacking = pd.DataFrame(dict.fromkeys(means, lacking.iloc[:, 0]))
        shown = means.map(lambda mean: "-" if pd.isna(mean) else f"{mean:.3f}")
        if len(board.notes):
            shown = (
                (shown + lacking.map(lambda lacks: "*" if lacks else "\N{NO-BREAK SPACE}"))
                .assign(note="* " + board.notes)
                .fillna("")
            )
        _print_table(f"{scenario}: {title}", ["detector", *shown.columns], shown.itertuples(), names=1)
        for note in filter(None, [board.basis, BATCH_NOTE * any(BATCH_MARK in name for name in means.index)]):
            print(note, end="\n\n")


def reading_progress(splits: list) -> Iterable:
    if len(splits) < 500:
        return splits
    if not messages.is_terminal:
        messages.print(f"Reading the units of {len(splits):,} splits.")
    return track(splits, "Reading units", console=messages, transient=True)


@contextmanager
def unit_progress(pending: pd.DataFrame) -> Iterator[Callable[[dict[str, Any], str | None], None]]:
    """A bar weighted by cost; where standard error is no terminal, a line now and then."""
    total, count, spent = pending["cost"].sum(), 0, 0.0
    started = logged = time.monotonic()
    hidden = not messages.is_terminal or pending.empty
    with Progress(BarColumn(), TextColumn("{task.description}"), console=messages, disable=hidden) as progress:
        bar = progress.add_task(f"0 of {len(pending):,} units, starting", total=total)

        def on_unit(unit: dict[str, Any], failure: str | None) -> None:
            nonlocal count, spent, logged
            count, spent = count + 1, spent + unit["cost"]
            left = (time.monotonic() - started) * max(total - spent, 0) / spent
            state = f"{count:,} of {len(pending):,} units, about {duration(left)} left"
            progress.update(bar, completed=spent, description=state)
            if failure:
                messages.print(f"{unit['detector']} failed on {unit['dataset']} ({unit['task']}): {failure}")
            if hidden and time.monotonic() - logged > LOG_SECONDS:
                messages.print(state)
                logged = time.monotonic()

        yield on_unit
