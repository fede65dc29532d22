"""A lock whose holder is on another host, and is dead or only suspended."""
import fcntl
import os
import signal
from pathlib import Path

import pytest
from harness import TRAINCTL, run, start, trainrun, wait_until
from intruders import preload
from trial_files import only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "threads")]

WORK = "for 9; log loss step; save_every 3; end"
CURVE = [(step, step) for step in range(9)]


def make_remote_and_old(lock):
    """The second field of the name tells hosts apart."""
    fields = lock.name.split("-")
    fields[2] = "0"
    lock = lock.rename(lock.with_name("-".join(fields)))
    os.utime(lock, (1, 1))
    return lock


def test_a_flock_that_outlives_its_host_counts_only_where_that_cannot_happen():
    trainrun(1, WORK.replace("end", "#4 exit 3; end"), status=3)
    trial = only_trial()
    with open(trial.path / ".lock-000000aa-0-2a-1-faraway", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.utime(lock.name, (1, 1))
        assert "process 42 on faraway" in run(TRAINCTL, "repair", trial.path, status=None).err
        trainrun(1, WORK, "--resume", env=preload("like_nfs"))
    trial.check_whole("loss", CURVE)


def test_a_suspended_job_that_was_taken_for_dead_changes_nothing_when_it_wakes():
    job = start(1, "for 9; #4 await go; log loss step; save_every 3; end", "--keep", 1)
    trial = running_trial(4)
    suspended = job.processes()
    for pid in suspended:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(path.read_text().rpartition(") ")[2][0] == "T"
                           for pid in suspended for path in Path(f"/proc/{pid}").glob("task/*/stat")))
    for lock in list(trial.path.glob(".lock-*")):
        make_remote_and_old(lock)
    with open(trial.path / "result.json", "a") as interrupted_write:
        trainrun(1, WORK, "--resume", "--keep", 9, env=preload("like_nfs"))
        interrupted_write.write("from the suspended job\n")

    def files():
        """It may be ended in the middle of a save."""
        return {path: path.read_bytes() for path in trial.path.rglob("*")
                if path.is_file() and path.suffix != ".log" and "/.scratch-" not in str(path)}

    before = files()
    Path("go").touch()
    for pid in suspended:
        os.kill(pid, signal.SIGCONT)
    assert "taken over by another job" in job.wait(None).err
    assert files() == before
    trial.check_whole("loss", CURVE)
