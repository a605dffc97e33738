"""What `occ fit` prints: roles, leaderboard, calibration and suspect rows."""

from collections.abc import Sequence

from occ.data.roles import FEATURE_ROLES, Column
from occ.model.fitted import Model

_LISTED_FEATURES = 40


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Control characters are escaped, so that a file's text cannot steer the terminal."""
    plain = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*plain, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in plain]


def column_lines(columns: Sequence[Column]) -> list[str]:
    """Every column that was set aside, and the first of the others."""
    hidden = set([column for column in columns if column.role in FEATURE_ROLES][_LISTED_FEATURES:])
    rows = [
        (column.name, column.role, column.why + ("" if column.role in FEATURE_ROLES else "; set aside"))
        for column in columns
        if column not in hidden
    ]
    more = [f"  and {len(hidden):,} more"] if hidden else []
    return ["Columns (change one with --role NAME=ROLE)", *_aligned(rows), *more]


def _suspect_lines(model: Model) -> list[str]:
    training = model.training
    rows = [
        (
            f"row {suspect.row}" if isinstance(suspect.row, int) else suspect.row,
            "set aside" if suspect.set_aside else "kept",
            suspect.reason,
        )
        for suspect in training.suspects
    ]
    title = "Most suspect rows (none stands far apart from the rest)"
    if training.set_aside:
        title = f"Most suspect rows ({training.set_aside:,} set aside as far from the rest; --keep-suspects keeps them)"
    return [title, *_aligned(rows)] if rows else []


def describe(model: Model) -> str:
    training = model.training
    both = len({entry["part"] for entry in training.leaderboard}) > 1
    board = [
        (entry["member"] + f" ({entry['part']})" * both, f"{entry['weight']:.2f}", f"{entry['estimate']:.3f}")
        for entry in training.leaderboard
    ]
    promise = (
        f"Learnt from {training.rows:,} rows. About {100 * model.asked_rate:g}% of normal rows will be flagged, "
        f"judged by {model.calibration_rows:,} rows that were held out from the detectors that scored them."
    )
    sections = [
        column_lines(model.schema.columns),
        [
            "Leaderboard (an estimate made without labels, not accuracy on real faults)",
            *_aligned([("member", "weight", "estimate"), *board]),
        ],
        _suspect_lines(model),
        [model.shortfall() or promise, *training.notes],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
