"""What `occ fit` prints and a notebook shows: roles, leaderboard, calibration and suspect rows."""

from collections.abc import Sequence
from typing import Any

from occ.data.roles import FEATURE_ROLES
from occ.model.notebook import Section
from occ.model.pipeline import Model

_LISTED_FEATURES = 40


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Control characters are escaped, so that a file's text cannot steer the terminal."""
    plain = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*plain, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in plain]


def _columns(model: Model) -> Section:
    """Every column that was set aside, and the first of the others."""
    columns, clock = model.schema.columns, model.timeline and model.timeline.interval and model.schema.clock
    unused = {c.name for c in columns if c.role not in (*FEATURE_ROLES, "group")} - set(clock.columns if clock else ())
    hidden = set([column for column in columns if column.role in FEATURE_ROLES][_LISTED_FEATURES:])
    rows = [
        (column.name, column.role, column.why + ("; set aside" * (column.name in unused)))
        for column in columns
        if column not in hidden
    ]
    more = [f"  and {len(hidden):,} more"] if hidden else []
    return "Columns (change one with --role NAME=ROLE)", [("column", "role", "why"), *rows], more


def _suspects(model: Model) -> Section:
    rows = [
        (f"row {each['row']}" if isinstance(each["row"], int) else each["row"], each["reason"])
        for each in model.summary.suspects
    ]
    return f"Most suspect rows. {model.summary.suspects_note}", [("row", "reason"), *rows], []


def leaderboard(board: Sequence[dict[str, Any]]) -> Section:
    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.3f}"

    if any("params" in line for line in board):
        header = ("member", "kept", "loss", "settings")
        settings = (
            ", ".join(f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in line["params"].items())
            for line in board
        )
        rows = [
            (line["member"], "yes" if line["selected"] else "no", figure(line["loss"]), own)
            for line, own in zip(board, settings, strict=True)
        ]
        return "Leaderboard (the criterion's loss, not accuracy on real faults)", [header, *rows], []
    lines = [(line["member"], figure(line["weight"]), figure(line["estimate"])) for line in board]
    title = "Leaderboard (an estimate made without labels, not accuracy on real faults)"
    return title, [("member", "weight", "estimate"), *lines], []


def sections(model: Model) -> list[Section]:
    summary = model.summary
    promise = (
        f"Learnt from {summary.rows:,} rows. About {100 * model.false_alarm_rate:g}% of normal rows will be flagged, "
        "as judged by rows that were held out from the detectors that scored them."
    )
    suspects = [_suspects(model)] if summary.suspects else []
    closing: Section = "", [], [model.shortfall() or promise, *summary.notes]
    return [_columns(model), leaderboard(summary.leaderboard), *suspects, closing]


def text_of(section: Section) -> str:
    title, table, sentences = section
    return "\n".join(filter(None, [title, *aligned(table), *sentences]))


def describe(model: Model) -> str:
    return "\n\n".join(map(text_of, sections(model)))
