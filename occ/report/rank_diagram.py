"""The critical difference diagram (Demsar 2006). It draws a ranking and tests nothing."""

import io
import math
from collections.abc import Collection

from matplotlib import rc_context

from occ.report.drawing import ACCENT, INK, Chart, house_style, shortened, text_width
from occ.stats import Ranking

ROW, BAR = 19, 7


@house_style()
def rank_diagram(ranking: Ranking, starred: Collection[str] = ()) -> str:
    return _chart(ranking, starred).svg("Mean ranks, best first: " + ", ".join(ranking.mean_ranks.index))


@house_style()
def rank_diagram_pdf(ranking: Ranking, starred: Collection[str] = ()) -> bytes:
    file = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        _chart(ranking, starred).savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()


def _chart(ranking: Ranking, starred: Collection[str]) -> Chart:
    """The best is on the left. Without a test there are no bars, and the picture says so."""
    ranks, cliques, leaders = ranking.mean_ranks, ranking.cliques, ranking.leaders
    count, on_left = len(ranks), math.ceil(len(ranks) / 2)
    labels = {name: shortened(name) + "*" * (name in starred) for name in ranks.index}
    margins = [60 + text_width(label, name in leaders) for name, label in labels.items()]
    start, after, axis = max(margins[:on_left]), max(margins[on_left:]), ROW * on_left + BAR * len(cliques) + 10
    chart = Chart(axis + 50, start + after)
    stop = chart.bbox.width - after

    def at(rank: float) -> float:
        return start + (rank - 1) / (count - 1) * (stop - start)

    if ranking.p_value is None:
        chart.write((start + stop) / 2, axis + 40, "Mean rank (1 is best), not tested", "center")
    elif ranking.post_hoc == "holm":
        chart.write((start + stop) / 2, axis + 40, "Mean rank; Wilcoxon with Holm", "center")
    else:
        end = at(1 + ranking.critical_difference)
        chart.stroke([start, start, end, end], [axis + 40, axis + 36, axis + 36, axis + 40], ACCENT, 1.5)
        chart.write(start - 8, axis + 38, f"CD {ranking.critical_difference:.2f}", "right", ACCENT)
    chart.stroke([start, stop], [axis, axis], INK)
    for tick in range(1, count + 1, math.ceil(count * 22 / (stop - start))):
        chart.stroke([at(tick)] * 2, [axis + 5, axis], INK)
        chart.write(at(tick), axis + 15, str(tick), "center")
    for place, (name, rank) in enumerate(ranks.items()):
        edge, side, align = (start, -1, "right") if place < on_left else (stop, 1, "left")
        y = ROW * (on_left - min(place, count - 1 - place)) - 9
        chart.stroke([at(rank), at(rank), edge + side * 8], [axis, y, y])
        chart.write(edge + side * 12, y, f"{rank:.2f}", align)
        chart.write(edge + side * 54, y, labels[name], align, INK, name in leaders)
    for level, clique in enumerate(cliques):
        left, right = at(ranks[clique[0]]), at(ranks[clique[-1]])
        reach = max(0.5, 2.5 - (right - left) / 2)  # enough to be seen, too little to touch the next line
        chart.stroke([left - reach, right + reach], [axis - 10 - BAR * level] * 2, ACCENT, 4)
    return chart
