import os
import sys

import pytest

from occ.errors import OccError
from occ.services.supervisor import Service, Supervisor
from tests.platform.lab import is_alive, wait_for

LEAVES_A_CHILD = "import subprocess; subprocess.Popen(['sleep', '600'], start_new_session=True)"


def service(script):
    return Service("fickle", [sys.executable, "-c", script], dict(os.environ))


def test_a_service_that_keeps_dying_is_given_up(tmp_path):
    supervisor, told = Supervisor(tmp_path), []
    supervisor.start(service(LEAVES_A_CHILD))
    with pytest.raises(OccError, match=r"fickle keeps stopping.*fickle\.log"):
        supervisor.watch(told.append)
    [last_child] = supervisor.processes()
    supervisor.stop()
    assert len(told) == 2 and not is_alive(last_child)


def test_a_service_that_dies_while_starting_is_named(tmp_path):
    supervisor = Supervisor(tmp_path)
    supervisor.start(service("raise SystemExit(3)"))
    with pytest.raises(OccError, match="fickle stopped while starting"):
        supervisor.wait_until(lambda: False)


def test_a_new_supervisor_ends_what_its_forerunner_left_and_nothing_else(tmp_path):
    (tmp_path / "other").mkdir()
    forerunner, other = Supervisor(tmp_path), Supervisor(tmp_path / "other")
    for supervisor in (forerunner, other):
        supervisor.start(service("import time; time.sleep(600)"))
    [left], [unrelated] = (wait_for(supervisor.processes, "a start") for supervisor in (forerunner, other))
    Supervisor(tmp_path).kill()
    assert not is_alive(left) and is_alive(unrelated)
    for supervisor in (forerunner, other):
        supervisor.stop()
