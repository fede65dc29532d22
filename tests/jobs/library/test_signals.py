"""The library as a guest among the program's own signal handlers, and its messages."""
import os
import signal
from pathlib import Path

import pytest
from harness import SANITIZERS, alone, start, start_in, trainrun, wait_in, wait_until
from trial_files import only_trial, running_trial

# exit() in a handler is the mistake that these tests make on purpose. Sanitizers would report it, or hang in it.
CARELESS = {name: os.environ.get(name, "") + option
            for name, option in (("TSAN_OPTIONS", ":report_signal_unsafe=0:report_thread_leaks=0"),
                                 ("ASAN_OPTIONS", ":detect_leaks=0"))}


def check_preempted(steps):
    trial = only_trial()
    assert trial.record["status"] == "preempted" and trial.curve("a")[:steps] == [(step, step) for step in range(steps)]


@pytest.mark.parametrize("way, setup, poll", [
    ("alone", "handle 15 exit; context", ""), ("alone", "context; handle 15 exit", ""),
    ("alone", "handle 15 finalize; context", ""), ("trainrun", "handle 15 exit; context", "leave_if_told"),
    ("wrapped", "handle 15 exit; context", "leave_if_told")])
def test_a_handler_that_exits_with_0_has_not_finished(way, setup, poll):
    if "thread" in SANITIZERS and setup.startswith("context"):
        pytest.skip("needs a signal frame, which ThreadSanitizer does not give")
    # One rank's signal soon reaches the other, and nothing can be saved if it finds that one inside MPI.
    out_of_mpi = "barrier" if way == "alone" else "barrier; @0 touch out0; @1 touch out1; await out0; await out1"
    job = start_in(way, 2, f"{setup}; for 5; log a step; {poll}; end; {out_of_mpi}; raise 15; sleep 999", env=CARELESS)
    wait_in(way, job, 0 if way == "alone" else 75)
    check_preempted(5)


def test_nor_has_a_program_whose_handler_lets_it_return():
    alone("handle 15; for 5; log a step; end; raise 15")
    check_preempted(5)


@pytest.mark.parametrize("work", ["flush", "allreduce; log_many 50", "save"])
def test_exit_in_a_handler_never_deadlocks(work):
    for run in range(int(os.environ.get("TEST_STRESS_RUNS", 4))):
        job = start_in("alone", 1, f"handle 15 exit; for 100000000; log a step; {work}; #9 touch ready-{run}; end",
                       env={**CARELESS, "TRAIN_STORAGE": run})
        wait_until(Path(f"ready-{run}").exists)
        job.signal(signal.SIGTERM)
        job.wait()
        # If it was interrupted inside malloc, say, the end cannot be recorded.
        assert only_trial(str(run)).record["status"] in ("preempted", "running")


def test_a_handler_for_one_use_can_die_of_its_signal():
    job = alone("handle 15 reraise; for 5; log a step; leave_if_told; end; raise 15; sleep 999", status=-signal.SIGTERM,
                env=CARELESS)
    assert job.out == "own handler\n"
    check_preempted(5)


def test_it_runs_once_and_a_second_signal_does_not_cost_the_save():
    job = start(1, "handle 15 once; for 100000; log a step; #3 await twice; poll 0; end")
    trial = running_trial(rows=3)
    os.kill(trial.pid(0), signal.SIGTERM)
    wait_until(lambda: "own handler" in job.out)
    os.kill(trial.pid(0), signal.SIGTERM)
    Path("twice").touch()
    assert job.wait(75).out.count("own handler") == 1 and trial.checkpoints


DISPOSITIONS = "; ".join(f"disposition {number}" for number in (2, 6, 10, 15))


@pytest.mark.parametrize("env, handlers", [({}, 4), ({"TRAIN_NO_SIGNAL_HANDLERS": 1}, 0), ({"TRAIN_CONFIG": "own.json"}, 0)])
def test_a_program_can_do_without_our_handlers(env, handlers):
    Path("own.json").write_text('{"no_signal_handlers": true}')
    assert alone(f"context; leave_if_told; {DISPOSITIONS}", env=env).out.count("libtrain's") == handlers


@pytest.mark.parametrize("setup", ["", "handle 15"])
def test_trainrun_can_still_ask_it_to_stop(setup):
    job = start(2, f"{setup}; for 100000; log a step; sleep 0.005; poll 0; #0 disposition 15; end", "--no-signal-handlers")
    running_trial(rows=2)
    job.signal(signal.SIGTERM)
    assert job.wait(75).out.count("left alone") == 2 and job.out.count("own handler") == 2 * bool(setup)
    assert only_trial().checkpoints


def test_messages_go_to_the_program_s_handler_while_it_has_one():
    job = trainrun(1, "listen; context; step 5; step 4; listen off; finalize; log a 1")
    assert job.out.startswith("message [libtrain: ") and job.out.endswith("]\n") and job.out.count("\n") == 1
    assert job.err.count("libtrain: ") == 1 and "after train_finalize" in job.err
