"""A run's trials as artifacts: a page for MLflow to show, and a table for programs."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from occ.study.trials import Searched, spelt

PAGE = Path(__file__).with_name("trials.html")


def chosen_settings(choices: list[dict[str, Any]]) -> dict[str, Any]:
    """What the splits chose for each setting: the one value, or a range of numbers, or the commonest and its count."""
    words = {}
    for name in dict.fromkeys(name for choice in choices for name in choice):
        values = [choice[name] for choice in choices if name in choice]
        [(commonest, count)] = Counter(map(spelt, values)).most_common(1)
        if all(value == values[0] for value in values):
            words[name] = values[0]
        elif all(type(value) in (int, float) for value in values):
            words[name] = f"{spelt(min(values))} to {spelt(max(values))}"
        else:
            words[name] = f"{commonest} ({count} of {len(values)} splits)"
    return words


def _for_the_page(search: Searched) -> dict[str, Any]:
    settings, figures = list(search.trials[0]["params"]), [name for name in search.trials[0] if name != "params"]
    return {
        "title": f"{search.task}, repeat {search.repeat}",
        "settings": settings,
        "figures": figures,
        "winner": search.winner,
        "rows": [
            [spelt(trial["params"][name]) for name in settings]
            + [round(trial[name], 4) if math.isfinite(trial[name]) else None for name in figures]
            for trial in search.trials
        ],
    }


def write_trials(folder: Path, title: str, searches: list[Searched]) -> None:
    rows = [
        {"task": search.task, "repeat": search.repeat, **trial, "params": json.dumps(trial["params"])}
        | {"is_winner": place == search.winner}
        for search in searches
        for place, trial in enumerate(search.trials)
    ]
    pd.DataFrame(rows).to_parquet(folder / "trials.parquet", compression="zstd")
    data = json.dumps({"title": title, "searches": list(map(_for_the_page, searches))}, separators=(",", ":"))
    page = PAGE.read_text(encoding="utf-8").replace("{{ data }}", data.replace("<", "\\u003c"))
    (folder / "trials.html").write_text(page, encoding="utf-8")
