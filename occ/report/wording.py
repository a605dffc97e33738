"""Findings as sentences. Every claim of significance names its test, and too little data is said."""

from collections.abc import Sequence

from occ.metrics import MEASURES
from occ.report.findings import ALL_PAIRS, Comparison
from occ.stats import ALPHA, FRIEDMAN_DATASETS, PairTest, Ranking, wilcoxon_datasets

MEASURE_NAMES = {name: measure.title for name, measure in MEASURES.items()}
NO_FRIEDMAN = f"There are too few datasets for a significance test: Friedman's needs {FRIEDMAN_DATASETS}."
UNTESTED = "too few datasets to test"
TIE = 0.005  # means that are closer are a tie, unless a test tells them apart
SHARED_WORK = (
    "Detectors on one split share distances and neighbour tables, and each that uses them is charged for them, "
    "so a time is about what the detector would take alone."
)
NO_RESULTS = "There are no results to compare."


def listed(names: Sequence[str], most: int = 6, last: str = "and") -> str:
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} {last} {len(names) - most} more"
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def level(alpha: float) -> str:
    return f"{100 * alpha:g}%"


def no_wilcoxon(alpha: float) -> str:
    return f"There are too few datasets for a significance test: Wilcoxon's needs {wilcoxon_datasets(alpha)}."


def is_tie(test: PairTest) -> bool:
    return abs(test.mean_difference) < TIE and not test.significant


def signed(value: float) -> str:
    return f"{value:+.3f}" if round(value, 3) else "0.000"


def seconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 0.001 else "<0.001"


def p_figure(p_value: float, alpha: float = ALPHA) -> str:
    if p_value < 0.001:
        return "<0.001"
    # Rounding must not carry a significant value up to the level.
    return f"{min(p_value, alpha - 0.001) if p_value < alpha else p_value:.3f}"


def p_clause(p_value: float, alpha: float) -> str:
    figure = p_figure(p_value, alpha)
    words = f"p < {figure[1:]}" if figure.startswith("<") else f"p = {figure}"
    return words.replace(" ", "\N{NO-BREAK SPACE}")


def tuning(criterion: str) -> str:
    special = {ALL_PAIRS: "each under its own criterion", "fixed": "with fixed settings"}
    return special.get(criterion, f"tuned by {criterion}")


def pair_gap(first: str, second: str, test: PairTest) -> str:
    datasets = test.wins + test.ties + test.losses
    if test.ties == datasets:
        return f"{first} and {second} tie on every dataset"
    size = f"{abs(test.mean_difference):.3f}" if round(test.mean_difference, 3) else "under 0.001"
    gap = f"averages {size} {'above' if test.mean_difference > 0 else 'below'} {second}"
    gap = f"ties with {second} (their means are {size} apart)" if is_tie(test) else gap
    ties = f", with {counted(test.ties, 'tie')}" if test.ties else ""
    return f"{first} {gap}, and is better on {test.wins} of {counted(datasets, 'dataset')}{ties}"


def pair_verdict(first: str, second: str, test: PairTest) -> str:
    """Without a test it gives the gap alone; the caller says once that the datasets are too few."""
    if test.p_value is None:
        return pair_gap(first, second, test) + "."
    favoured = first if test.signed_rank_sum > 0 else second
    outcome = f"significant in favour of {favoured}" if test.significant else "not significant"
    return f"{pair_gap(first, second, test)}: {outcome} (Wilcoxon, {p_clause(test.p_value, test.alpha)})."


def _standing(comparison: Comparison, measure: str, plural: str) -> str:
    means, leaders = comparison.scores.mean(), comparison.leaders
    over = f"over {counted(len(comparison.scores), 'dataset')}"
    if len(leaders) == len(means):
        return f"All {len(means)} {plural} have the same mean rank {over}."
    if len(leaders) > 1:
        return f"{listed(leaders)} share the best mean rank of {len(means)} {plural} {over}."
    words = f"{leaders[0]} ranks first of {len(means)} {plural} {over}, "
    words += f"with a mean {MEASURE_NAMES[measure]} of {means[leaders[0]]:.3f}"
    if round(means.max(), 3) > round(means[leaders[0]], 3):
        return f"{words}; {means.idxmax()} has the highest mean, {means.max():.3f}."
    return words + "."


def _significance(comparison: Comparison, plural: str) -> str:
    ranking = comparison.ranking
    if ranking.p_value is None:
        return NO_FRIEDMAN
    friedman = f"Friedman, {p_clause(ranking.p_value, ranking.alpha)}"
    if not ranking.significant:
        return f"The differences are not significant ({friedman})."
    rivals, at = ranking.differs.iloc[0].drop(ranking.leaders), level(ranking.alpha)
    subject, pronoun = (f"{ranking.leaders[0]} is", "it") if len(ranking.leaders) == 1 else ("They are", "them")
    if not rivals.any():
        return f"The {plural} differ ({friedman}), but Nemenyi's test separates none from {pronoun} at {at}."
    tests = f"({friedman}; Nemenyi at {at})"
    if rivals.all():
        return f"{subject} significantly ahead of all the others {tests}."
    beaten, close = rivals.index[rivals].tolist(), rivals.index[~rivals].tolist()
    ahead = listed(beaten) if len(beaten) <= max(3, len(close)) else f"{len(beaten)} others"
    others = listed(close, last="or") if len(close) <= max(3, len(beaten)) else f"the other {len(close)}"
    return f"{subject} significantly ahead of {ahead}, but not of {others} {tests}."


def verdict(comparison: Comparison | None, measure: str, plural: str = "detectors") -> str:
    """Who won, and whether significantly."""
    if comparison is None:
        return NO_RESULTS
    names, datasets = comparison.ranking.mean_ranks.index, len(comparison.scores)
    if len(names) == 1:
        mean = f"{MEASURE_NAMES[measure]} of {comparison.scores[names[0]].mean():.3f}"
        return f"{names[0]} has a mean {mean} over {counted(datasets, 'dataset')}, and no rival to rank against."
    if len(names) == 2:
        untested = f" {no_wilcoxon(comparison.alpha)}" if comparison.duel.p_value is None else ""
        return pair_verdict(names[0], names[1], comparison.duel) + untested
    return f"{_standing(comparison, measure, plural)} {_significance(comparison, plural)}"


def holm_verdict(ranking: Ranking) -> str:
    """Empty unless Friedman's test finds a difference."""
    if not ranking.significant:
        return ""
    test, first = "Wilcoxon's test with Holm's correction", ranking.mean_ranks.index[0]
    if ranking.datasets < ranking.holm_datasets:
        return f"{test} needs {ranking.holm_datasets} datasets to tell so many apart."
    apart = ranking.differs.iloc[0].sum() or "none"
    return f"{test} separates {first} from {apart} of the other {len(ranking.mean_ranks) - 1}."


def lead_in_short(comparison: Comparison) -> str:
    """Whether the lead is significant, in a few words."""
    ranking, rivals = comparison.ranking, comparison.scores.shape[1] - len(comparison.leaders)
    if comparison.scores.shape[1] == 1:
        return "no rival"
    is_duel = comparison.scores.shape[1] == 2
    if (comparison.duel if is_duel else ranking).p_value is None:
        return UNTESTED
    beaten = int(comparison.duel.significant if is_duel else ranking.differs.iloc[0].sum())
    return f"significantly ahead of {beaten} of {counted(rivals, 'rival')}" if beaten else "no significant lead"


def pair_in_short(test: PairTest) -> str:
    if test.p_value is None:
        return UNTESTED
    if not test.significant:
        return "no significant difference"
    return f"significantly {'better' if test.signed_rank_sum > 0 else 'worse'}"


def omissions(comparison: Comparison | None) -> str:
    """What a comparison had to leave out, if anything."""
    parts = []
    if comparison and comparison.left_out:
        parts.append(f"Left out for lack of results: {listed(comparison.left_out, 12)}.")
    if comparison and comparison.tasks_left_out:
        used = comparison.cells["task_number"].nunique()
        parts.append(f"Based on the {used:,} of {used + comparison.tasks_left_out:,} tasks where all have a result.")
    if comparison and comparison.lacking:
        parts.append(f"Some results are lacking for {listed(comparison.lacking)}.")
    return " ".join(parts)
