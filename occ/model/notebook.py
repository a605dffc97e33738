"""Tables and sentences as HTML that takes its look from the notebook around it."""

from collections.abc import Iterable, Sequence
from html import escape

Section = tuple[str, Sequence[Sequence[str]], Sequence[str]]  # a title, a table under its header, and sentences


def html_of(sections: Iterable[Section]) -> str:
    parts = []
    for title, table, sentences in sections:
        rows = (
            "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in row)
            for tag, row in zip(["th", *["td"] * len(table)], table, strict=False)
        )
        parts.append(f"<p><b>{escape(title)}</b></p>" * bool(title))
        parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>" * bool(table))
        parts += [f"<p>{escape(sentence)}</p>" for sentence in sentences]
    # The classes keep a pair of dollar signs in a user's text from being set as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
