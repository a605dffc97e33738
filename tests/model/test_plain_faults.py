"""Faults that anyone would see, beside columns that make distances blind to them."""

import re

import numpy as np
import pandas as pd
import pytest

from occ import AutoOneClass, load


def orders(rng, count, factor=1.0):
    quantity, price = rng.integers(1, 10, count), rng.choice([0.99, 2.5, 4.99, 19.99, 120], count)
    country = rng.choice([f"land {letter}" for letter in "abcdefghijklmnopqrst"], count, p=np.arange(1, 21) / 210)
    return pd.DataFrame(
        {"quantity": quantity, "price": price, "total": (factor * quantity * price).round(2), "country": country}
    )


def circuits(rng, count, factor=1.0):
    volts, ohms = rng.uniform(1, 50, count), rng.lognormal(3, 1, count)
    amps = factor * volts / ohms * rng.normal(1, 0.005, count)
    return pd.DataFrame({"volts": volts, "ohms": ohms, "amps": amps}).join(pd.DataFrame(rng.random((count, 6))))


@pytest.mark.parametrize(("rows", "column"), [(orders, "total"), (circuits, "amps")])
def test_an_amount_that_is_not_the_product_of_its_parts(rows, column, tmp_path):
    rng = np.random.default_rng(0)
    AutoOneClass().fit(rows(rng, 800)).save(tmp_path / "model.occ")
    model = load(tmp_path / "model.occ")
    faulty = model.explain(rows(rng, 100, 1.15))
    assert (model.predict(rows(rng, 2000)) == -1).mean() < 0.02 and faulty.is_outlier.mean() > 0.95
    value, expected = re.match(rf"{column} = (\S+) is high for .* \(about (\S+) expected", faulty.reason[0]).groups()
    assert float(value) / float(expected) == pytest.approx(1.15, abs=0.03)
    assert np.isfinite(model.outlier_score(rows(rng, 3).assign(**{column: [0, -1, np.nan]}))).all()


def test_flags_that_were_set_once_do_not_hide_a_wild_reading():
    rng = np.random.default_rng(0)
    good = np.c_[rng.normal(size=(600, 2)), rng.random((600, 50)) < 0.01, np.eye(600)[:, ::100]]
    wild = np.c_[rng.normal(size=(100, 2)) + np.array([7, 0]), rng.random((100, 50)) < 0.01, np.zeros((100, 6))]
    assert (AutoOneClass().fit(good).predict(wild) == -1).mean() > 0.9
