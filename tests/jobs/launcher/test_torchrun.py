"""Under a real torchrun, in a network that has only loopback."""
from pathlib import Path

import pytest
from harness import SCRIPT, TRAINRUN, run, tool
from python_jobs import loopback_only
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]


def torchrun(processes, *command, before=(), status=0):
    return run(*loopback_only(), *before, tool("torch", "torchrun"), "--nproc-per-node", processes, "--master-addr", "127.0.0.1",
               "--no-python", *command, SCRIPT, "describe", "log a 1", status=status, timeout=200)


@pytest.mark.parametrize("command", [(), (TRAINRUN,), (TRAINRUN, "-n", 2)], ids=["program", "wrapper", "supervisor"])
def test_several_processes_are_refused(command):
    job = torchrun(2, *command, status=1)
    assert "torchrun has started 2 processes" in job.err and "trainrun -n 2" in job.err
    assert not Path("train_results").exists()


def test_so_are_those_inside_a_rank():
    assert "torchrun has started 2 processes" in torchrun(2, before=[TRAINRUN], status=1).err
    assert only_trial().record["status"] == "failed"


@pytest.mark.parametrize("command, ranks", [((), 1), ((TRAINRUN, "-n", 2), 2)], ids=["program", "supervisor"])
def test_a_single_process_is_a_whole_job(command, ranks):
    assert [o["size"] for o in torchrun(1, *command).objects()] == [ranks] * ranks
    assert only_trial().record["status"] == "finished"
