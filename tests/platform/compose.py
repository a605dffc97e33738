"""Runs docker/compose.yaml without Docker: each service's own command, settings and health check, as a process.

Only addresses and paths are changed. PostgreSQL's set-up stands in for that of its image.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from occ.services.secrets import ensure_secrets
from occ.services.settings import read_settings
from occ.services.supervisor import Service, Supervisor, local_page
from tests.platform.airflow_api import BRISK
from tests.platform.lab import ROOT, free_ports, program

PORTS = ("5432", "6379", "5000", "8080", "8333", "18333", "8888", "18888", "9333", "19333", "9340", "19340")
WITH_STORE = {"COMPOSE_PROFILES": "store", "OCC_STORE": "s3://occ"}


def compose_config(secrets, **settings):
    """What Compose itself makes of the file."""
    command = [program("docker-compose"), "--file", ROOT / "docker/compose.yaml", "--env-file", secrets, "config"]
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"], **settings})


class Cluster:
    def __init__(self, lab, **settings):
        self.lab, self.ports = lab, dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        ensure_secrets(lab.folder / "secrets.env")
        self.secrets = read_settings(lab.folder / "secrets.env")
        self.services = yaml.safe_load(compose_config(lab.folder / "secrets.env", **settings).stdout)["services"]
        for folder in ("logs", "airflow", "objects"):
            (lab.folder / folder).mkdir()
        self.supervisor = Supervisor(lab.folder / "logs")
        self.database = Path(tempfile.mkdtemp())
        self.postgres_tools = Path(program("initdb", str(max(Path("/usr/lib/postgresql").glob("*/bin"), default=""))))

    def local(self, text):
        text = re.sub(r"^postgres$|\b(redis|mlflow|api-server|seaweedfs)(?=:\d)", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: str(self.ports[port[0]]), text)
        text = text.replace("/var/lib/occ", str(self.lab.home)).replace("/var/lib", str(self.lab.folder))
        return text.replace("/opt/occ", str(ROOT)).replace("0.0.0.0", "127.0.0.1").replace("$$", "$")

    def environment(self, name):
        given = self.services[name]["environment"]
        own = {key: self.local(value) for key, value in given.items()}
        own["PATH"] = f"{Path(sys.executable).parent}:{self.postgres_tools.parent}:{os.environ['PATH']}"
        return self.lab.environment | own | BRISK | {"no_proxy": "127.0.0.1"}

    def start(self, name, label=None, *options, **settings):
        command = [*map(self.local, self.services[name]["command"]), *options]
        self.supervisor.start(Service(label or name, command, self.environment(name) | settings))

    def is_healthy(self, name):
        check = self.services[name]["healthcheck"]["test"]
        script = self.local(check if isinstance(check, str) else check[-1])
        return not subprocess.run(script, shell=True, env=self.environment(name), capture_output=True).returncode

    def wait_for(self, *names):
        for name in names:
            self.supervisor.wait_until(lambda name=name: self.is_healthy(name))

    def start_postgres(self):
        environment, unprivileged = self.environment("postgres"), []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.database, "postgres")
            unprivileged = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
        script = f"""
            cd {shlex.quote(str(self.database))}
            echo "$POSTGRES_PASSWORD" > password
            initdb --no-sync --auth scram-sha-256 --username "$POSTGRES_USER" --pwfile password data
            exec postgres -D data -h 127.0.0.1 -p {self.ports["5432"]} -k ''
        """
        self.supervisor.start(Service("postgres", [*unprivileged, "sh", "-ec", script], environment))
        self.wait_for("postgres")
        creation = ["psql", "--set", "ON_ERROR_STOP=1", "--file", ROOT / "docker/databases.sql", "postgres"]
        subprocess.run(creation, env=self.environment("mlflow"), check=True, capture_output=True)

    def start_store(self):
        program("weed")
        self.start("seaweedfs")
        self.supervisor.wait_until(lambda: local_page(self.ports["8333"], "/healthz") is not None)
        self.wait_for("seaweedfs")

    def kill(self, name):
        self.supervisor.kill(name)
        self.supervisor.running.pop(name)[1].wait()

    def store_login(self):
        settings = self.environment("worker")
        return {name: value for name, value in settings.items() if name.startswith("AWS_")}

    def stop(self):
        self.supervisor.kill()
        self.supervisor.stop()
        shutil.rmtree(self.database)
