"""Each fault hits real processes. No finished work may be lost, and the end must be that of an undisturbed run."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from occ.services.supervisor import local_page
from occ.tracking.client import QUIET_SETTINGS
from tests.platform.lab import FIXTURES, SPEC, UNITS, free_ports, is_alive, program, wait_for


def assert_resumes(lab, undisturbed):
    kept = lab.units()
    assert 0 < len(kept) < UNITS
    assert f"{UNITS - len(kept)} units computed, {len(kept)} reused, 0 failed" in lab.occ("run", lab.spec).stderr
    assert kept.items() <= lab.units().items()
    lab.assert_undisturbed(undisturbed)


def test_occ_run_killed_mid_unit(lab, undisturbed):
    with lab.sabotage("hang"):
        run = lab.start("run", lab.spec, "--jobs", "1")
        [worker] = lab.hanging_workers()
        run.kill()
        wait_for(lambda: not is_alive(worker), "the orphaned worker to end")
    assert_resumes(lab, undisturbed)


def test_worker_killed_mid_unit(lab, undisturbed):
    with lab.sabotage("hang"):
        run = lab.start("run", lab.spec, "--jobs", "1")
        lab.hanging_workers()[0].kill()
    messages = lab.finish(run).stderr
    assert "knn failed on sklearn-wine" in messages and f"{UNITS - 1} units computed, 0 reused, 1 failed" in messages
    assert "1 units computed" in lab.occ("run", lab.spec).stderr
    pd.testing.assert_frame_equal(lab.results(), undisturbed, check_exact=True)
    assert {run.info.status for run in lab.runs(deleted_too=False)} == {"FINISHED"}


@pytest.mark.parametrize(("order", "limit"), [("hang", "unit_seconds = 8"), ("hog", "unit_gigabytes = 1")])
def test_a_unit_over_its_limit_fails_alone(lab, undisturbed, order, limit):
    lab.spec.write_text(f"{SPEC}{limit}\nmax_tasks = 1")
    with lab.sabotage(order):
        messages = lab.occ("run", lab.spec, "--repeats", "1", "--jobs", "1").stderr
    assert "knn failed on sklearn-wine" in messages and f"Raise {limit.split()[0]}" in messages
    kept = lab.units()
    lab.spec.write_text(SPEC)
    lab.occ("run", lab.spec)
    assert kept and kept.items() <= lab.units().items()
    pd.testing.assert_frame_equal(lab.results(), undisturbed, check_exact=True)


def test_ctrl_c_mid_unit(lab):
    with lab.sabotage("hang"):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        run = lab.launch([*lab.command, "run", lab.spec, "--jobs", "1"], start_new_session=True, **pipes)
        [worker] = lab.hanging_workers()
        os.killpg(run.pid, signal.SIGINT)  # a terminal tells the whole group
        assert lab.finish(run, code=1).stderr.split()[-1] == "Aborted!"
        assert not is_alive(worker)


@pytest.mark.parametrize("daemon", [False, True], ids=["no main guard", "daemonic, like a Celery task"])
def test_units_run_from_a_plain_script_on_one_thread_and_print_to_stderr(new_lab, daemon):
    (new_lab.folder / "script.py").write_text(
        "import multiprocessing\n"
        "from occ.study.run import run_units\n"
        "from occ.study.spec import load_spec\n"
        "from occ.workflows.studies import start_study\n"
        f"multiprocessing.current_process().daemon = {daemon}\n"
        f"print(run_units(start_study(load_spec({str(new_lab.spec)!r}), print), jobs=1).computed)"
    )
    new_lab.environment |= {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    with new_lab.sabotage("chatter"):
        script = new_lab.launch([sys.executable, "script.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        done = new_lab.finish(script)
    assert done.stdout == f"{UNITS}\n" and set(done.stderr.splitlines()) == {"threads: 1"}


def test_a_full_disk(lab, undisturbed):
    alone = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*alone, "mount", "-t", "tmpfs", "none", lab.orders]).returncode:
        pytest.skip("this system lets no user mount a small file system")
    script = f"""
        mkdir home/units saved && mount -t tmpfs -o size=64k none home/units
        {shlex.join([*lab.command, "run", str(lab.spec), "--jobs", "1"])}; code=$?
        cp -a home/units/. saved && exit $code
    """
    full = lab.launch([*alone, "sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    [message] = lab.finish(full, code=1).stderr.splitlines()
    assert "No space left on device" in message and "finished work is kept" in message
    (lab.folder / "saved").replace(lab.home / "units")
    assert not list((lab.home / "units").glob(".*"))
    assert_resumes(lab, undisturbed)


def test_truncated_units_are_computed_again(lab, undisturbed):
    lab.occ("run", lab.spec)
    first, second = sorted((lab.home / "units").iterdir())[:2]
    first.write_bytes(first.read_bytes()[:500])
    second.write_bytes(b"")
    assert f"2 units computed, {UNITS - 2} reused" in lab.occ("run", lab.spec).stderr
    lab.assert_undisturbed(undisturbed)


def test_a_truncated_model_is_refused_and_earlier_scores_stay(new_lab):
    model, scores = new_lab.folder / "cut.occ", new_lab.folder / "scores.csv"
    model.write_bytes((FIXTURES / "v1/models/line/model.occ").read_bytes()[:-200])
    scores.write_text("earlier")
    [message] = new_lab.occ(
        "score", model, FIXTURES / "v1/models/line/rows.csv", "-o", scores, code=1
    ).stderr.splitlines()
    assert "cut.occ" in message and "cut short" in message and scores.read_text() == "earlier"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_command_leaves_no_file(new_lab, ending):
    model, out = FIXTURES / "v1/models/line", new_lab.folder / "out"
    header, *rows = (model / "rows.csv").read_text().splitlines(keepends=True)
    (new_lab.folder / "many.csv").write_text(header + "".join(rows) * 200_000)
    out.mkdir()
    command = new_lab.start("score", model / "model.occ", "many.csv", "-o", out / "scores.csv")
    descriptors = Path(f"/proc/{command.pid}/fd")
    wait_for(lambda: str(out) in subprocess.getoutput(f"ls -l {descriptors}"), "the output to be opened")
    command.send_signal(ending)
    assert "Traceback" not in command.communicate()[1] and command.returncode and not list(out.iterdir())


def test_ctrl_c_in_a_callback_of_the_compiler_is_not_swallowed(new_lab):
    (new_lab.folder / "compiles.py").write_text(
        "import signal\n"
        "from llvmlite.binding import ExecutionEngine as Engine\n"
        "honest = Engine._find_module_ptr\n"
        "Engine._find_module_ptr = lambda *arguments: signal.raise_signal(signal.SIGINT) or honest(*arguments)\n"
        "from occ.geometry.jit import jit\n"
        "print(jit(lambda x: x + 1)(1))"
    )
    run = new_lab.launch([sys.executable, "compiles.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert run.communicate()[0] == "" and run.returncode == -signal.SIGINT


def test_two_first_runs_at_once_on_one_store(new_lab, undisturbed):
    with new_lab.sabotage("hang"):
        runs = [new_lab.start("run", new_lab.spec, "--jobs", "1") for _ in range(2)]
        new_lab.hanging_workers(2)
    for run in runs:
        assert "MLflow was not updated" not in new_lab.finish(run).stderr
    new_lab.assert_undisturbed(undisturbed)


def test_two_first_starts_at_once_share_one_mlflow_store(new_lab):
    script = (
        "from occ.tracking import client, experiments; print(experiments.experiment_id(client.connect(), 'shared'))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    starts = [new_lab.launch([sys.executable, "-c", script], **pipes) for _ in range(2)]
    answers = {new_lab.finish(start).stdout.strip() for start in starts}
    assert answers == {new_lab.mlflow().get_experiment_by_name("shared").experiment_id}


@pytest.mark.services
def test_mlflow_down_during_a_study(lab, undisturbed):
    [port] = free_ports(1)
    command = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{lab.home}/mlflow/mlflow.db"]
    settings = lab.environment | QUIET_SETTINGS | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def start_server():
        server = lab.launch(command, env=settings)
        wait_for(lambda: local_page(port, "/health"), "MLflow")
        return server

    lab.environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"
    with lab.sabotage("hang"):
        run, server = lab.start("run", lab.spec, "--jobs", "1"), start_server()
        lab.hanging_workers()
        server.terminate()
        server.wait()
    during = lab.finish(run)
    assert "MLflow was not updated" in during.stderr and "Report: " in during.stdout
    start_server()
    assert f"0 units computed, {UNITS} reused" in lab.occ("run", lab.spec).stderr
    lab.assert_undisturbed(undisturbed)
