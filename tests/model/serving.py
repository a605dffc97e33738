"""Every form in which MLflow's scoring server takes rows."""

import io
import json

import pandas as pd

RESULTS = ["outlier_score", "p_value", "is_outlier", "reason"]


def read_scores(source):
    return pd.read_csv(source, usecols=RESULTS, dtype={"reason": str}).fillna({"reason": ""})


def requests_for(rows):
    """Each form's body and content type. Numbers keep all their digits."""
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    bodies = {
        "dataframe_records": {"dataframe_records": records},
        "dataframe_split": {"dataframe_split": {"columns": list(rows), "data": [[*r.values()] for r in records]}},
        "instances": {"instances": records},
        "inputs as records": {"inputs": records},
        "inputs as columns": {"inputs": {name: [record[name] for record in records] for name in rows}},
    }
    rows.to_parquet(parquet := io.BytesIO())
    return {name: (json.dumps(body).encode(), "application/json") for name, body in bodies.items()} | {
        "csv": (rows.to_csv(index=False).encode(), "text/csv"),
        "parquet": (parquet.getvalue(), "application/vnd.apache.parquet"),
    }


def assert_same_verdicts(answer, expected, form):
    served = pd.DataFrame(json.loads(answer)["predictions"])
    pd.testing.assert_frame_equal(served, expected, check_dtype=False, obj=form)
