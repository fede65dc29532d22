"""What a Python program pays for a step of 10 scalars, and for a tracked model."""
import sys
from pathlib import Path
from typing import Iterator

from harness import ISOLATED, PEERS, Figures, Row, forget_trials, medians, only_trial, run, torch_python

# The loop of peers/torch_writer.py, on two ranks.
PROGRAM = """
import json, statistics, time
import libtrain

NAMES = [f"train/metric_{index}" for index in range(10)]
ctx = libtrain.get_context()

def log(step):
    began = time.perf_counter()
    ctx.step(step)
    for name in NAMES:
        ctx.log(name, step * 0.1234567890123457)
    return time.perf_counter() - began

times = []
for step in range(1001):
    time.sleep(0.001)
    times.append(log(step))
if ctx.get_world_rank() == 0:
    print(json.dumps({"paced_ns": statistics.median(times) * 1e9}))
"""


def rows(build: Path, with_peers: bool) -> Iterator[Row]:
    python = torch_python() if with_peers else sys.executable

    def once() -> Figures:
        forget_trials()
        figures = run(build / "bin/trainrun", "-n", 2, python, "-c", PROGRAM, env={"PYTHONPATH": str(build / "python")})
        if (only_trial() / "result.json").read_text().count('"train/metric_9":') < 1001:
            raise SystemExit("result.json does not have every step")
        return figures

    theirs = medians(3, lambda: run(*ISOLATED, python, PEERS / "torch_writer.py"))["paced_ns"] if with_peers else None
    yield Row("10 scalars from Python, 1 ms apart", "ns", medians(3, once)["paced_ns"],
              "torch's SummaryWriter", theirs, 1 / 20)


def tracking_rows(build: Path, with_peers: bool) -> Iterator[Row]:
    """Our side needs torch too."""
    if not with_peers:
        print("  not run (needs --peers)")
        return
    forget_trials()
    figures = run(*ISOLATED, build / "bin/trainrun", "-n", 2, "--keep", 1, torch_python(), PEERS / "torch_tracked.py",
                  env={"PYTHONPATH": str(build / "python"), "GLOO_SOCKET_IFNAME": "lo"})
    yield Row("training blocked by a save of a tracked model", "s", figures["blocked_s"], "torch's async_save, at best",
              figures["torch_blocked_s"], 1)
    yield Row("save_if_due from Python, with nothing due", "us", figures["idle_us"], "the budget", 5, 1)
