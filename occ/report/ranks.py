"""A comparison's verdict, with a rank diagram and a table of p-values for each post-hoc test."""

from functools import partial

from occ.report import wording
from occ.report.blocks import Block, Figure, TableBlock, Tabs, Text, styled
from occ.report.findings import Comparison, Findings
from occ.report.rank_diagram import rank_diagram
from occ.report.wording import MEASURE_NAMES, counted
from occ.stats import Ranking
from occ.study.standings import BATCH_MARK, BATCH_NOTE

ROUGH_BELOW = 11  # the paper's rule of thumb for Friedman's chi-squared approximation
TESTS = {"nemenyi": "Nemenyi", "holm": "Wilcoxon with Holm"}


def rank_caption(comparison: Comparison, ranking: Ranking, plural: str) -> str:
    parts, level = [f"Mean ranks over {counted(ranking.datasets, 'dataset')}; 1 is best."], wording.level(ranking.alpha)
    if ranking.p_value is None:
        parts.append("No bars are drawn without a test.")
    else:
        rough = ", a rough figure with so few datasets" * (ranking.datasets < ROUGH_BELOW)
        parts.append(f"Friedman test: {wording.p_clause(ranking.p_value, ranking.alpha)}{rough}.")
        if not ranking.significant:
            parts.append("It finds no difference, so one bar joins all.")
        elif ranking.post_hoc == "holm":
            parts.append(
                f"A bar joins neighbouring {plural} that Wilcoxon's test with Holm's correction cannot tell apart "
                f"at {level}."
            )
        else:
            parts.append(f"A bar joins {plural} that Nemenyi's test cannot tell apart at {level}:")
            parts.append("their ranks are closer than the critical difference, CD.")
    if set(comparison.lacking) & set(comparison.scores):
        parts.append("* Lacks some results.")
    if any(BATCH_MARK in name for name in comparison.scores):
        parts.append(BATCH_NOTE)
    return " ".join(parts)


def _test_blocks(comparison: Comparison, ranking: Ranking, name: str, what: str, plural: str) -> list[Block]:
    suffix = "-holm" * (ranking.post_hoc == "holm")
    caption = rank_caption(comparison, ranking, plural)
    figure = Figure(f"{name}-ranks{suffix}", caption, rank_diagram(ranking, comparison.lacking))
    if ranking.pairwise is None:
        return [figure]
    names = ranking.pairwise.index.to_numpy()
    note = "Significant pairs are in bold. The values depend on which others are in the comparison."
    table = TableBlock(
        f"{name}-p_values{suffix}",
        f"{TESTS[ranking.post_hoc]} p-values for each pair: {what}",
        ranking.pairwise.where(names[:, None] != names),
        partial(wording.p_figure, alpha=ranking.alpha),
        styles=styled(ranking.differs, "strong"),
        note=note if ranking.significant else "No pair counts as significant, since Friedman's test is not.",
        folded=True,
    )
    return [figure, table]


def ranked_blocks(comparison: Comparison | None, found: Findings, name: str, subject: str, plural: str) -> list[Block]:
    blocks: list[Block] = [Text(wording.verdict(comparison, found.measure, plural))]
    if omitted := wording.omissions(comparison):
        blocks.append(Text(omitted, "warning"))
    if comparison is None or comparison.scores.shape[1] < 3:
        return blocks
    what = f"{found.scenario.title}, {MEASURE_NAMES[found.measure]}, {subject}"
    nemenyi = _test_blocks(comparison, comparison.ranking, name, what, plural)
    if comparison.ranking.p_value is None:
        return [*blocks, *nemenyi]
    holm = _test_blocks(comparison, comparison.holm, name, what, plural)
    blocks[0] = Text(
        f"{wording.verdict(comparison, found.measure, plural)} {wording.holm_verdict(comparison.holm)}".strip()
    )
    return [*blocks, Tabs("Test", {TESTS["nemenyi"]: nemenyi, TESTS["holm"]: holm})]
