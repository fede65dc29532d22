"""A real MLflow server, in a network that has nothing but loopback."""
import json
import os
import subprocess
from pathlib import Path

from harness import AS_ROOT, TRAINCTL, Job, need, tool

DIRECT, GATEWAY, TLS_GATEWAY = "http://127.0.0.1:5000", "http://127.0.0.1:5001", "https://127.0.0.1:5002"
NOBODY = "http://127.0.0.1:5003"
ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def is_callers_setting(variable):
    return variable.startswith("MLFLOW_") or variable.lower().endswith("_proxy")


class Mlflow:
    """An unknown method calls the function of that name in mlflow_inside.py."""

    def __init__(self, directory, *server_flags):
        python = tool("mlflow", "python")
        need(subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0, "a network namespace", AS_ROOT)
        environment = {name: value for name, value in os.environ.items() if not is_callers_setting(name)}
        environment.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
                           PYTHONDONTWRITEBYTECODE="")
        self.directory = directory
        with open(directory / "log", "w") as log:
            self.process = subprocess.Popen([*ISOLATED, python, Path(__file__).with_name("mlflow_inside.py"), *server_flags],
                                            cwd=directory, env=environment,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)
        self.inside = ["nsenter", "--target", self.process.pid, "--user", "--net", "--preserve-credentials"]
        self.await_server()

    def __getattr__(self, function):
        def call(*arguments):
            print(json.dumps([function, arguments]), file=self.process.stdin, flush=True)
            answer = self.process.stdout.readline()
            assert answer, (self.directory / "log").read_text()[-3000:]
            return json.loads(answer)
        return call

    def close(self):
        self.process.communicate()

    def start_sync(self, *words, url=GATEWAY, before=(), **options):
        return Job(*self.inside, *before, TRAINCTL, "sync", *words, *(["--mlflow", url] if url else []), **options)

    def sync(self, *words, status=0, **options):
        return self.start_sync(*words, **options).wait(status, timeout=120)

    def all_runs(self, deleted=False):
        """Of the test's own experiment, as MLflow's client reads them."""
        return self.runs(os.environ["TRAIN_EXPERIMENT"], deleted)

    def only_run(self):
        (run,) = self.all_runs()
        return run

    def has(self, name, count):
        return any(len(run["points"].get(name, [])) == count for run in self.all_runs())
