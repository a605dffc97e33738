"""More cases for tests/model/verdicts.py's judge: groups, time, sorted files, copies and diluted faults."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tests.model.verdicts import hours, noise

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def units(r, first, sizes, shift=0):
    table = noise(r, len(sizes), 4).loc[np.repeat(range(len(sizes)), sizes)].reset_index(drop=True)
    table += 0.15 * noise(r, len(table), 4)
    return table.assign(v0=table.v0 + shift), first + np.repeat(range(len(sizes)), sizes)


def grouped(r, name, spell, count=250, size=lambda r, count: r.integers(2, 9, count)):
    parts = [units(r, first, size(r, count), shift) for first, shift in ((1, 0), (1000, 0), (2000, 9))]
    return [table.assign(**{name: list(map(spell, ids))}) if name else table for table, ids in parts]


def smooth(r, rows, columns, memory):
    return pd.DataFrame(
        lfilter([np.sqrt(1 - memory**2)], [1, -memory], r.normal(size=(rows + 500, columns)), axis=0)[500:]
    ).add_prefix("v")


def spiked(table, column, size):
    """The first rows, each of which now jumps from the one before."""
    return table.assign(**{column: table[column] + size * (-1) ** np.arange(len(table))})[:100]


@case
def patients_with_uneven_visits(r):
    good, *rest = grouped(r, "patient", "p-{}".format)
    return good.sample(frac=1, random_state=0), *rest


@case
def subjects_by_number(r):
    return grouped(r, "subject", int)


@case
def shuffled_subjects_by_number(r):
    good, *rest = grouped(r, "subject", int)
    return good.sample(frac=1, random_state=0), *rest


@case
def readings_in_runs_without_an_id(r):
    return grouped(r, None, None)


@case
def few_large_batches(r):
    return grouped(r, "batch_id", "B{}".format, 120, lambda r, count: np.full(count, 20))


@case
def random_walk_without_a_clock(r):
    table = noise(r, 4000).assign(level=r.normal(size=4000).cumsum())
    return table[:2000], table[2000:], spiked(table[2000:], "level", 6)


@case
def steady_trend(r):
    table = noise(r, 4000).assign(when=hours(0, 4000), wear=np.arange(4000) / 300 + r.normal(size=4000))
    return table[:1500], table[2500:], table[2500:2600].assign(v0=9.0)


@case
def total_without_a_clock(r):
    load = r.normal(50, 5, 3000)
    table = noise(r, 3000).assign(load=load, meter=load.cumsum())
    return table[:1500], table[1500:], table[1500:1600].assign(meter=(3 * load[:100]).cumsum())


@case
def counter_of_rare_events(r):
    table = noise(r, 3000).assign(when=hours(0, 3000), starts=r.poisson(0.3, 3000).cumsum())
    return table[:1500], table[1500:], table[1500:1600].assign(starts=np.arange(100) * 30)


@case
def machines_that_each_wander(r):
    parts = [smooth(r, 900, 3, 0.995).assign(when=hours(0, 900), machine=name) for name in ("ash", "elm", "oak", "yew")]
    table = pd.concat(parts).sort_values("when", kind="stable")
    return table[:2000], table[2000:], table[2000:2200].assign(v1=lambda rows: rows.v1 + (np.arange(200) // 4 % 2))


@case
def newest_row_first(r):
    table = smooth(r, 4000, 4, 0.995).assign(when=hours(0, 4000))
    return table[:2000][::-1], table[2000:], spiked(table[2000:], "v0", 1)


def daily(r, count):
    when = hours(0, count)
    is_busy = (when.hour >= 8) & (when.hour < 18) & (when.day_of_week < 5)
    return noise(r, count, 2).assign(
        when=when.strftime("%d.%m.%Y %H:%M"), load=20 + 40 * is_busy + r.normal(0, 2, count)
    ), is_busy


@case
def normal_only_at_another_hour(r):
    table, is_busy = daily(r, 3000)
    return table[:1500], table[1500:], table[1500:][~is_busy[1500:]][::7].assign(load=60.0)


@case
def lone_rows_of_a_wandering_log(r):
    table = smooth(r, 6000, 3, 0.995).assign(when=hours(0, 6000), flow=r.normal(size=6000))
    return table[:2000], table[2000:].sample(frac=1, random_state=0), table[2000::40].assign(flow=9.0)


@case
def small_shift_that_lasts(r):
    table = smooth(r, 4000, 3, 0.9).assign(when=hours(0, 4000), flow=r.normal(size=4000))
    return table[:2000], table[2000:], table[2000:2200].assign(flow=lambda rows: rows.flow + 2.7)


@case
def sensor_that_has_stuck(r):
    table = smooth(r, 4000, 3, 0.9).assign(when=hours(0, 4000))
    return table[:2000], table[2000:], table[2000:2200].assign(v1=0.25)


@case
def few_kinds_of_message_beside_a_number(r):
    def rows(count, kinds):
        return noise(r, count, 2).assign(
            message=[f"job {at} {r.choice(kinds)} on the main line" for at in r.integers(999, size=count)]
        )

    return rows(600, ["started", "ended", "paused"]), rows(1000, ["started", "ended", "paused"]), rows(100, ["crashed"])


@case
def receipt_without_its_closing_words(r):
    items = "apples bread milk cheese rice beans tea coffee soap eggs flour jam honey salt".split()  # noqa: SIM905

    def texts(count, end):
        return [f"order of {' '.join(r.choice(items, r.integers(4, 30)))} {end}" for _ in range(count)]

    return texts(500, "payment confirmed"), texts(500, "payment confirmed"), texts(50, "")


def related(r, count, gap=0.0):
    size, kind = r.normal(size=count), r.choice(list("abc"), count)
    offset = pd.Series(kind).map({"a": 0, "b": 4, "c": 8})
    return noise(r, count, 2).assign(
        size=size, weight=size + r.normal(gap, 0.2, count), kind=kind, heat=offset + r.normal(size=count)
    )


@case
def sorted_by_a_measurement(r):
    return related(r, 1500).sort_values("size"), related(r, 1000), related(r, 100, 1.5)


@case
def sorted_by_a_category_and_a_measurement(r):
    return related(r, 1500).sort_values(["kind", "size"]), related(r, 1000), related(r, 100, 1.5)


@case
def sorted_by_a_kind_that_has_no_column(r):
    return tuple(
        rows.drop(columns="kind")
        for rows in (related(r, 1500).sort_values("kind"), related(r, 1000), related(r, 100, 1.5))
    )


@case
def every_row_exported_twice(r):
    return pd.concat([noise(r, 500, 8)] * 2), noise(r, 1000, 8), noise(r, 100, 8).assign(v0=9.0)


@case
def unseen_pair_of_many_levels(r):
    def rows(count, offsets):
        user = r.integers(150, size=count)
        return pd.DataFrame(
            {"user": [f"u{u}" for u in user], "host": [f"h{h}" for h in (user + r.choice(offsets, count)) % 150]}
        )

    return rows(8000, [0, 1]), rows(1000, [0, 1]), rows(200, range(5, 100))


@case
def one_wild_column_among_very_many(r):
    return noise(r, 600, 300), noise(r, 600, 300), noise(r, 50, 300).assign(v7=8.0)


@case
def reading_beside_rare_flags(r):
    def rows(count):
        return noise(r, count, 2).join(pd.DataFrame(1 * (r.random((count, 25)) < 0.01)).add_prefix("flag"))

    return rows(1500), rows(1000), rows(100).assign(v0=6.5)


@case
def all_sensors_blank_where_one_often_is(r):
    def rows(count):
        return noise(r, count, 6).mask(r.random((count, 6)) < 0.03)

    return rows(1500), rows(1000), rows(100).assign(v0=np.nan, v1=np.nan, v2=np.nan, v3=np.nan)


@case
def two_of_forty_sensors_part(r):
    def rows(count, gap):
        level = r.normal(size=count)
        return noise(r, count, 38).assign(left=level, right=2 * level + r.normal(gap, 0.05, count))

    return rows(1000, 0), rows(1000, 0), rows(200, 0.4)


@case
def groups_with_codes_of_their_own(r):
    tables = grouped(r, "unit_id", "unit {}".format, 120, lambda r, count: np.full(count, 12))
    return [table.assign(short="u" + table.unit_id.str[5:], long="code " + table.unit_id) for table in tables]


@case
def a_dozen_numbered_machines_one_after_another(r):
    def rows(first, count, size, shift=0):
        table, ids = units(r, first, np.full(count, size))
        return table.assign(machine=ids, **noise(r, len(table), 2).add_prefix("own_") + shift)

    return rows(1, 14, 100), rows(100, 100, 10), rows(300, 10, 10, shift=30)


@case
def a_scale_that_ends_in_a_word(r):
    def rows(count, *levels):
        return noise(r, count, 2).assign(children=r.choice(levels or ["0", "1", "2", "3+"], count))

    return rows(1000), rows(1000), rows(100, "unknown")
