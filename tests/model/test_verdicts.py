import pytest

from tests.model import arranged, verdicts

CASES = verdicts.CASES | arranged.CASES


@pytest.mark.parametrize("name", CASES)
def test_false_alarms_stay_low_and_the_fault_is_caught(name):
    assert not verdicts.judge({name: CASES[name]})
