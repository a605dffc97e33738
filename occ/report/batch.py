"""One self-contained page on a scored batch, for someone who must act on it."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from scipy.special import pdtrc

from occ.model.batch import EXAMPLES, Batch
from occ.model.batch_summary import AlarmGroup, BatchSummary
from occ.report.batch_pictures import cause_picture, column_picture, is_along_time, scores_picture
from occ.report.drawing import house_style
from occ.report.pictures import rendered

_PICTURED_GROUPS, _PICTURED_COLUMNS, _LISTED_GROUPS = 20, 12, 200
_CHART_INCHES = {"narrow": 4.4, "middle": 7, "wide": 10}


def _stands_out(group: AlarmGroup, summary: BatchSummary) -> bool:
    """Only for emphasis: what chance gives to one cause is known too roughly for a test."""
    return summary.alert and pdtrc(group.count - 1, 2 * group.expected + summary.expected / 20) <= 1e-3


def _period(batch: Batch) -> dict[str, str]:
    clock = batch.model.schema.clock
    if not (is_along_time(batch) and clock and clock.is_calendar):
        return {}
    return {"Rows": " to ".join(f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d %H:%M}" for each in batch.span)}


@house_style()
def batch_page(
    batch: Batch, summary: BatchSummary, title: str, facts: Mapping[str, str], notes: Sequence[str], left_out: list[str]
) -> str:
    """`facts` name the model and the date. `notes` are on reading the files, and `left_out` are files not read."""
    rows_of = defaultdict(list)
    for row in batch.flagged.rows:
        rows_of[row.cause].append(row)
    groups = [group for group in summary.groups if rows_of[group.cause]][:_LISTED_GROUPS]
    marked = [group.cause for group in groups if _stands_out(group, summary)]
    # Each cause takes its turn, so that the top of the list, and its print, show them all.
    turns = ((cause not in marked, rank, row) for cause, rows in rows_of.items() for rank, row in enumerate(rows))
    script = (Path(__file__).with_name("templates") / "batch.js").read_text()
    return rendered(
        "batch.html.j2",
        title=title,
        facts=dict(facts) | _period(batch),
        notes=notes,
        left_out=left_out,
        summary=summary,
        groups=groups,
        number_of={group.cause: at for at, group in enumerate(groups)},
        marked=marked,
        examples={cause: rows[:EXAMPLES] for cause, rows in rows_of.items()},
        pictures={group.cause: cause_picture(batch, group.cause) for group in groups[:_PICTURED_GROUPS]},
        columns={name: column_picture(batch, name) for name in list(summary.shifts)[:_PICTURED_COLUMNS]},
        tested=len(batch.habits.runs) - 1 + bool(batch.model.schema.of_role("text")) - len(summary.untested),
        scores={size: scores_picture(batch, width) for size, width in _CHART_INCHES.items()},
        sampled=len(batch.sample),
        flagged=batch.flagged,
        listed=[row for *_, row in sorted(turns, key=lambda turn: turn[:2])],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
