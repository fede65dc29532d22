"""`trainctl ls` of 10,000 trials, beside a plain read of the same files."""
import json
import os
import random
import resource
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from harness import Figures, Row, only_trial, run

TRIALS = 10_000
ROUNDS = 9
FILES = "trial.json", "params.json", "overview.json"


def make_trials(build: Path) -> None:
    """A real trial, and copies that differ from it as a sweep's trials would."""
    run(build / "bin/trainrun", "-n", 2, "--set", "lr=0.1", build / "bench/bench_logging")
    original = only_trial()
    record, params, overview = (json.loads((original / name).read_text()) for name in FILES)
    chance = random.Random(0)
    for index in range(1, TRIALS):
        record.update(id=f"{chance.getrandbits(32):08x}", name=f"sweep_{index:05}", created=record["created"] + chance.random())
        params.update(lr=10 ** chance.uniform(-5, -1), batch=chance.choice([32, 64, 128]), seed=index)
        for metric in overview["metrics"].values():
            metric["min"], metric["last"], metric["max"] = sorted(chance.random() for _ in range(3))
        copy = original.with_name(f"{record['name']}_{record['id']}")
        copy.mkdir()
        (copy / "trial.json").write_text(json.dumps(record, indent=2))
        (copy / "params.json").write_text(json.dumps(params, indent=2))
        (copy / "overview.json").write_text(json.dumps(overview, separators=(",", ":")))
    os.sync()


def timed(*command: object) -> Figures:
    def cpu_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu_before, began = cpu_s(), time.monotonic()
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return {"wall_s": time.monotonic() - began, "cpu_s": cpu_s() - cpu_before}


def rows(build: Path, with_peers: bool) -> Iterator[Row]:
    make_trials(build)
    ls = [str(build / "bin/trainctl"), "ls"]
    read = [str(build / "bench/bench_plain_read"), "train_results", *FILES]
    listed = subprocess.run(["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *ls], capture_output=True, check=True).stdout
    if listed.count(b"\n") != TRIALS + 1 or run(*read)["files"] != TRIALS * len(FILES):
        raise SystemExit("not every trial was listed and read")

    # In turns, so that both see the same load on the machine.
    rounds = [{"ls": timed(*ls), "json": timed(*ls, "--json"), "read": timed(*read)} for _ in range(ROUNDS)]

    def median(command: str, figure: str) -> float:
        return statistics.median(one[command][figure] for one in rounds)

    plain = "a plain read of the same files"
    yield Row("trainctl ls of 10,000 trials", "s", median("ls", "wall_s"), plain, median("read", "wall_s"), 3)
    yield Row("its CPU time, over all threads", "s", median("ls", "cpu_s"), "the plain read's", median("read", "cpu_s"))
    yield Row("the same with --json", "s", median("json", "wall_s"), plain, median("read", "wall_s"))
