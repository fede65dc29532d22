"""Points a second into an MLflow server on SQLite, in four ways. Usage: TRAINCTL TRIAL, in a network with only loopback."""
import http.client
import json
import os
import signal
import statistics
import subprocess
import sys
import time
import uuid
from typing import Any, Callable

for variable in [name for name in os.environ if name.startswith("MLFLOW_") or name.lower().endswith("_proxy")]:
    del os.environ[variable]
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")

import mlflow  # noqa: E402

PORT = 5000
URL = f"http://127.0.0.1:{PORT}"
ROUNDS, CLIENT_STEPS = 4, 200  # an even number, so that each way goes first as often
NOT_METRICS = {"step", "timestamp", "time_total_s", "training_iteration", "spread"}

trainctl, trial = sys.argv[1:]
with open(f"{trial}/result.json") as file:
    lines = [json.loads(line) for line in file]
steps = [{name: value for name, value in line.items() if name not in NOT_METRICS} for line in lines]
points = [{"key": name, "value": value, "step": line["step"], "timestamp": round(line["timestamp"] * 1000)}
          for line, values in zip(lines, steps) for name, value in values.items()]


def post(call: str, body: dict[str, Any]) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    connection.request("POST", f"/api/2.0/mlflow/{call}", json.dumps(body).encode(), {"Content-Type": "application/json"})
    response = connection.getresponse()
    assert response.status == 200, response.read()
    connection.close()


def by_sync(experiment: str) -> float:
    """The whole command counts, with its start and the making of the run."""
    began = time.perf_counter()
    subprocess.run([trainctl, "sync", trial, "--mlflow", URL, "--experiment", experiment], check=True, stdout=sys.stderr)
    return time.perf_counter() - began


def by_rest(experiment: str) -> float:
    run_id = client.create_run(client.get_experiment_by_name(experiment).experiment_id).info.run_id
    began = time.perf_counter()
    for first in range(0, len(points), 1000):
        post("runs/log-batch", {"run_id": run_id, "metrics": points[first:first + 1000]})
    return time.perf_counter() - began


def by_client(experiment: str, synchronous: bool) -> float:
    with mlflow.start_run(experiment_id=client.get_experiment_by_name(experiment).experiment_id):
        began = time.perf_counter()
        for sending in [mlflow.log_metrics(values, step, synchronous=synchronous)
                        for step, values in enumerate(steps[:CLIENT_STEPS])]:
            if sending:
                sending.wait()
        return time.perf_counter() - began


def rate(send: Callable[[str], float], count: int) -> float:
    experiment = uuid.uuid4().hex
    experiment_id = client.create_experiment(experiment)
    seconds = send(experiment)
    (run,) = client.search_runs([experiment_id])
    assert sum(len(client.get_metric_history(run.info.run_id, key)) for key in run.data.metrics) == count
    return count / seconds


server = subprocess.Popen([sys.executable, "-m", "mlflow", "server", "--port", str(PORT), "--workers", "1",
                           "--backend-store-uri", f"sqlite:///{uuid.uuid4().hex}.db"], stdout=sys.stderr, start_new_session=True)
try:
    while True:
        assert server.poll() is None, "the server has ended"
        try:
            post("experiments/search", {"max_results": 1})
            break
        except OSError:
            time.sleep(0.2)
    mlflow.set_tracking_uri(URL)
    client = mlflow.MlflowClient()
    few = sum(map(len, steps[:CLIENT_STEPS]))
    figures = {"client_per_s": rate(lambda experiment: by_client(experiment, True), few),
               "async_client_per_s": rate(lambda experiment: by_client(experiment, False), few)}
    # In turns, since the database slows down as it grows.
    rates: dict[Callable[[str], float], list[float]] = {by_sync: [], by_rest: []}
    for turn in range(ROUNDS):
        for way in (by_rest, by_sync) if turn % 2 else (by_sync, by_rest):
            rates[way].append(rate(way, len(points)))
    figures.update(sync_per_s=statistics.median(rates[by_sync]), rest_per_s=statistics.median(rates[by_rest]))
    print(json.dumps(figures))
finally:
    os.killpg(server.pid, signal.SIGKILL)
