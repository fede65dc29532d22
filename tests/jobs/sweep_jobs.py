"""Writes sweeps' files, and reads their plans."""
import json
from pathlib import Path

from harness import trainrun

GOAL = {"metric": "score", "mode": "min"}


def sweep(text=None, **keys):
    Path("sweep.yaml").write_text(text or json.dumps(keys))
    return "--sweep", "sweep.yaml"


def planned(*flags):
    lines = trainrun(1, "", *flags, "--dry-run").out.splitlines()
    return [json.loads(line.split(": ", 1)[1]) for line in lines if line.startswith("trial")]


def best_params():
    (best,) = Path().glob("train_results/*/*.sweep/best.json")
    return json.loads(best.read_text())
