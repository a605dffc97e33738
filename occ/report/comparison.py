"""One self-contained page on a new version of a model, beside those in use."""

from occ.model.comparison import Comparison
from occ.report.drawing import ACCENT, house_style, shortened
from occ.report.pictures import axes_of, log_above, picture, rendered

_MOST_DOTS = 5000


def _scores_picture(comparison: Comparison, name: str) -> str:
    axes, then, now = axes_of(4.4, 3.6), comparison.current[name], comparison.new
    differ = then.flagged != now.flagged
    for rows, colour, label in ((~differ, ACCENT, "same verdict"), (differ, "#c9304a", "changed")):
        step = 1 + rows.sum() // _MOST_DOTS
        dots = then.scores[rows][::step], now.scores[rows][::step]
        axes.scatter(*dots, s=9, c=colour, linewidths=0, label=label, rasterized=True)
    for axis, line, scored in (("x", axes.axvline, then), ("y", axes.axhline, now)):
        line(scored.threshold, color="black", linewidth=0.8, ls="--")
        if scored.scores.max() > 20 * max(scored.threshold, 1):
            log_above(axes, axis, scored.threshold)
    axes.set(xlabel=shortened(name), ylabel=shortened(comparison.name))
    axes.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1), handletextpad=0)
    return picture(axes)


@house_style()
def comparison_page(comparison: Comparison, title: str) -> str:
    _, table, lines = comparison.section()
    pictures = {name: _scores_picture(comparison, name) for name in comparison.current}
    return rendered("comparison.html.j2", title=title, table=table, lines=lines, pictures=pictures)
