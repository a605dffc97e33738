"""Starts processes, starts again those that die, and leaves none behind.

Airflow's tasks leave their process group and outlive their parents, so processes are found by a mark in their
environment. That also finds those left by a supervisor that was killed.

supervisord leaves such processes running: see test_a_service_that_keeps_dying_is_given_up.
"""

import contextlib
import http.client
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from occ.errors import OccError

MARK = "OCC_SERVICE"
POLL_SECONDS = 0.3
START_SECONDS = 600
STOP_SECONDS = 8
MAX_DEATHS, DEATH_WINDOW_SECONDS = 3, 600


@dataclass(frozen=True)
class Service:
    name: str
    command: list[str]
    environment: dict[str, str]


def local_page(port: int, path: str, body: str | None = None, **headers: str) -> bytes | None:
    """The body of a successful answer from this machine. No proxy is asked."""
    try:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.read() if response.status in (200, 201) else None
    except (OSError, http.client.HTTPException):
        return None


class Supervisor:
    """`logs` gets a file for each service. Its path is also what tells this supervisor's processes from others'."""

    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.running: dict[str, tuple[Service, subprocess.Popen]] = {}

    def log_of(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def _launch(self, service: Service) -> subprocess.Popen:
        # Without SPT_NOENV, a process that sets its title wipes the mark.
        marks = {MARK: str(self.logs / service.name), "SPT_NOENV": "1"}
        with self.log_of(service.name).open("ab") as log:
            return subprocess.Popen(
                service.command,
                env=service.environment | marks,
                cwd=self.logs,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self, *services: Service) -> None:
        for service in services:
            self.running[service.name] = service, self._launch(service)

    @contextlib.contextmanager
    def alongside(self, step: Service) -> Iterator[None]:
        """Runs a command to its end while the block runs."""
        process = self._launch(step)
        yield
        if process.wait():
            raise OccError(f"The step {step.name} failed. See {self.log_of(step.name)}")

    def processes(self, name: str | None = None) -> list[psutil.Process]:
        """The live processes of one service, or of all, with their descendants."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                mark = Path(process.environ().get(MARK, ""))
                if mark.parent == self.logs and name in (None, mark.name) and process.pid != os.getpid():
                    found.append(process)
        return found

    def _dead(self) -> list[Service]:
        return [service for service, process in self.running.values() if process.poll() is not None]

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            for service in self._dead():
                raise OccError(f"{service.name} stopped while starting. See {self.log_of(service.name)}")
            if time.monotonic() > deadline:
                raise OccError(f"The services were not ready after {START_SECONDS} s. See the logs in {self.logs}")
            time.sleep(POLL_SECONDS)

    def watch(self, tell: Callable[[str], None]) -> None:
        """Returns only by an exception: an interrupt, or a service that keeps dying."""
        deaths: list[tuple[str, float]] = []
        while True:
            for service in self._dead():
                name, now = service.name, time.monotonic()
                deaths = [death for death in deaths if now - death[1] < DEATH_WINDOW_SECONDS] + [(name, now)]
                if sum(other == name for other, _ in deaths) >= MAX_DEATHS:
                    raise OccError(f"{name} keeps stopping, so all services were stopped. See {self.log_of(name)}")
                self.kill(name)
                self.start(service)
                tell(f"{name} stopped, and was started again. See {self.log_of(name)}")
            time.sleep(POLL_SECONDS)

    def kill(self, name: str | None = None) -> None:
        while found := self.processes(name):
            for process in found:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(POLL_SECONDS)

    def stop(self) -> None:
        """The scheduler would wait for its tasks, so what has not ended by a deadline is killed."""
        for _, process in self.running.values():
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        while len(self._dead()) < len(self.running) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self.kill()
        for _, process in self.running.values():
            process.wait()
        self.running.clear()
