"""Tuning in hindsight: each criterion's loss and the test ROC AUC along the grid, and what its choice cost."""

import re
from collections import defaultdict
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from occ.report.blocks import Block, Figure, Section, TableBlock, Tabs, Text, shaded
from occ.report.charts import grid_chart
from occ.report.scenario_results import CRITERIA, ScenarioResults, by_source
from occ.report.wording import counted
from occ.study.trials import Searched, searches, spelt

MOST_SPLITS = 40  # behind a curve, so that a large study's report need not read every trial
MOST_PLACES = 25
HINDSIGHT = "The test rows were scored at every setting only after the choices were made, and had no say in them."
NOT_RECORDED = (
    "Some units were stored without each trial's test ROC AUC, and are left out here. `occ run --force` adds it."
)


def _profile(search: Searched, setting: str) -> tuple[list[Any], np.ndarray, int]:
    """The setting's values; at each, the least loss and the best test ROC AUC; and the place of the one chosen."""
    by_value = defaultdict(list)
    for trial in search.trials:
        by_value[_key(trial["params"][setting])].append((-trial["loss"], trial["test_roc_auc"]))
    values = list(by_value)
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    best = np.array([np.fmax.reduce(by_value[value]) for value in values]) * [-1, 1]
    return values, best, values.index(_key(search.trials[search.winner]["params"][setting]))


def _key(value: Any) -> Any:
    return value if isinstance(value, int | float) else spelt(value)


def _stretched(curve: np.ndarray, count: int) -> np.ndarray:
    """Grids differ in length from split to split. A gap, such as a model that collapsed, is bridged."""
    places, known = np.linspace(0, 1, len(curve)), np.isfinite(curve)
    return np.interp(np.linspace(0, 1, count), places[known], curve[known]) if known.any() else np.full(count, np.nan)


def _setting_blocks(name: str, setting: str, found: list[Searched]) -> list[Block]:
    profiles = [(search, *_profile(search, setting)) for search in found]
    if not (profiles := [profile for profile in profiles if len(profile[1]) > 1]):
        return []
    grids = {tuple(values) for _, values, _, _ in profiles}
    is_shared = len(grids) == 1
    count = max(map(len, grids)) if is_shared else min(max(map(len, grids)), MOST_PLACES)
    at_places = [
        [values[round(share * (len(values) - 1))] for _, values, _, _ in profiles] for share in np.linspace(0, 1, count)
    ]
    ticks = [spelt(median_low(values) if len(set(map(type, values))) == 1 else values[0]) for values in at_places]
    losses, chosen = {}, {}
    for criterion in CRITERIA:
        if own := [profile for profile in profiles if profile[0].criterion == criterion]:
            losses[criterion] = np.mean([_stretched(best[:, 0], count) for _, _, best, _ in own], axis=0)
            chosen[criterion] = round(np.median([at / (len(values) - 1) for _, values, _, at in own]) * (count - 1))
    areas = pd.DataFrame([_stretched(best[:, 1], count) for _, _, best, _ in profiles]).mean()
    if areas.isna().all():
        return []
    label = setting if is_shared else f"{setting}, the median over the splits"
    splits = counted(len(profiles) // len(losses), "split")
    caption = (
        f"{found[0].detector} along {setting}, as means over {splits}, with any other setting at its best. "
        "A ring marks each criterion's median choice."
    )
    caption += "" if is_shared else " The grids differ between splits, so they are lined up by place."
    values = (
        pd.DataFrame(losses).add_suffix(" loss").assign(**{"test ROC AUC": areas}).set_axis(pd.Index(ticks, name=label))
    )
    return [
        Figure(name, caption, grid_chart(pd.DataFrame(losses), areas, chosen, label, ticks)),
        TableBlock(name, f"{found[0].detector} along {setting}: mean loss and test ROC AUC", values, folded=True),
    ]


def _curves(scenario: ScenarioResults, tuned: pd.DataFrame) -> dict[str, list[Block]]:
    """From splits that are spread over the sources."""
    splits = tuned.drop_duplicates("split").sort_values("repeat", kind="stable")
    sample = splits["split"].iloc[
        np.argsort(splits.groupby("source").cumcount().to_numpy(), kind="stable")[:MOST_SPLITS]
    ]
    panes = {}
    for detector, rows in tuned[tuned["split"].isin(sample)].groupby("detector", sort=False):
        found = list(searches(rows))
        settings = [name for name in found[0].trials[0]["params"] if name != "rejection"] if found else []
        name = f"{scenario.key}-grid-{re.sub(r'[^A-Za-z0-9_.-]', '_', detector)}"
        if blocks := [block for each in settings for block in _setting_blocks(f"{name}-{each}", each, found)]:
            panes[detector] = blocks
    return panes


def grid_sections(scenario: ScenarioResults, with_curves: bool) -> list[Block]:
    """Empty where nothing was tuned."""
    results = scenario.results
    tuned = results[results["loss"].notna() & results["roc_auc"].notna()]
    blocks: list[Block] = [Text(NOT_RECORDED, "warning")] if tuned["regret"].isna().any() else []
    if len(tuned := tuned.dropna(subset="regret")):
        regrets = (
            by_source(scenario.cells.dropna(subset="regret"), "regret").mean().unstack("criterion").filter(CRITERIA)
        )
        table = TableBlock(
            f"{scenario.key}-regret",
            f"{scenario.title}: mean regret of each criterion's choice",
            regrets,
            styles=shaded(regrets, 0.0, 0.1, "loss"),
            note="Regret is the best test ROC AUC among a search's trials, less that of its choice. "
            "The best of many trials is partly luck, so no criterion could reach 0.",
        )
        panes = _curves(scenario, tuned) if with_curves else {}
        blocks += [Text(HINDSIGHT), table, *([Tabs("Detector", panes)] if panes else [])]
    return [Section("Along the grid, by ROC AUC", blocks)] if blocks else []
