"""Several people on the MLflow server of docker/compose.yaml, with its logins and permissions."""

import shutil
from contextlib import closing

import pytest
import requests

from occ.services.supervisor import local_page
from occ.tracking.client import connect, survive_outage
from occ.tracking.experiments import experiment_id
from occ.tracking.registry import add_version
from tests.platform.compose import Cluster
from tests.platform.lab import RUNS, Lab, assert_each_run_once

pytestmark = pytest.mark.services


def login(name):
    return {"MLFLOW_TRACKING_USERNAME": name, "MLFLOW_TRACKING_PASSWORD": f"the password of {name}"}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    cluster = Cluster(Lab(tmp_path_factory.mktemp("server")))
    try:
        cluster.start_postgres()
        cluster.start("mlflow")
        cluster.supervisor.wait_until(lambda: local_page(cluster.ports["5000"], "/health"))
        address = f"http://127.0.0.1:{cluster.ports['5000']}"
        for name in ("one", "two"):
            user = {"username": name, "password": login(name)["MLFLOW_TRACKING_PASSWORD"]}
            admin = ("admin", cluster.secrets["OCC_ADMIN_PASSWORD"])
            requests.post(f"{address}/api/2.0/mlflow/users/create", json=user, auth=admin).raise_for_status()
        yield address
    finally:
        cluster.stop()


@pytest.fixture
def client_of(address, monkeypatch):
    def client_of(name):
        for variable, value in (login(name) | {"MLFLOW_TRACKING_URI": address}).items():
            monkeypatch.setenv(variable, value)
        return connect()

    return client_of


def test_two_logins_run_one_study_and_each_keeps_their_runs(address, client_of, first_run, tmp_path):
    for name, repeats in (("one", "2"), ("two", "1")):
        with closing(Lab(tmp_path / name)) as lab:
            shutil.copytree(first_run / "home/units", lab.home / "units")
            lab.environment |= login(name) | {"MLFLOW_TRACKING_URI": address}
            assert "MLflow was not" not in lab.occ("run", lab.spec, "--repeats", repeats).stderr
    client = client_of("one")
    experiments = {each.name[:10]: each for each in client.search_experiments(filter_string="name LIKE 'small%'")}
    assert experiments.keys() == {"small", "small (two"}
    for experiment in experiments.values():
        assert_each_run_once(client.search_runs([experiment.experiment_id], run_view_type=3), RUNS)


def test_each_home_and_each_login_has_one_experiment_of_a_name(client_of, tmp_path, monkeypatch):
    def find(home, name):
        monkeypatch.setenv("OCC_HOME", str(tmp_path / home))
        client = client_of(name)
        client.create_run(experiment := experiment_id(client, "occ-fit"))
        return experiment

    people = [("a", "one"), ("b", "one"), ("a", "two"), ("c", "two")]
    first = [find(*each) for each in people]
    assert len(set(first)) == 4 and first == [find(*each) for each in people]


def test_an_experiment_that_occ_did_not_make_is_left_alone(client_of):
    client = client_of("one")
    assert client.create_experiment("theirs") != experiment_id(client, "theirs")


def test_a_refusal_is_not_said_to_mend_itself(client_of):
    def register(name):
        client = client_of(name)
        add_version(client, client.create_run(experiment_id(client, "models")), "line")

    register("one")
    for name in ("two", "nobody"):
        outage = survive_outage(lambda name=name: register(name), "The next run adds the rest.").outage
        assert "refuses this login" in outage and "next run" not in outage
