"""A trial is `finished` only if its program ran to its end, and a job that can never end is ended."""
import os
import signal
from pathlib import Path

import pytest
from harness import WITH_MPICH, alone, parent_of, start, start_in, trainrun, wait_in, wait_until
from trial_files import only_trial, running_trial

pytestmark = pytest.mark.slow


def failure_of_trial():
    record = only_trial().record
    assert record["status"] == record["attempts"][-1]["status"] == "failed"
    return record["failure"]


@pytest.mark.about("memory", "threads")
@pytest.mark.parametrize("way, ending, ranks", [
    ("alone", "finalize; exit 3", [0]), ("mpirun", "finalize; @1 exit 3", [1]), ("mpirun", "mpi_finalize; exit 3", [0, 1, 2])])
def test_a_failure_after_finalize_is_recorded_without_trainrun(way, ending, ranks):
    wait_in(way, start_in(way, 3, "mpi multiple;" * ("mpi_" in ending) + f"log a 1; {ending}"), 3)
    failure = failure_of_trial()
    assert failure["exit_status"] == 3 and failure["rank"] in ranks and only_trial().curve("a") == [(0, 1)]


@pytest.mark.parametrize("ending", ["finalize; exit 75", "exit 143"])
def test_a_status_that_answers_a_stop_is_no_failure(ending):
    alone(f"for 9; log a 1; poll 0; #2 raise 15; end; {ending}", status=int(ending.split()[-1]))
    assert only_trial().record["status"] == "preempted"


@pytest.mark.parametrize("way, ending, status", [
    ("trainrun", "exit 0", 1), ("trainrun", "exit 5", 5), ("trainrun", "mpi_finalize", 1), ("wrapped", "exit 0", 1),
    ("mpirun", "exit 5", 5)])
def test_a_rank_that_gives_up_waits_for_nobody(way, ending, status):
    job = start_in(way, 3, "mpi multiple; for 9; log a step; #5 @1 fail no%20data; #5 @1 finalize; #5 @1 status;"
                           f"#5 @1 {ending}; #5 @1 sleep 999; barrier; end")
    wait_in(way, job, status)
    failure = failure_of_trial()
    assert (failure["rank"], failure["step"], failure["message"]) == (1, 5, "no data")
    assert "no data" in job.err and "status 1 2 the trial has failed: no data" in job.out
    assert only_trial().curve("a")[:5] == [(step, step) for step in range(5)]


@pytest.mark.parametrize("level, culprit, others, status", [
    ("multiple", 0, "", 0), ("funneled", 1, "@2 for 50; sleep 0.02; end;", 0), ("multiple", 1, "barrier;", 1)])
def test_nor_does_its_own_mpi_finalize_hang_a_job_without_trainrun(level, culprit, others, status):
    job = start_in("mpirun", 3, f"mpi {level}; log a 1; @{culprit} sleep 0.3; @{culprit} fail why; @{culprit} mpi_finalize;"
                                f"@{culprit} exit 0; {others} mpi_finalize")
    wait_in("mpirun", job, status)
    assert failure_of_trial()["message"] == "why"


def test_a_program_that_goes_on_after_giving_up_keeps_its_work():
    alone("for 4; log a step; #1 fail first; #2 fail second; end; save")
    assert failure_of_trial()["message"] == "first" and only_trial().checkpoints
    assert only_trial().curve("a") == [(step, step) for step in range(4)]


@pytest.mark.parametrize("way, level, collective, culprit, call", [
    ("trainrun", "multiple", "allreduce", 0, "train_allreduce"),
    ("trainrun", "funneled", "mpi_allreduce", 1, "MPI_Allreduce"),
    ("wrapped", "multiple", "leave_if_told", 2, "train_should_stop"),
    ("mpirun", "multiple", "allreduce", 1, "train_allreduce"),
])
def test_a_rank_that_leaves_the_others_in_a_collective_is_blamed(way, level, collective, culprit, call):
    job = start_in(way, 3, f"mpi {level}; mpi_group 0; for 9; log a 1; #5 @{culprit} exit 0; {collective}; end")
    wait_in(way, job, 1)
    failure = failure_of_trial()
    assert (failure["rank"], failure["step"]) == (culprit, 5) and f"waits for it in {call}" in failure["message"]
    assert f"rank {culprit} on {failure['host']}" in job.err
    wait_until(lambda: not job.processes())


@pytest.mark.parametrize("way", ["trainrun", "mpirun"])
def test_a_rank_that_has_only_finished_early_is_waited_for(way):
    """Rank 1 waits for rank 2 in a collective of their own, for longer than a deserted one would be given."""
    job = start_in(way, 3, "mpi multiple; mpi_group 0,1,1; for 3; barrier; end; @0 finalize; @2 sleep 4.5; mpi_allreduce;"
                           "@1 log last 1; mpi_finalize")
    job.wait()
    assert only_trial().record["status"] == "finished" and only_trial().curve("last")


@pytest.mark.parametrize("way", ["trainrun", "wrapped"])
def test_a_hang_is_noticed_while_rank_0_finalizes(way):
    job = start_in(way, 2, "for 3; log a 1; barrier; end; @1 sleep 999", "--hang-timeout", 1.5, "--sample-every", 0.2)
    wait_in(way, job, 124)
    failure = failure_of_trial()
    assert (failure["kind"], failure["rank"]) == ("hang", 1) and "rank 0: waiting in train_finalize" in job.err


def test_a_hang_is_noticed_when_every_wrapper_is_silent():
    job = start(2, "for 100000; log a 1; barrier; sleep 0.01; end", "--hang-timeout", 1)
    trial = running_trial(rows=2)
    programs = [trial.pid(rank) for rank in range(2)]
    for pid in [*map(parent_of, programs), *programs]:
        os.kill(pid, signal.SIGSTOP)
    assert "ranks 0-1: silent" in job.wait(124).err and failure_of_trial()["kind"] == "hang"
    wait_until(lambda: not job.processes())


def test_a_wrapper_that_is_killed_as_it_starts_is_a_failure_and_is_restarted():
    """Once, rank 1's wrapper never runs. Rank 0's has started by then, and gets the SIGTERM that mpirun sends."""
    if WITH_MPICH:
        pytest.skip("MPICH's mpiexec sends the other ranks no SIGTERM")
    Path("first").write_text("""#!/bin/sh
        if [ $OMPI_COMM_WORLD_RANK = 1 ] && mkdir once; then
            while [ ! -e started ]; do sleep 0.01; done
            kill -9 $$
        fi
        exec "$@"
        """)
    Path("first").chmod(0o755)
    job = trainrun(2, "touch started; log a 1", "--mpi-arg=./first", "--max-restarts", 1,
                   env={"OMPI_MCA_odls_base_sigkill_timeout": 1})
    first, second = only_trial().record["attempts"]
    assert (first["status"], first["failure"]["rank"], second["status"]) == ("failed", 1, "finished"), job.err


def test_a_stop_that_kills_only_rank_0_ends_the_job_under_the_user_s_mpirun():
    job = start_in("wrapped", 2, "for 9; log a 1; #5 @0 raise 15; #5 @0 sleep 999; barrier; end")
    wait_in("wrapped", job, 75)
    assert only_trial().record["status"] == "preempted"
