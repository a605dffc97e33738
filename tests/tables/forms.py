"""One table, written as different programs and locales save it."""

import csv

import pandas as pd


def _local(frame, thousands, decimal):
    def spelt(value):
        return f"{value:,}".translate({ord(","): thousands, ord("."): decimal})

    return frame.assign(**{name: frame[name].map(spelt, na_action="ignore") for name in frame.select_dtypes(float)})


def _csv(frame, **how):
    return frame.to_csv(index=False, **how)


def _with_title_and_total(frame):
    header, first, *rest = _csv(frame).splitlines()
    gaps = "," * (frame.shape[1] - 1)
    return "\n".join(
        [f"Shift report{gaps}", "Exported:,3.1.2026", "", header, first, gaps, "  ", *rest, f"Total{gaps}"]
    )


def _dates(frame, pattern):
    return frame.assign(ts=pd.to_datetime(frame.ts).dt.strftime(pattern))


_TEXTS = {
    "plain": _csv,
    "tabs": lambda frame: _csv(frame, sep="\t"),
    "quoted": lambda frame: _csv(frame, quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "spaced": lambda frame: _csv(frame, quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "old mac": lambda frame: _csv(frame, lineterminator="\r", na_rep="#N/A"),
    "trailing separator": lambda frame: _csv(frame).replace("\n", ",\n"),
    "american": lambda frame: _csv(_local(_dates(frame, "%m/%d/%y %I:%M %p"), ",", "."), na_rep="NULL"),
    "german": lambda frame: _csv(_local(_dates(frame, "%d.%m.%Y %H:%M"), ".", ","), sep=";", na_rep="-"),
    "french": lambda frame: "sep=;\n" + _csv(_local(frame, "\u202f", ","), sep=";"),
    "white space": lambda frame: frame.assign(ts=frame.ts.str.replace(" ", "T")).to_string(
        index=False, float_format=str
    ),
    "swiss": lambda frame: _csv(_local(_dates(frame, "%d %b %Y"), "'", "."), sep=";"),
    "title and total": _with_title_and_total,
}
_PACKED = ["csv.gz", "csv.bz2", "csv.xz", "csv.zip"]
_TYPED = ["xlsx", "parquet", "jsonl", "json"]
FORMS = [*_TEXTS, "utf-16", "utf-8-sig", *_TYPED, *_PACKED, "folder"]


def write_form(frame, form, folder):
    path = folder / f"table.{form if form in _TYPED + _PACKED else 'csv'}"
    if form == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"About": ["Exported from the line"]}).to_excel(book, sheet_name="Notes", index=False)
            frame.assign(ts=pd.to_datetime(frame.ts)).to_excel(book, index=False, startrow=2, startcol=1)
    elif form == "parquet":
        frame.assign(ts=pd.to_datetime(frame.ts), line=frame.line.astype("category")).to_parquet(path)
    elif form == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif form == "json":
        frame.to_json(path, orient="records", indent=2)
    elif form in _PACKED:
        frame.to_csv(path, index=False)
    elif form == "folder":
        (path := folder / "days").mkdir()
        (path / "README.txt").write_text("One file a day.")
        (path / "1.csv").write_text(_TEXTS["plain"](frame[:25]))
        (path / "2.csv").write_text(_TEXTS["german"](frame[25:].iloc[:, ::-1].rename(columns={"line": "LINE"})))
    else:
        path.write_bytes(_TEXTS[form](frame).encode() if form in _TEXTS else _csv(frame).encode(form))
    return path
