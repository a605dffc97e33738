"""The critical difference diagram (Demsar 2006). It draws a ranking and tests nothing."""

import math

from occ.report import svg
from occ.stats import Ranking

ROW = 19
BAR = 7


def rank_diagram(ranking: Ranking) -> str:
    """The best is on the left. Without a test there are no bars, and the picture says so."""
    ranks, cliques = ranking.mean_ranks, ranking.cliques
    count, names = len(ranks), [svg.shortened(name, 24) for name in ranks.index]
    margin = max(70, svg.LETTER * max(map(len, names)) + 54)
    span = svg.WIDTH - 2 * margin

    def at(rank: float) -> float:
        return margin + (rank - 1) / (count - 1) * span

    axis, shapes = 50, []
    if ranking.p_value is None:
        shapes.append(svg.text(svg.WIDTH / 2, 10, "Mean rank (1 is best), not tested", "middle", svg.MUTED))
    else:
        end = at(1 + ranking.critical_difference)
        shapes.append(svg.line([(margin, 10), (margin, 14), (end, 14), (end, 10)], svg.ACCENT, 1.5))
        shapes.append(svg.text(margin - 8, 12, f"CD {ranking.critical_difference:.2f}", "end", svg.ACCENT))
    shapes.append(svg.line([(margin, axis), (margin + span, axis)], svg.INK))
    for tick in range(1, count + 1, math.ceil(count * 22 / span)):
        shapes.append(svg.line([(at(tick), axis - 5), (at(tick), axis)], svg.INK))
        shapes.append(svg.text(at(tick), axis - 15, str(tick), "middle", svg.MUTED))

    top, on_left, best = axis + 20 + BAR * len(cliques), math.ceil(count / 2), ranks.iloc[0]
    for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        side, row = (-1, place) if place < on_left else (1, count - 1 - place)
        edge, y, anchor = svg.WIDTH / 2 + side * (span / 2 + 8), top + ROW * row, "end" if side < 0 else "start"
        shapes.append(svg.line([(at(rank), axis), (at(rank), y), (edge, y)], "#9aa5b1"))
        shapes.append(svg.text(edge + side * 4, y, f"{rank:.2f}", anchor, svg.MUTED))
        shapes.append(svg.text(edge + side * 43, y, name, anchor, bold=rank == best))
    for level, clique in enumerate(cliques):
        left, right, y = at(ranks[clique[0]]), at(ranks[clique[-1]]), axis + 10 + BAR * level
        reach = max(0.5, 2.5 - (right - left) / 2)  # enough to be seen, too little to touch the next line
        shapes.append(svg.line([(left - reach, y), (right + reach, y)], svg.ACCENT, 4, "clique"))
    return svg.drawing("Mean ranks, best first: " + ", ".join(ranks.index), top + ROW * on_left - 6, shapes)
