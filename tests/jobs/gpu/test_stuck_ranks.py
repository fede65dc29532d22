"""Which rank is stuck, where the others wait outside MPI."""
import json
import os
import sys
from pathlib import Path

import pytest
from harness import TRAINCTL, run, start, start_in, start_mpirun, tool, trainrun, wait_until
from python_jobs import loopback_only, run_python
from trial_files import all_trials, only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

RUNS = int(os.environ.get("TEST_HANG_RUNS", 1))
STUCK = {"spin": "spin", "sleep": "sleep 99"}


def hang(ranks, script):
    job = trainrun(ranks, f"for 9; log a 1; {script}; end", "--hang-timeout", 1, status=124)
    return job.err, all_trials()[-1].record["failure"].get("rank")


@pytest.mark.parametrize("culprit", STUCK)
@pytest.mark.parametrize("waiters", ["gpu_wait spin", "gpu_wait sleep", "begin exchange 2 1; #5 spin"])
@pytest.mark.parametrize("attempt", range(RUNS))
def test_the_rank_that_does_not_wait_is_named_whoever_is_awake(waiters, culprit, attempt):
    said, suspect = hang(3, f"#5 @1 {STUCK[culprit]}; #5 {waiters}")
    assert suspect == 1 and "suspect: rank 1 on" in said
    assert f"ranks 0,2: waiting in {'exchange' if 'begin' in waiters else 'cudaDeviceSynchronize'}, in step 5" in said


@pytest.mark.parametrize("script", ["#5 @1 spin; #5 sleep 99", "#4 @1 sleep 99; #5 spin",
                                    "#5 @1 gpu_wait spin; #5 gpu_wait sleep"])
def test_with_no_evidence_nobody_is_named(script):
    said, suspect = hang(3, script)
    assert suspect is None and "no rank stands out" in said


def test_another_library_s_collectives_show_who_never_came_though_all_wait_for_their_gpus():
    said, suspect = hang(3, "#5 @2 gpu_wait sleep; collective dp ncclAllReduce 64 0; #5 gpu_wait sleep")
    assert suspect == 2 and 'ranks 0-1 called ncclAllReduce, as collective 6 of "dp"; rank 2 never reached it' in said


def test_they_show_who_made_another_call():
    said, suspect = hang(3, "#5 @1 collective dp ncclAllReduce 32 0; collective dp ncclAllReduce 64 0; #5 gpu_wait sleep")
    assert suspect == 1 and "rank 1 called ncclAllReduce (32 bytes) where ranks 0,2 called ncclAllReduce (64 bytes)" in said


def test_they_are_waiting_to_the_monitor_and_spans_in_a_trace():
    start(2, "for 100000; log a 1; collective dp ncclAllReduce 64 0.02; end")
    running_trial()
    assert all(rank["waiting_share"] > 0.7 for rank in json.loads(run(TRAINCTL, "monitor", "--json").out)["ranks"])
    run(TRAINCTL, "trace", "--duration", "200ms")
    assert "ncclAllReduce" in "".join(run("zcat", "-f", path).out for path in only_trial().path.rglob("*.trace.json*"))


@pytest.mark.parametrize("way", ["trainrun", "wrapped"])
def test_trainctl_stacks_names_nobody_while_the_job_advances_and_then_the_stuck_rank(way):
    job = start_in(way, 3, "for 100000; log a 1; sleep 0.01; #300 @1 sleep 99; #300 gpu_wait sleep; end")
    running_trial()
    healthy = run(TRAINCTL, "stacks").out
    assert "the job is not stalled" in healthy and "suspect" not in healthy and "stack of rank" in healthy
    wait_until(lambda: "suspect: rank 1 on" in run(TRAINCTL, "stacks").out)
    assert "cudaDeviceSynchronize at" in run(TRAINCTL, "stacks").out and job.process.poll() is None


def test_trainctl_stacks_reaches_ranks_that_cannot_talk_and_says_what_it_needs():
    start(2, "mpi funneled; for 9; log a 1; #5 @1 spin; #5 gpu_wait sleep; end")
    running_trial(rows=0)
    wait_until(lambda: "suspect: rank 1 on" in run(TRAINCTL, "stacks", timeout=100).out)
    start_mpirun(1, "for 100000; log a 1; sleep 0.01; end", env={"TRAIN_STORAGE": "bare"})
    wait_until(lambda: all_trials("bare") and only_trial("bare").lines())
    assert "runs under trainrun" in run(TRAINCTL, "stacks", only_trial("bare").path, status=1).err


def line_of(words):
    return 1 + next(at for at, line in enumerate(Path("program.py").read_text().splitlines()) if words in line)


@pytest.mark.plain
@pytest.mark.parametrize("version", ["3.10", None, "3.12", "3.13", "3.14", "3.15"])
def test_python_s_frames_are_shown_while_the_interpreter_s_lock_is_held(version):
    job = run_python("""
        import ctypes, threading
        ctx = libtrain.get_context()
        inside = threading.Semaphore(0)
        def beside():
            inside.release(), threading.Event().wait()
        def nächster_stapel(step):
            total = [1 for _ in range(3)]
            """ + "\n            " * 200 + """
            while step == 3:
                ctypes.PyDLL(None).sleep(
                    99)
        threading.Thread(target=beside, daemon=True).start()
        inside.acquire()
        for step in range(9):
            ctx.step(step)
            list(map(nächster_stapel, [step]))
    """, 1, "--hang-timeout", 1, status=124, python=tool(f"python{version}", "python") if version else sys.executable)
    assert f"in step 3, at program.py:{line_of('PyDLL')} in nächster_stapel" in job.err
    frames = [line.split("/")[-1].strip() for line in only_trial().text("error.txt").splitlines() if "program.py:" in line]
    assert frames[-3:] == [f"program.py:{line_of('PyDLL')} in nächster_stapel", f"program.py:{line_of('list(map')} in <module>",
                           f"program.py:{line_of('Event()')} in beside"]


@pytest.mark.plain
@pytest.mark.parametrize("ranks", [2, pytest.param(8, marks=pytest.mark.long)])
@pytest.mark.parametrize("attempt", range(RUNS))
def test_under_gloo_a_rank_that_is_stuck_in_its_loader_is_named_with_its_line(ranks, attempt):
    culprit = (1 + attempt) % ranks
    job = run_python(f"""
        import queue, torch, torch.distributed as dist
        ctx = libtrain.get_context()
        dist.init_process_group("gloo")
        weights = torch.ones(3)
        def next_batch(step):
            while step == 3 and dist.get_rank() == {culprit}: {"sum(range(99))" if attempt % 2 else "queue.Queue().get()"}
        for step in range(9):
            ctx.step(step)
            next_batch(step)
            dist.all_reduce(weights)
    """, ranks, "--hang-timeout", 2, status=124, python=tool("torch", "python"), on=loopback_only())
    assert only_trial().record["failure"]["rank"] == culprit and f"suspect: rank {culprit} on" in job.err
    assert f"in step 3, at program.py:{line_of('while step')} in next_batch" in job.err
    assert "waiting in torch.distributed, in step 3" in job.err
