"""With Open MPI 5, whose library has the same interface as the one that we built against."""
import os
import signal

import pytest
from harness import TRAINRUN, cluster, mpirun, start, tool, trainrun, wait_until
from test_failures import test_no_process_outlives_trainrun  # noqa: F401 (it runs here too)
from trial_files import only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]


@pytest.fixture(autouse=True)
def openmpi5(monkeypatch):
    prefix = tool("openmpi5", "mpirun").parents[1]
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{prefix}/lib")


@pytest.mark.parametrize("way", ["trainrun", "wrapper", "hosts"])
def test_a_trial_runs(way):
    script = "print a%20:%20b; for 9; log a 1,2,3; save_every 4; end"
    job = {"trainrun": lambda: trainrun(3, script), "wrapper": lambda: mpirun(3, script, TRAINRUN),
           "hosts": lambda: trainrun(3, script, "--host", "node0,node1:2", on=cluster(2))}[way]()
    trial = only_trial()
    trial.check_whole("a", [(step, 2) for step in range(9)])
    assert trial.record["versions"]["mpi"].startswith("Open MPI v5") and job.out == "a : b\n" * 3


@pytest.mark.parametrize("ending, status", [("crash", 139), ("raise 9", 137), ("vanish", 1), ("mpi_abort 7", 7)])
def test_a_failure_is_blamed(ending, status):
    job = trainrun(4, f"for 9; log a 1; #5 @1 {ending}; barrier; end", status=status)
    assert only_trial().record["failure"]["rank"] == 1
    wait_until(lambda: not job.processes())


def test_a_hang_is_named():
    assert "suspect: rank 1" in trainrun(3, "for 9; #5 @1 spin; allreduce; end", "--hang-timeout", 3, status=124).err


def test_a_slow_save_outlives_sigterm():
    job = start(2, "for 1000000; log a 1; sleep 0.01; poll 2; end")
    trial = running_trial()
    job.signal(signal.SIGTERM)
    job.wait(75)
    assert trial.checkpoints == ["checkpoint_000000"]
