"""Runs commands for the benchmarks, and prints their table."""
import json
import os
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

Figures = dict[str, float]
TOOLS = Path(os.environ.get("TEST_TOOLS_DIR", Path.home() / ".cache/libtrain-tools"))
PEERS = Path(__file__).resolve().parent / "peers"
FAKECLUSTER = Path(__file__).resolve().parents[1] / "tests/tools/fakecluster"
# Python frameworks look up outside addresses, so they get a network with nothing but loopback.
ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@dataclass
class Row:
    figure: str
    unit: str
    ours: float
    baseline_name: str
    baseline: Optional[float]
    most_ratio: Optional[float] = None
    least_ratio: Optional[float] = None

    def print(self) -> None:
        against = f"{self.baseline_name}: not run (needs --peers)"
        if self.baseline is not None:
            ratio = self.ours / self.baseline
            against = f"{self.baseline:9.4g} {self.baseline_name:<34} ratio {ratio:<8.3g}"
            if self.most_ratio is not None:
                against += f"target <= {self.most_ratio:<8.3g}{'met' if ratio <= self.most_ratio else 'MISSED'}"
            if self.least_ratio is not None:
                against += f"target >= {self.least_ratio:<8.3g}{'met' if ratio >= self.least_ratio else 'MISSED'}"
        print(f"{self.figure:<44}{self.ours:9.4g} {self.unit:<5}{against}", flush=True)


def run(*command: object, env: Optional[dict[str, str]] = None, status: int = 0) -> Figures:
    """Returns every figure that the command printed as JSON, and its wall time."""
    began = time.monotonic()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=600,
                          stdin=subprocess.DEVNULL, env={**os.environ, **(env or {})})
    figures = {"wall_s": time.monotonic() - began, "ended_at": time.time()}
    if done.returncode != status:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    for line in done.stdout.splitlines():
        if line.startswith("{"):
            figures.update(json.loads(line))
    return figures


def medians(runs: int, measure: Callable[[], Figures]) -> Figures:
    samples = [measure() for _ in range(runs)]
    return {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}


def peer_python(name: str, *packages: str) -> Path:
    python = TOOLS / name / "bin/python"
    if not python.exists():
        run("micromamba", "create", "--yes", "--prefix", TOOLS / name, "--channel", "conda-forge", *packages)
    return python


def torch_python() -> Path:
    return peer_python("torch", "python=3.11", "pytorch-cpu", "safetensors", "numpy", "tensorboard")


def only_trial() -> Path:
    (trial,) = Path("train_results").glob("*/*")
    return trial


def forget_trials() -> None:
    shutil.rmtree("train_results", ignore_errors=True)
