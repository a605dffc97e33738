"""What fitting found and did, in sentences."""

import numpy as np

from occ.errors import listed
from occ.model.budget import Plan
from occ.model.pipeline import Model, Settings


def on_rows(
    total: int, timed: int, is_filled: np.ndarray, known_bad: int | None, plan: Plan, is_auto: bool, settings: Settings
) -> list[str]:
    within, used = f"To keep within {settings.time_budget:g} s", len(is_filled)
    sentences = {
        f"Left out {(~is_filled).sum():,} rows that have no values or words.": not is_filled.all(),
        f"Left out {total - timed:,} rows that have no time.": timed < total,
        (
            f"{known_bad or 0:,} known bad rows were {'learnt as such' if is_auto else 'kept out of the normal ones'}."
        ): known_bad,
        f"{within}, a random {used:,} of the {total:,} rows were used.": used < timed,
        f"{within}, detectors learnt from {plan.detector_rows:,} rows, and the rest calibrate them.": (
            plan.detector_rows < used and not is_auto
        ),
        f"{within}, the two whitened members were dropped.": is_auto and not plan.whiten,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def on_arrangement(model: Model, rate_seen: float | None) -> list[str]:
    schema, timeline, found = model.schema, model.timeline, []
    if model.group is not None:
        found.append(
            f"Rows belong together by {schema.level_names[model.group]!r}. Rows of a new group are judged by groups "
            "that were held out whole"
            + (", and rows of a known group also against that group." if model.judges[0].knows_group else ".")
        )
    if timeline:
        by = (
            f"by {' and '.join(map(repr, schema.clock.columns))}"
            if timeline.interval and schema.clock
            else "as their likeness to their neighbours shows"
        )
        within = "" if timeline.series_by is None else f", within each {schema.level_names[timeline.series_by]!r}"
        found.append(
            f"Rows are in time order, {by}{within}{', so stretches of time were held out' * (rate_seen is not None)}."
        )
        names = np.array(schema.number_names)
        treated = {
            "Running totals, judged by their rise": timeline.totals,
            "Wandering, and judged by their change": timeline.wandering,
        }
        treated |= {
            f"Judged by the {'week' if r.days > 1 else 'day'}'s rhythm, in {r.parts * r.days} parts": r.columns
            for r in timeline.rhythms
        }
        found += [f"{what}: {listed(names[which].tolist())}." for what, which in treated.items() if len(names[which])]
    if rate_seen is not None:
        found.append(
            f"As a check, the last fifth of the file was judged by the rest: {rate_seen:.1%} of it was flagged."
        )
    is_open = zip(schema.level_names, model.judges[0].novelty.closed, strict=True)
    return found + [
        f"New levels of {name!r} are common in this file, so a new level alone will not be flagged."
        for at, (name, closed) in enumerate(is_open)
        if not closed and at != model.group
    ]
