"""One `occ up`, used and disturbed in turn. The last test stops it."""

import email
import io
import json
import re
import stat
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import requests
from aiosmtpd.controller import Controller
from playwright.sync_api import expect, sync_playwright

from occ.services.settings import read_settings
from occ.services.supervisor import Supervisor
from tests.platform.airflow_api import DAGS, Up
from tests.platform.lab import DEADLINE, SPEC, Lab, free_ports, is_alive, program, wait_for

pytestmark = pytest.mark.services


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        parts = email.message_from_bytes(envelope.content).walk()
        self.append(b"".join(part.get_payload(decode=True) or b"" for part in parts).decode())
        return "250 OK"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    lab, mailbox, (mail_port, *ports) = Lab(tmp_path_factory.mktemp("up")), Mailbox(), free_ports(3)
    mail_server = Controller(mailbox, "127.0.0.1", mail_port, ready_timeout=DEADLINE)
    mail_server.start()
    (lab.folder / "watched.toml").write_text(SPEC.replace('"sklearn-iris", ', ""))
    letter = {"to": "team@localhost", "from_email": "occ@localhost", "subject": "occ"}
    letter["html_content"] = "{{ exception | e }}"
    lab.environment |= {
        "OCC_NIGHTLY_STUDY": "watched.toml",
        "OCC_NIGHTLY_SCHEDULE": "* * * * * */5",  # every five seconds
        "OCC_NIGHTLY_NOTIFIERS": json.dumps({"airflow.providers.smtp.notifications.smtp.SmtpNotifier": letter}),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True",
        "AIRFLOW_CONN_SMTP_DEFAULT": f"smtp://127.0.0.1:{mail_port}?disable_ssl=true&disable_tls=true",
    }
    up, supervisor = Up(lab, ports), Supervisor(lab.home / "airflow/services")
    try:
        airflow = up.ready()
        yield SimpleNamespace(lab=lab, up=up, airflow=airflow, mailbox=mailbox, processes=supervisor.processes)
    finally:
        lab.close()
        supervisor.kill()
        mail_server.stop()


def test_from_the_form_to_the_report_and_the_trials_in_a_browser(stack):
    airflow, lab = stack.airflow, stack.lab
    assert airflow.dags() == DAGS
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_context(viewport={"width": 1400, "height": 900}).new_page()
        page.context.set_default_timeout(DEADLINE * 1000)
        page.goto(f"{airflow.address}/dags/occ_benchmark")
        page.locator("input[name=username]").fill("admin")
        page.locator("input[name=password]").fill(airflow.password)
        page.keyboard.press("Enter")
        page.get_by_text("start_report").first.wait_for()
        page.get_by_role("button", name="Trigger").first.click()
        form = page.get_by_role("dialog")
        for name, text in {"datasets": "sklearn-iris", "detectors": "lof, parzen", "criteria": "sds"}.items():
            form.locator(f"#element_{name}").fill(text)
        form.get_by_role("button", name="Trigger").last.click()
        page.wait_for_url("**/runs/**")
        benchmark = page.url
        page.goto("about:blank")
        assert airflow.outcome(airflow.next_run("occ_benchmark")) == "success"
        report = airflow.next_run("occ_report")
        assert airflow.outcome(report) == "success"
        airflow.link(report, "report")
        page.goto(f"{airflow.address}/{report.replace('dagRuns', 'runs')}/tasks/report/details")
        page.goto(page.get_by_role("link", name="MLflow").get_attribute("href"))
        shown = page.frame_locator("iframe").first
        assert "demo" in shown.locator("h1").inner_text()
        assert "parzen" in shown.locator("table").first.inner_text().lower()

        page.goto(benchmark)
        page.get_by_role("table").get_by_role("link", name="compute").click()
        page.get_by_role("link", name="Details").click()
        page.goto(page.get_by_role("link", name="MLflow").get_attribute("href"))
        for name in ("dataset", "detector"):
            expect(page.locator(f'[role=columnheader][col-id="params.`{name}`"]')).to_be_in_viewport(
                ratio=1, timeout=DEADLINE * 1000
            )
        page.get_by_role("link", name="parzen sds, sklearn-iris type1").click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("trials.html", exact=True).click()
        results = pd.read_csv(io.StringIO(lab.occ("results", "demo").stdout)).query("detector == 'parzen'")
        shown.locator("select").select_option(index=len(results) - 1)
        chosen = json.loads(results["params"].iloc[-1])
        winner = shown.locator("tr.winner td").all_inner_texts()
        assert winner[1] == f"{chosen['width']:.4g}" and winner[-1] == f"{results['roc_auc'].iloc[-1]:.4f}"
        assert shown.locator("tbody tr").count() == 28 and shown.locator("circle.winner").count() == 2

        wrong = airflow.trigger("occ_benchmark", datasets="glas", detectors="knm")
        assert airflow.outcome(wrong) == "failed"
        page.set_viewport_size({"width": 1280, "height": 640})
        page.goto(f"{airflow.address}/{wrong.replace('dagRuns', 'runs')}/tasks/plan")
        cause = page.get_by_text(re.compile("Did you mean 'glass'.*Did you mean 'knn'", re.DOTALL)).last
        expect(cause).to_be_in_viewport(timeout=60_000)
        browser.close()
    assert {run.data.params.get("dataset") for run in lab.runs("demo")} == {"sklearn-iris", None}


def test_the_scheduler_killed_mid_unit(stack, undisturbed):
    airflow, lab, reports = stack.airflow, stack.lab, stack.airflow.runs("occ_report")
    with lab.sabotage("hang"):
        run = airflow.trigger("occ_benchmark", study="small.toml")
        [worker] = lab.hanging_workers()
        kept = lab.units()
        [scheduler] = [each for each in stack.processes("scheduler") if each.ppid() == stack.up.process.pid]
        scheduler.kill()
        wait_for(lambda: "scheduler stopped, and was started again" in stack.up.output.read_text(), "a restart")
        assert not is_alive(worker)
    assert airflow.outcome(run) == "success"
    assert max(task["try_number"] for task in airflow.tasks(run) if task["task_id"] == "compute") > 1
    assert airflow.outcome(airflow.next_run("occ_report", reports)) == "success"
    assert kept.items() <= lab.units().items()
    lab.assert_undisturbed(undisturbed)


def test_a_scheduled_night_passes_and_then_fails_on_a_worse_detector(stack):
    airflow = stack.airflow
    airflow.pause("occ_nightly", False)
    first = airflow.next_run("occ_nightly")
    assert airflow.outcome(first) == "success" and not stack.mailbox
    # The sample of a small study holds one unit a detector, and here every unit is on the wine data.
    with stack.lab.sabotage("worse"):
        second = airflow.next_run("occ_nightly", [first])
        assert airflow.outcome(second) == "failed"
        airflow.pause("occ_nightly")
    assert {airflow.call(run)["run_type"] for run in (first, second)} == {"scheduled"}
    assert "knn on sklearn-wine: ROC AUC fell from" in airflow.log(second, "check")
    assert "knn on sklearn-wine: ROC AUC fell from" in wait_for(lambda: stack.mailbox, "the e-mail")[0]


def test_ingest_fit_and_score(stack):
    airflow, files = stack.airflow, stack.lab.home / "files"
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["heat", "speed"])
    rows.to_csv(files / "good.csv", index=False)
    (files / "new.csv").write_text("heat,speed\n0.1,0.2\n40,0\n")
    fit, ingest = airflow.trigger("occ_fit"), airflow.trigger("occ_ingest", datasets="sklearn-wine")
    assert (airflow.outcome(fit), airflow.outcome(ingest)) == ("success", "success")
    assert airflow.outcome(airflow.trigger("occ_score")) == "success"
    assert pd.read_csv(files / "scores.csv")["is_outlier"].tolist() == [False, True]
    assert stack.lab.runs("occ-fit")[0].info.run_id in airflow.link(fit, "fit")
    assert [run.data.params["rows"] for run in stack.lab.runs("occ datasets")] == ["178"]


@pytest.mark.parametrize(
    ("dag", "fields", "message"),
    [
        ("occ_benchmark", {"detector": "knn"}, "Did you mean"),
        ("occ_fit", {"file": "../airflow/login.json"}, "is not inside"),
    ],
)
def test_bad_input_fails_at_once_and_says_why(stack, dag, fields, message):
    run = stack.airflow.trigger(dag, **fields)
    assert stack.airflow.outcome(run) == "failed"
    [task] = [task for task in stack.airflow.tasks(run) if task["state"] == "failed"]
    assert task["try_number"] == 1 and message in stack.airflow.log(run, task["task_id"])


def test_a_benchmark_in_which_every_unit_fails_is_red(stack):
    with stack.lab.sabotage("raise"):
        fields = {"name": "broken", "datasets": "sklearn-wine", "detectors": "knn", "criteria": "fixed", "repeats": 1}
        run = stack.airflow.trigger("occ_benchmark", study="small.toml", **fields)
        assert stack.airflow.outcome(run) == "failed"
    assert "no result at all. The commonest reason: RuntimeError: broken" in stack.airflow.log(run, "start_report")


def test_a_second_start_and_a_busy_port_get_one_line(stack, new_lab):
    [again] = stack.lab.occ(*stack.up.arguments, code=1).stderr.splitlines()
    [busy] = new_lab.occ(*stack.up.arguments, code=1).stderr.splitlines()
    assert "already running" in again and str(stack.up.ports[0]) in busy and "--airflow-port" in busy
    assert stack.airflow.dags() == DAGS


def test_only_loopback_only_with_a_login_and_no_secret_in_sight(stack):
    family = psutil.Process(stack.up.process.pid).children(recursive=True)
    pids = {process.pid for process in family}
    listening = {each.laddr for each in psutil.net_connections() if each.status == "LISTEN" and each.pid in pids}
    assert {ip for ip, _ in listening} == {"127.0.0.1"} and {port for _, port in listening} > set(stack.up.ports)
    address, wrong = stack.airflow.address, {"username": "admin", "password": "admin"}
    assert requests.get(f"{address}/api/v2/dags").status_code == 401
    assert requests.post(f"{address}/auth/token", json=wrong).status_code == 401
    folder = stack.lab.home / "airflow"
    private = (folder, folder / "secrets.env", folder / "login.json")
    assert [stat.S_IMODE(path.stat().st_mode) for path in private] == [0o700, 0o600, 0o600]
    logs = "".join(path.read_text() for path in stack.lab.folder.rglob("*.log"))
    assert "Starting the scheduler" in logs
    assert not [name for name, secret in read_settings(folder / "secrets.env").items() if secret in logs]


def test_ctrl_c_during_a_study_leaves_nothing_running(stack):
    for stale in stack.lab.orders.glob("hanging-*"):
        stale.unlink()
    with stack.lab.sabotage("hang"):
        stack.airflow.trigger("occ_benchmark", study="small.toml", name="cut", repeats=3)
        workers = stack.lab.hanging_workers()
        family = psutil.Process(stack.up.process.pid).children(recursive=True)
        assert workers[0] in family
        assert stack.up.interrupt() == 0
        assert not list(filter(is_alive, family))
