"""Runs one script again and again, with a fault at each point in turn."""
import concurrent.futures
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import FAULTY, FEWER_COMPONENTS, NO_DEVICES, SANITIZERS, TRAINCTL, alone, mpirun, run, trainrun

# "ci" is every point of the main sweeps, but for jansson's; or "all". A sanitizer's build is too slow for more than "few".
POINTS = os.environ.get("TEST_FAULT_POINTS", "few" if SANITIZERS else "ci")
SIDE_BY_SIDE = 6  # runs with a failing disk mostly wait
RESUME = {"TRAIN_EXPERIMENT": "script", "TRAIN_RESUME": 1, "TRAIN_KEEP": 2, "TRAIN_SAMPLE_EVERY": 0,
          **NO_DEVICES, **FEWER_COMPONENTS}


class Run:
    """One job with a fault, in a directory of its own. With flags, it is under trainrun."""

    def __init__(self, ranks, script, faults, seed=None, flags=()):
        self.directory = Path(tempfile.mkdtemp(dir="."))
        self.storage = self.directory / "train_results"
        if seed:
            shutil.copytree(seed, self.storage)
            # A trial that another program ran in another directory would not be continued.
            for record in self.storage.glob("*/*/trial.json"):
                record.write_text(record.read_text().replace(f'"{Path.cwd()}"', f'"{self.directory.resolve()}"'))
        # The log is read by module, since naming Open MPI's own leaks would take a second.
        leaks = ("detect_leaks=1:symbolize=0:malloc_context_size=2:exitcode=0:handle_segv=0:"
                 f"log_path={self.directory.resolve()}/leaks")
        options = {"env": {**RESUME, **faults, "LSAN_OPTIONS": leaks}, "program": FAULTY, "cwd": self.directory}
        if flags:
            self.job = trainrun(ranks, script, *flags, status=None, **options)
        else:
            self.job = alone(script, status=None, **options) if ranks == 1 else mpirun(ranks, script, status=None, **options)
        self.fired = (self.directory / "fault-fired").exists()

    def counts(self):
        return [int(path.read_text()) for path in self.directory.glob("fault-count")]

    def check_no_leak(self):
        for log in self.directory.glob("leaks.*"):
            text = log.read_text()
            assert not re.search("AddressSanitizer: [a-zA-Z]|runtime error|ThreadSanitizer", text), text
            ours = [leak for leak in text.split("\n\n")
                    if re.match(r"\s*Direct leak.*\n.*\n +#1 .*(script_with_faults|libjansson)", leak)]
            assert not ours, "\n".join(ours)

    def ctl(self, *arguments, status=0):
        return run(TRAINCTL, *arguments, "--storage", self.storage, status=status)

    def resume(self, script, status=0):
        return alone(script, env=RESUME, cwd=self.directory, status=status)


def sweep(ranks, script, faults, check, seed=None, main=False, points=4, flags=()):
    """Calls `check` with each Run. A first run, with no fault, counts the points."""
    whole = Run(ranks, script, {**faults, "FAULT_AT": 1 << 30}, seed, flags)
    assert whole.job.status == 0, whole.job.err
    (count,) = whole.counts()
    wanted = {"few": points, "ci": count if main and faults["FAULT_ON"] != "json" else 15, "all": count}[POINTS]
    stride = max(1, count // wanted)

    def attempt(point):
        one = None
        try:
            check(one := Run(ranks, script, {**faults, "FAULT_AT": point}, seed, flags))
        except (Exception, pytest.fail.Exception) as error:
            return f"point {point} of {count}: {error}\n{one and one.directory.resolve()}\n{one and one.job.err[-1500:]}"
        shutil.rmtree(one.directory)
        return one.fired

    with concurrent.futures.ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        outcomes = list(pool.map(attempt, range(1 + stride // 2, count + 1, stride)))
    failures = [outcome for outcome in outcomes if isinstance(outcome, str)]
    assert not failures, f"{len(failures)} failed:\n" + "\n".join(failures[:8])
    print(f"{len(outcomes)} of {count} points")
    assert sum(outcomes) > len(outcomes) / 2, "most faults did not fire"


def lose_unsynced(one, loss):
    """The log has a line for each sync: the inode, its size, and for a directory its names."""
    log = one.directory / "fault-syncs"
    syncs = [line.split("/") for line in log.read_text().splitlines()] if log.exists() else []
    sizes = {int(inode): int(size) for inode, size, *_ in syncs}
    names = {(int(inode), name) for inode, _, *entries in syncs for name in entries}
    for path in sorted([one.storage, *one.storage.rglob("*")], reverse=True) if one.storage.exists() else []:
        facts = path.stat()
        if loss == "names" and (path.parent.stat().st_ino, path.name) not in names:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif path.is_file():
            os.truncate(path, min(sizes.get(facts.st_ino, 0), facts.st_size))
            if loss == "zeros":
                os.truncate(path, facts.st_size)
