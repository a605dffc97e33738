"""CSV that is safe to open in a spreadsheet: text cannot become a formula, and numbers stay numbers."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occ.data.tables import cells

_FORMULA_START = r"^\s*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}]|^[\t\r]"
# A spreadsheet set to semicolons or tabs starts a new cell there, whatever the quotation marks say.
_FORMULA_INSIDE = r'([;\t\n\r])([ "]*(?:[=@]|[-+][^0-9 ]|[-+][0-9][^\s]*[|!(]))'


def _field(column: pa.Array) -> pa.Array:
    text = cells.as_text(column).cast(pa.string()).fill_null("")
    if not cells.matches(text, r"^-?[0-9]*\.?[0-9]*(?:[0-9]e[-+]?[0-9]+)?$").all():
        formula = cells.matches(text, _FORMULA_START) & ~cells.matches(
            pc.utf8_trim(text, " "), f"^-$|{cells.ANY_NUMBER}"
        )
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
        text = pc.replace_substring_regex(text, _FORMULA_INSIDE, r"\1'\2")
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(cells.matches(text, '[",;\t\r\n]'), quoted, text)
    return text


def csv_bytes(columns: Mapping[str, pa.Array], *, header: bool) -> bytes:
    """Comma-separated UTF-8 lines. Text that a spreadsheet would run gets an apostrophe in front."""
    rows = pc.binary_join_element_wise(*map(_field, columns.values()), ",")
    lines = pc.binary_join_element_wise(rows, "\n", "")
    offsets = np.frombuffer(lines.buffers()[1], np.int32, len(lines) + 1)
    body = bytes(lines.buffers()[2][offsets[0] : offsets[-1]]) if len(lines) else b""
    if not header:
        return body
    return ",".join(_field(pa.array(list(columns), pa.string())).to_pylist()).encode() + b"\n" + body
