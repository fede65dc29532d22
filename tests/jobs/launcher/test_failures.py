"""The post-mortem and the watchdog."""
import os
import signal
from pathlib import Path

import pytest
from harness import (BUILD, FAULTY, SCRIPT, TEST_PACKAGES, TRAINRUN, WITH_MPICH, Job, mpirun, need, parent_of, run, start,
                     trainrun, wait_for_mpirun, wait_until)
from trial_files import only_trial, running_trial

pytestmark = pytest.mark.about("memory", "mpi")

ENDINGS = [("crash", 139, "signal", "SIGSEGV"), ("abort", 134, "signal", "SIGABRT"), ("raise 9", 137, "signal", "SIGKILL"),
           ("exit 3", 3, "exit", "status 3"), ("vanish", 1, "exit", "without train_finalize")]


def launch(inside, ranks, script, *flags, **options):
    if inside:
        return mpirun(ranks, script, TRAINRUN, *flags, **options)
    return trainrun(ranks, script, *flags, **options)


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("ending, status, kind, cause", ENDINGS)
def test_the_rank_that_fails_first_is_blamed(inside, ending, status, kind, cause):
    job = launch(inside, 4, f"for 99; log loss step; #50 @1 print famous%20last%20words; #50 @1 {ending}; barrier; end",
                 status=status)
    trial = only_trial()
    failure = trial.record["failure"]
    assert (trial.record["status"], failure["kind"], failure["rank"], failure["step"]) == ("failed", kind, 1, 50)
    assert failure["last_lines"] == ["famous last words"] and failure["peak_memory_bytes"] > 1e6
    for text in job.err, trial.text("error.txt"):
        assert f"rank 1 on {failure['host']}" in text and cause in text and "in step 50" in text and "famous" in text
        assert "out of memory" not in text
    assert inside or "rank 2" not in job.err
    assert trial.curve("loss")[:50] == trial.column("loss")[:50] == [(step, step) for step in range(50)]
    wait_until(lambda: not job.processes())


@pytest.mark.parametrize("ending, function", [("crash", "write_to_nowhere"), ("overflow", "recurse")])
def test_a_crash_has_a_backtrace_from_where_it_happened(ending, function):
    job = trainrun(2, f"context; @0 {ending}; barrier", status=139)
    first = only_trial().record["failure"]["backtrace"].splitlines()[0]
    assert function in first and "mishap_verbs.c:" in first and first in job.err


@pytest.mark.about("mpi")  # the build for memory has no C++
def test_the_text_of_an_uncaught_exception_is_the_cause():
    need((BUILD / "tests/throws").exists(), "g++", f"{TEST_PACKAGES}, and build afresh")
    backtrace = "\nframe: as libtorch adds to its errors" * 300
    job = run(TRAINRUN, "-n", 2, BUILD / "tests/throws", "shapes \x1b[2Jdiffer" + backtrace, status=134)
    failure, cause = only_trial().record["failure"], "uncaught std::runtime_error: shapes \\x1b[2Jdiffer"
    assert (failure["message"], failure["signal"]) == (cause, "SIGABRT")
    assert f"rank 1 on {failure['host']}: {cause}, in step 3" in job.err and cause in only_trial().text("error.txt")


def test_a_crash_behind_a_script_is_still_traced():
    run(TRAINRUN, "-n", 2, "sh", "-c", f"{SCRIPT} context '@1 crash' barrier; exit $?", status=139)
    assert "write_to_nowhere" in only_trial().text("error.txt")


@pytest.mark.parametrize("inside", [False, True])
def test_mpi_abort_is_blamed_on_its_caller(inside):
    job = launch(inside, 3, "for 9; log a 1; #4 @2 mpi_abort 7; barrier; end", status=7)
    assert only_trial().record["failure"]["rank"] == 2 and "called MPI_Abort" in job.err and "run_line at" in job.err
    assert only_trial().curve("a")[:4] == [(step, 1) for step in range(4)]


def test_a_failure_after_finalize_fails_the_trial():
    trainrun(2, "log a 1; finalize; @1 exit 4", status=4)
    assert (only_trial().record["status"], only_trial().curve("a")) == ("failed", [(0, 1)])


def test_a_killed_wrapper_takes_its_program_along_and_is_blamed():
    job = start(3, "for 100000; log a 1; barrier; sleep 0.01; end")
    trial = running_trial()
    os.kill(parent_of(trial.pid(1)), signal.SIGKILL)
    wait_for_mpirun(job, 137)
    assert trial.record["status"] == "failed" and trial.record["failure"]["rank"] == (None if WITH_MPICH else 1)
    wait_until(lambda: not job.processes())


def test_a_killed_rank_is_blamed_though_one_that_aborts_after_it_is_heard_first():
    job = start(3, "context; @2 handle 15; barrier; log a 1; flush; sleep 99")
    trial = running_trial()
    aborting, killed = trial.pid(0), trial.pid(1)
    wrapper = parent_of(killed)
    os.kill(wrapper, signal.SIGSTOP)
    os.kill(killed, signal.SIGKILL)
    os.kill(aborting, signal.SIGABRT)
    wait_until(lambda: "own handler" in job.out + job.err)  # trainrun has begun to end the job
    os.kill(wrapper, signal.SIGCONT)
    job.wait(137)
    assert trial.record["failure"]["rank"] == 1 and "SIGKILL" in job.err and "SIGABRT" not in job.err


def test_terminal_escapes_in_the_last_lines_stay_text():
    job = trainrun(1, "print %1b[2Jboom; exit 1", status=1)
    assert "\\x1b[2Jboom" in job.err and "\x1b" not in job.err + only_trial().text("error.txt")


def test_out_of_memory_is_said_when_the_cgroup_shows_it(memory_limit):
    job = trainrun(2, "step 3; @1 eat 2000; barrier", on=memory_limit(200 * 10**6), status=137)
    failure = only_trial().record["failure"]
    assert (failure["kind"], failure["rank"]) == ("oom", 1) and "ran out of memory" in job.err


@pytest.mark.parametrize("inside, level, culprit, how, state", [
    (False, "multiple", 1, "spin", "running outside MPI"),
    (False, "multiple", 0, "spin", "running outside MPI"),
    (False, "multiple", 2, "raise 19", "stopped by a signal"),
    (False, "funneled", 0, "raise 19", "stopped by a signal"),
    (True, "funneled", 1, "spin", "running outside MPI"),
    (True, "multiple", 0, "raise 19", "stopped by a signal"),
])
def test_a_hang_is_ended_and_its_culprit_named(inside, level, culprit, how, state):
    job = launch(inside, 3, f"mpi {level}; for 9; log a 1; #5 @{culprit} {how}; mpi_allreduce; end",
                 "--hang-timeout", 1.5, status=124)
    trial = only_trial()
    failure = trial.record["failure"]
    assert (failure["kind"], failure["rank"], failure["step"]) == ("hang", culprit, 5)
    assert f"rank {culprit}: {state}, in step 5" in job.err and "waiting in MPI_Allreduce, in step 5" in job.err
    assert "PMPI_Allreduce" in trial.text("error.txt")
    assert ("spin_for_ever" if how == "spin" else "run_line") in failure["backtrace"]
    assert [step for step, _ in trial.curve("a")][:5] == list(range(5))
    wait_until(lambda: not job.processes())


@pytest.mark.parametrize("inside, rank, path, save", [(False, 0, "result.json", "save"), (True, 1, "state-0", "state_save")])
def test_a_job_that_waits_for_its_storage_has_no_suspect(inside, rank, path, save):
    stall = {"FAULT_ON": "write", "FAULT_RANK": rank, "FAULT_PATH": path, "FAULT_MODE": "stall", "FAULT_WHILE": "stall"}
    Path("stall").touch()
    job = launch(inside, 2, f"tensor w F32 6x4 rows; for 9; log a 1; {save}_every 2; barrier; end", "--hang-timeout", 2,
                 program=FAULTY, env=stall, status=124)
    failure = only_trial().record["failure"]
    assert (failure["kind"], failure["rank"], failure["host"]) == ("storage", None, None)
    for text in job.err, only_trial().text("error.txt"):
        assert "stalled on its storage" in text and f"rank {rank}: waiting for the storage" in text and "suspect" not in text


def test_a_rank_that_is_frozen_with_its_wrapper_is_named():
    job = start(3, "for 100000; log a 1; barrier; sleep 0.01; end", "--hang-timeout", 1)
    pid = running_trial(rows=2).pid(2)
    os.kill(parent_of(pid), signal.SIGSTOP)
    os.kill(pid, signal.SIGSTOP)
    assert "rank 2: silent" in job.wait(124).err and only_trial().record["failure"]["rank"] == 2
    wait_until(lambda: not job.processes())


@pytest.mark.parametrize("script", [
    "@1 sleep 2.5; context; @0 sleep 2.5; for 3; barrier; end",
    "for 6; sleep 0.7; barrier; end",
    "for 3; end; @1 count 40; log busy 1; sleep 0.08; end; barrier",
    "for 3; end; finalize; @1 sleep 2.5",
], ids=["slow start", "evenly slow", "one works alone", "work after the end"])
def test_a_job_that_is_only_slow_is_not_accused(script):
    assert "advanced" not in trainrun(2, script, "--hang-timeout", 1.5).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_trainrun(number):
    job = Job(TRAINRUN, "-n", 2, "--grace", 1, "sh", "-c", f"trap '' TERM; sleep 999 & {SCRIPT} 'log a 1' flush spin")
    running_trial()
    job.signal(number)
    job.wait(-9 if number == signal.SIGKILL else 75)
    wait_until(lambda: not job.processes())


def test_a_failed_job_is_restarted_though_its_other_ranks_die_of_the_sigterm_that_ends_it():
    script = 'touch up.$RANK; until [ -e up.0 ]; do sleep 0.01; done; [ $RANK = 0 ] || { sleep 0.3; exit 7; }; sleep 100'
    run(TRAINRUN, "-n", 2, "--max-restarts", 1, "sh", "-c", script, status=7)
    assert len(only_trial().record["attempts"]) == 2
