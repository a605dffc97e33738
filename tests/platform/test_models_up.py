"""One `occ up`, in which a model is fitted, used from the form, watched and served."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import requests
from aiosmtpd.controller import Controller
from playwright.sync_api import expect, sync_playwright

from occ.services.supervisor import Supervisor, local_page
from tests.model.production_line import FAULT_COLUMNS, faulty_rows, good_rows
from tests.model.serving import assert_same_verdicts, read_scores, requests_for
from tests.model.watched import records
from tests.platform.airflow_api import Up
from tests.platform.lab import DEADLINE, Lab, free_ports, program, wait_for
from tests.platform.test_up import Mailbox

pytestmark = pytest.mark.services

GOOD = 2000
TOMORROW = pd.concat([good_rows(GOOD, 1), *map(faulty_rows, FAULT_COLUMNS)], ignore_index=True)
TOMORROW = TOMORROW.assign(id=5000 + TOMORROW.index)  # the faults have the ids from 7000, 50 each


def assert_few_false_alarms_and_the_bore_fault_caught(scores):
    assert scores.is_outlier[:GOOD].mean() <= 0.02 and scores.is_outlier[GOOD : GOOD + 50].all()
    assert scores.reason[GOOD : GOOD + 50].str.startswith("bore_m").all()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    lab, mailbox, (mail_port, *ports) = Lab(tmp_path_factory.mktemp("models")), Mailbox(), free_ports(3)
    mail_server = Controller(mailbox, "127.0.0.1", mail_port, ready_timeout=DEADLINE)
    mail_server.start()
    letter = {"to": "team@localhost", "from_email": "occ@localhost", "subject": "occ"}
    letter["html_content"] = "{{ exception | e }}"
    lab.environment |= {
        "OCC_WATCH_SCHEDULE": "* * * * * */5",  # every five seconds
        "OCC_WATCH_NOTIFIERS": json.dumps({"airflow.providers.smtp.notifications.smtp.SmtpNotifier": letter}),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True",
        "AIRFLOW_CONN_SMTP_DEFAULT": f"smtp://127.0.0.1:{mail_port}?disable_ssl=true&disable_tls=true",
    }
    (files := lab.home / "files").mkdir()
    good_rows(1200).to_csv(files / "good.csv", index=False)
    TOMORROW.to_csv(files / "new.csv", index=False)
    up, supervisor = Up(lab, ports), Supervisor(lab.home / "airflow/services")
    try:
        airflow = up.ready()
        for dag in ("occ_fit", "occ_score"):
            airflow.pause(dag, False)
        fit = airflow.trigger("occ_fit", detector="gmm,svdd,lof", criterion="sds", register="line")
        assert airflow.outcome(fit) == "success"
        lab.mlflow().set_registered_model_alias("line", "live", "1")
        with sync_playwright() as playwright:
            context = playwright.chromium.launch(executable_path=program("chromium")).new_context(
                viewport={"width": 1400, "height": 900}
            )
            context.set_default_timeout(DEADLINE * 1000)
            parts = {"mailbox": mailbox, "processes": supervisor.processes, "browser": context}
            yield SimpleNamespace(lab=lab, up=up, airflow=airflow, files=files, fit=fit, **parts)
    finally:
        lab.close()
        supervisor.kill()
        mail_server.stop()


def test_mlflow_shows_the_members_and_the_trials_of_the_fit(stack):
    [run] = stack.lab.runs("occ-fit")
    members = run.data.params["members"].split(", ")
    assert set(members) <= {"gmm", "svdd", "lof"} and {"trials/gmm", "trials/svdd", "trials/lof"} <= {*run.data.metrics}
    with stack.browser.new_page() as page:
        page.goto(stack.airflow.link(stack.fit, "fit"))
        assert ", ".join(members) in page.get_by_text("Members chosen from").inner_text()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("trials.json", exact=True).first.click()
        page.get_by_role("columnheader", name="chosen").wait_for()
        expect(page.get_by_role("cell", name="yes")).to_have_count(len(members))


def test_two_clicks_after_the_form_show_each_fault_with_its_rows(stack):
    airflow, earlier = stack.airflow, stack.airflow.runs("occ_score")
    with stack.browser.new_page() as page:
        page.goto(f"{airflow.address}/dags/occ_score")
        page.locator("input[name=username]").fill("admin")
        page.locator("input[name=password]").fill(airflow.password)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Trigger").first.click()
        page.get_by_role("dialog").locator("#element_model").fill("models:/line@live")
        page.get_by_role("dialog").locator("#element_file").fill("new.csv")
        page.get_by_role("dialog").get_by_role("button", name="Trigger").last.click()
        page.wait_for_url("**/runs/**")
        landing = page.url
        page.goto("about:blank")  # its polling would take a core from the task
        assert airflow.outcome(run := airflow.next_run("occ_score", earlier)) == "success"
        assert_few_false_alarms_and_the_bore_fault_caught(read_scores(stack.files / "scores.csv"))
        page.goto(landing)
        page.get_by_role("cell").get_by_role("link", name="score", exact=True).first.click()
        with stack.browser.expect_page() as opened:
            page.get_by_role("link", name="report.html").click()
    with opened.value as page:
        assert page.url == airflow.link(run, "score")  # the task's button
        shown, firsts = page.frame_locator("iframe").first, set()
        shown.locator("h1").wait_for()
        for line in shown.locator(".causes .marked").all():
            expect(line).to_be_in_viewport()
            firsts |= {int(name.split()[1]) // 50 * 50 for name in line.locator(".small").inner_text().split(";")[:3]}
        assert firsts == {7000, 7050, 7100, 7150}
        shown.locator(".card", has_text="never seen").get_by_role("link").click()
        expect(shown.locator("#listed li:visible")).to_have_count(50)
        page.get_by_text("flagged.csv", exact=True).first.click()
        page.get_by_text("Previewing the first").wait_for()


def test_ten_files_arrive_and_the_scheduler_is_killed(stack):
    airflow, folder = stack.airflow, stack.files / "watch/press"
    folder.mkdir(parents=True)
    (folder / "watch.toml").write_text('model = "models:/line@live"\nquiet_seconds = 1\n')
    texts = {f"{at}.csv": good_rows(100 + at, 20 + at).to_csv(index=False) for at in range(10)}
    texts["2.csv"] = "id,bore_m\n1,0.025\n"
    texts["7.csv"] = pd.concat([good_rows(87, 2), faulty_rows("bore", 20)]).to_csv(index=False)
    for name, text in texts.items():
        (folder / name).write_text(text[:3000].strip() if name == "4.csv" else text)
    airflow.pause("occ_watch", False)
    wait_for(lambda: len(records(folder)) >= 3, "three records")
    [scheduler] = [each for each in stack.processes("scheduler") if each.ppid() == stack.up.process.pid]
    scheduler.kill()
    wait_for(lambda: "scheduler stopped, and was started again" in stack.up.output.read_text(), "a restart")
    assert len(records(folder)) < 9
    wait_for(lambda: stack.mailbox, "the e-mail")
    assert sorted(record["file"] for record in records(folder)) == sorted(texts.keys() - {"4.csv"})
    (folder / "4.csv").write_text(texts["4.csv"])
    wait_for(lambda: len(list(folder.glob("scored/records/*.told"))) == 10, "the tenth file")
    assert airflow.outcome(airflow.next_run("occ_watch", airflow.runs("occ_watch"))) == "success"
    airflow.pause("occ_watch")

    [failed] = [airflow.path(run) for run in airflow.runs("occ_watch") if run["state"] == "failed"]
    tries = {task["task_id"]: (task["state"], task["try_number"]) for task in airflow.tasks(failed)}
    assert (tries["folder.score"], tries["folder.check"]) == (("success", 2), ("failed", 1))
    [letter] = stack.mailbox
    assert [name for name in texts if name in letter] == ["2.csv", "7.csv"] and "report.html" in letter
    runs = stack.lab.runs("occ-watch-press")
    assert sorted(run.info.run_name for run in runs) == [*texts, "Trend"] and len(records(folder)) == 10
    batches = {run.info.run_name: run for run in runs}
    trend = stack.lab.mlflow().get_metric_history(batches.pop("Trend").info.run_id, "alert")
    assert sorted((point.step, point.value) for point in trend) == sorted(
        (int(run.data.params["batch"]), name in ("2.csv", "7.csv")) for name, run in batches.items()
    )
    assert batches["4.csv"].data.metrics["rows"] == 104
    with stack.browser.new_page() as page:
        page.goto(airflow.call(f"{failed}/taskInstances/folder.score/links?map_index=0")["extra_links"]["MLflow"])
        page.get_by_text("Trend (flagged)").wait_for()


def test_the_model_served_from_a_fresh_environment_gives_the_commands_verdicts(stack):
    lab, [port] = stack.lab, free_ports(1)
    environment = {name: value for name, value in lab.environment.items() if name != "PYTHONPATH"} | {
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{stack.up.ports[1]}",
        "MLFLOW_ENV_ROOT": str(lab.folder / "environments"),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    lab.occ("score", "models:/line@live", stack.files / "new.csv", "-o", "expected.csv")
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "models:/line@live", "--env-manager", "uv"]
    with (log := lab.folder / "served.txt").open("w") as output:
        server = lab.launch([*command, "-p", port], env=environment, stdout=output, stderr=output)
    wait_for(lambda: server.poll() is not None or local_page(port, "/ping") is not None, "the server")
    assert server.poll() is None, log.read_text()
    [packages] = (lab.folder / "environments").rglob("site-packages")
    assert (packages / "numba").is_dir() and not list(packages.glob("*occ*")) and "environments" in log.read_text()

    def post(body, kind):
        return requests.post(f"http://127.0.0.1:{port}/invocations", body, headers={"Content-Type": kind})

    expected = read_scores(lab.folder / "expected.csv")
    for form, request in requests_for(TOMORROW).items():
        assert_same_verdicts(post(*request).text, expected, form)
    assert_few_false_alarms_and_the_bore_fault_caught(expected)
    refusal = post(*requests_for(TOMORROW[:2].drop(columns="bore_m"))["csv"])
    assert refusal.status_code == 400 and "missing inputs ['bore_m']" in refusal.text
