"""How fast trainctl sync fills an MLflow server, beside plain REST batches and MLflow's own client."""
from pathlib import Path
from typing import Iterator

from harness import ISOLATED, PEERS, Row, forget_trials, only_trial, peer_python, run

STEPS = 5000


def rows(build: Path, with_peers: bool) -> Iterator[Row]:
    if not with_peers:
        print("trainctl sync: not run (needs --peers, for an MLflow server)")
        return
    forget_trials()
    run(build / "bin/trainrun", "-n", 1, build / "bench/bench_logging", "flood", STEPS)
    python = peer_python("mlflow", "python=3.11", "mlflow=3.*")
    rates = run(*ISOLATED, python, PEERS / "mlflow_rates.py", build / "bin/trainctl", only_trial())
    ours = rates["sync_per_s"] / 1e3
    yield Row("points into MLflow, by trainctl sync", "k/s", ours, "plain REST batches", rates["rest_per_s"] / 1e3,
              least_ratio=0.9)
    yield Row("the same", "k/s", ours, "MLflow's client", rates["client_per_s"] / 1e3, least_ratio=10)
    yield Row("the same", "k/s", ours, "MLflow's client, asynchronous", rates["async_client_per_s"] / 1e3)
