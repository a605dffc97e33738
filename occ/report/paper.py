"""A LaTeX document that compiles as it is: the main table and the rank diagrams of each watched measure."""

from collections.abc import Mapping

from occ.metrics import WATCHED
from occ.report import wording
from occ.report.exports import as_latex, latex_text
from occ.report.findings import Findings
from occ.report.rank_diagram import rank_diagram_pdf
from occ.report.ranks import rank_caption
from occ.report.scenario import heat_map

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=1.5cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\belowcaptionskip}{4pt}
\sloppy
\begin{document}"""
FIGURE = r"""\begin{figure}[!ht]
\centering
\includegraphics[width=0.6\linewidth,height=0.4\textheight,keepaspectratio]{%s}
\caption{%s}
\end{figure}"""


def paper_files(name: str, heading: str, sentences: list[str], by_measure: Mapping[str, Findings]) -> dict[str, bytes]:
    """The document, called `name`, and its figures."""
    parts, files = [PREAMBLE, rf"\section*{{{latex_text(heading)}}}", latex_text(" ".join(sentences))], {}
    criterion = by_measure["roc_auc"].headline
    for found in (by_measure[measure] for measure in WATCHED):
        if (comparison := found.detectors[criterion]) is None:
            continue
        title = wording.MEASURE_NAMES[found.measure]
        verdict = [
            wording.verdict(comparison, found.measure),
            wording.holm_verdict(comparison.holm),
            wording.omissions(comparison),
        ]
        parts += [rf"\subsection*{{By {latex_text(title)}}}", latex_text(" ".join(verdict))]
        parts.append(as_latex(heat_map(found, criterion), fitted=True).replace("{table}", "{table}[!ht]", 1))
        rankings = {"ranks": comparison.ranking} if comparison.scores.shape[1] > 2 else {}
        for kind, ranking in (
            rankings | ({"ranks-holm": comparison.holm} if comparison.ranking.significant else {})
        ).items():
            files[file := f"{found.file_name(criterion, kind)}.pdf"] = rank_diagram_pdf(ranking, comparison.lacking)
            parts.append(FIGURE % (file, latex_text(f"By {title}. {rank_caption(comparison, ranking, 'detectors')}")))
        parts.append(r"\clearpage")
    return files | {name: "\n\n".join([*parts, "\\end{document}\n"]).encode()}
