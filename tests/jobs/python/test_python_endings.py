"""Exceptions, exits, Ctrl-C and workers."""
import os
import signal
import sys
from pathlib import Path

import pytest
from harness import MPIRUN, MPIRUN_SETTINGS, run, wait_until
from python_jobs import environment, run_python, shown, start_python, write_program
from trial_files import only_trial, running_trial

pytestmark = pytest.mark.plain

# Python would wait for the thread and the pool for ever, and mpi4py for rank 0, which waits where no library sees it.
FAILS_ON_RANK_1 = """
    import atexit, threading
    from mpi4py import MPI
    ctx = libtrain.get_context()
    from concurrent.futures import ThreadPoolExecutor
    threading.Thread(target=time.sleep, args=[1000]).start()
    ThreadPoolExecutor().submit(time.sleep, 1000)
    sys.excepthook = lambda *error: sys.__excepthook__(*error)
    atexit.register(time.sleep, 1000)
    atexit.register(os.mkdir, "tidied")
    def learn(step):
        if (ctx.get_world_rank(), step) == (1, 3):
            raise ValueError("no data")
    for step in range(9):
        ctx.step(step)
        ctx.log("step2", 2 * step)
        learn(step)
        MPI.COMM_WORLD.sendrecv(step, 1 - ctx.get_world_rank())
"""


def check_blames_rank_1(trial):
    failure = trial.record["attempts"][-1]["failure"]
    assert (trial.record["status"], failure["rank"], failure["step"]) == ("failed", 1, 3)
    assert failure["message"] == "ValueError: no data (at program.py:22 in learn, from program.py:26 in <module>)"
    assert trial.curve("step2")[:3] == [(0, 0), (1, 2), (2, 4)] and Path("tidied").exists()


def test_an_exception_on_one_rank_ends_the_job_and_is_in_the_post_mortem():
    job = run_python(FAILS_ON_RANK_1, 2, status=1)
    check_blames_rank_1(only_trial())
    for text in job.err, only_trial().text("error.txt"):
        assert "rank 1 on " in text and "Traceback (most recent call last)" in text and "line 22, in learn" in text


def test_it_does_so_under_plain_mpirun_too():
    run(MPIRUN, "-n", 2, sys.executable, write_program(FAILS_ON_RANK_1), env={**MPIRUN_SETTINGS, **environment()}, status=1)
    check_blames_rank_1(only_trial())


def test_a_rank_that_gives_up_does_not_wait_in_mpi4py_s_finalize():
    program = write_program("""
        from mpi4py import MPI
        ctx = libtrain.get_context()
        ctx.fail("no data") if ctx.get_world_rank() else MPI.COMM_WORLD.recv()
    """)
    run(MPIRUN, "-n", 2, sys.executable, program, env={**MPIRUN_SETTINGS, **environment()}, status=1)
    assert only_trial().record["attempts"][-1]["failure"]["message"] == "no data"


def test_an_exception_before_the_context_ends_a_job_of_mpi4py_s():
    job = run_python("""
        from mpi4py import MPI
        assert MPI.COMM_WORLD.rank == 0, "no data"
        libtrain.get_context()
    """, 2, status=1)
    assert "trainrun: rank 1 on " in job.err and "AssertionError: no data" in job.err


@pytest.mark.parametrize("before, code, status", [
    ("from mpi4py import MPI; libtrain.get_context()", 3, 3), ("from mpi4py import MPI", "no data", 1),
    ("libtrain.get_context(); threading.Thread(target=time.sleep, args=[1000]).start()", 3, 3)])
def test_sys_exit_on_one_rank_waits_for_neither_mpi4py_nor_threads(before, code, status):
    run_python(f"""
        import threading
        {before}
        try:
            sys.exit({code!r}) if os.environ["RANK"] == "1" else time.sleep(1000)
        finally:
            unclosed = open("notes", "w")
            unclosed.write("tidied")
    """, 2, status=status)
    failure = only_trial().record["attempts"][-1]["failure"]
    assert (failure["rank"], failure["exit_status"]) == (1, status) and Path("notes").read_text() == "tidied"


def test_a_sys_exit_that_was_caught_is_no_failure():
    job = run_python("""
        import threading
        from mpi4py import MPI
        libtrain.get_context()
        threading.Thread(target=sys.exit, args=[4]).start()
        try:
            sys.exit(3)
        except SystemExit as error:
            show(caught=[type(error) is SystemExit, error.code])
        raise SystemExit
    """, 2)
    assert shown(job) == [{"caught": [True, 3]}] * 2 and only_trial().record["status"] == "finished"


@pytest.mark.parametrize("ending, status, message", [
    ("raise OSError('two\\nlines \\udcff')", 1, "OSError: two lines \\udcff (at program.py:"),
    ("sys.exit(3)", 3, ""), ("ctx.fail('no data')", 0, "no data"), ("ctx.finalize(); 1 / 0", 1, "")])
def test_a_program_alone_that_fails_keeps_its_values(ending, status, message):
    run_python(f"ctx = libtrain.get_context(); ctx.log('loss', 1); {ending}", status=status)
    record = only_trial().record
    assert record["status"] == "failed" and (record["attempts"][-1]["failure"].get("message") or "").startswith(message)
    assert only_trial().curve("loss") == [(0, 1)]


def test_an_exception_that_a_console_has_caught_is_no_failure():
    run_python("import code; libtrain.get_context(); code.InteractiveInterpreter().runsource('1 / 0'); assert sys.last_value")
    assert only_trial().record["status"] == "finished"


def test_an_exception_in_a_checkpoint_s_block_waits_for_nobody_and_commits_nothing():
    run_python("""
        ctx = libtrain.get_context()
        with ctx.checkpoint(1) as directory:
            open(directory / ("file" if ctx.get_world_rank() == 0 else "no/file"), "w").close()
            ctx.get_comm().barrier()
    """, 2, status=1)
    failure = only_trial().record["attempts"][-1]["failure"]
    assert failure["rank"] == 1 and failure["message"].startswith("FileNotFoundError") and only_trial().checkpoints == []
    assert failure["message"].endswith("(at program.py:13 in <module>)")


# The tests themselves may have been started with SIGINT ignored.
INTERRUPTIBLE = ["env", "--default-signal=INT"]
STOPS_WHEN_ASKED = """
    import array, multiprocessing
    ctx = libtrain.get_context()
    ctx.state.add("weights", array.array("f", [1]))
    step = ctx.state.restore()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        worker = pool.apply(os.getpid)
        while not ctx.get_stop_reason():
            ctx.step(step)
            ctx.log("loss", 1)
            pool.apply(time.sleep, [0.01])
            step += 1
            ctx.state.save_if_due(step)
        show(step=step, reason=ctx.get_stop_reason(), same_worker=pool.apply(os.getpid) == worker)
"""


@pytest.mark.parametrize("ranks, status", [(None, 0), (2, 75)])
def test_ctrl_c_asks_a_program_to_save_and_spares_its_workers(ranks, status):
    job = start_python(STOPS_WHEN_ASKED, ranks, on=INTERRUPTIBLE)
    trial = running_trial()
    os.killpg(job.process.pid, signal.SIGINT)
    end = shown(job.wait(status))[0]
    assert (end["reason"], end["same_worker"], trial.record["status"]) == ("signal", True, "preempted")
    assert len(trial.checkpoints) == 1 and len(trial.curve("loss")) == end["step"] and "Traceback" not in job.err


@pytest.mark.parametrize("asks", [False, True])
def test_ctrl_c_interrupts_a_program_that_never_asks_and_a_second_one_any_program(asks):
    job = start_python(f"""
        ctx = libtrain.get_context()
        ctx.log("loss", 1)
        {asks} and ctx.should_stop()
        try:
            show(ready=True)
            while True:
                time.sleep(0.01)
        finally:
            print("tidied")
    """, on=INTERRUPTIBLE)
    wait_until(lambda: "ready" in job.out)
    if asks:
        job.signal(signal.SIGINT)
        wait_until(lambda: "Ctrl-C again" in job.err)
    job.signal(signal.SIGINT)
    job.wait(130)
    assert "KeyboardInterrupt" in job.err and "tidied" in job.out
    assert only_trial().record["status"] == "preempted" and only_trial().curve("loss") == [(0, 1)]


@pytest.mark.parametrize("before, env", [("signal.signal(signal.SIGINT, print)", {}), ("", {"TRAIN_NO_SIGNAL_HANDLERS": 1})])
def test_ctrl_c_is_left_to_a_program_that_wants_it(before, env):
    job = run_python(f"""
        {before}
        handler = signal.getsignal(signal.SIGINT)
        libtrain.get_context()
        show(same=signal.getsignal(signal.SIGINT) is handler)
    """, on=INTERRUPTIBLE, env=env)
    assert shown(job) == [{"same": True}]


def test_workers_cannot_log_and_their_ends_are_not_the_trial_s():
    job = run_python("""
        import multiprocessing
        def work():
            show(refusal=refusal(lambda: libtrain.get_context().log("loss", 9)))
            raise ValueError("a worker's")
        if __name__ == "__main__":
            ctx = libtrain.get_context()
            for method in "fork", "spawn":
                worker = multiprocessing.get_context(method).Process(target=work)
                worker.start(), worker.join()
            if not os.fork():
                show(forked_rank=ctx.get_world_rank())
                raise ValueError("a child's")
            os.wait()
            ctx.log("loss", 1)
    """, 2)
    refusals = sorted(line["refusal"] for line in shown(job) if "refusal" in line)
    assert ["has no context" in text for text in refusals[:2]] == ["in a forked child" in text for text in refusals[2:]] == [1, 1]
    assert sorted(line["forked_rank"] for line in shown(job) if "forked_rank" in line) == [0, 1]
    assert only_trial().record["status"] == "finished" and only_trial().curve("loss") == [(0, 1)]
