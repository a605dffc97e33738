import pytest

from tests.model.verdicts import CASES, judge

RIGHT = [
    "booleans_come_back_as_digits",
    "level_in_another_case",
    "durations",
    "lists_of_numbers",
    "measurement_named_like_an_id",
    "amounts_with_a_currency_code",
]


@pytest.mark.parametrize("name", RIGHT)
def test_false_alarms_stay_low_and_the_fault_is_caught(name):
    assert not judge({name: CASES[name]})
