"""trainctl trace, monitor, stop and checkpoint, and their C calls, against jobs in every state."""
import json
import os
import re
import shutil
import signal
import statistics
from pathlib import Path

import pytest
from harness import SCRIPT, TRAINCTL, TRAINRUN, Job, alone, cluster, lines_of, run, start, trainrun, wait_until
from trace_files import FOREVER, Trace, ctl, ctl_json, listening_trial, only_trace
from trial_files import all_trials, only_trial, running_trial

pytestmark = pytest.mark.slow

LEVELS = ["", "mpi funneled;"]


def busy_share(report):
    """The utilisation that follows from the report's own figures for each rank."""
    return pytest.approx(statistics.mean(1 - rank["waiting_share"] - rank["input_share"] for rank in report["ranks"]))


@pytest.mark.parametrize("level", LEVELS)
def test_a_trace_has_the_same_whole_steps_on_every_rank_and_names_the_slowest(level):
    start(3, f"{level}{FOREVER} work forward 0.002,0.002,0.02; mpi_allreduce; end")
    trial = listening_trial()
    out = ctl("trace", "--steps", 7).out
    trace = only_trace(trial.path)
    first = trace.steps()[0]
    assert [trace.steps(rank) for rank in range(3)] == [list(range(first, first + 7))] * 3
    assert trace.counts(1) == {"step": 7, "forward": 7, "MPI_Allreduce": 7} and len(trace.spaces) == 3
    a_call_ms, a_rank_ms = re.search(r"forward +work +7 +([\d.]+) +([\d.]+) +2 +[\d.]+\n", out).groups()
    assert re.search("calls a rank +ms a call +ms a rank", out) and str(trace.path) in out
    assert 7 * float(a_call_ms) == pytest.approx(float(a_rank_ms), rel=1e-3)
    forward = next(span for span in trace.summary["spans"] if span["name"] == "forward")
    totals = [sum(event["dur"] for event in trace.named("forward", rank)) / 1e6 for rank in range(3)]
    assert (forward["mean_s"], forward["slowest_s"]) == pytest.approx((sum(totals) / 3, totals[2]))


def test_a_trace_for_a_duration_of_chosen_ranks():
    start(4, f"{FOREVER} work a 0.002; mpi_allreduce; end")
    listening_trial()
    requests = [ctl("trace", "--duration", "300ms", "--ranks", "1,3", "--level", 1, "--json") for _ in range(2)]
    traces = [Trace(json.loads(request.out)["directory"]) for request in requests]
    assert traces[0].path != traces[1].path
    for trace, request in zip(traces, requests):
        assert trace.ranks == [1, 3] and set(trace.counts(3)) <= {"a", "step", "unfinished step"}
        assert 0.3e9 <= max(event["end"] for event in trace.events) < request.elapsed_ns
    assert "none of the ranks 7" in ctl("trace", "--ranks", 7, status=1).err
    for flags in ["--steps", 0], ["--steps", 1, "--duration", 1], ["--duration", "x"], ["--ranks", "x"], ["--buffer", 9999]:
        ctl("trace", *flags, status=2)


@pytest.mark.parametrize("level", LEVELS)
def test_clocks_1000_s_apart_are_aligned_though_only_rank_0_sees_the_storage(level):
    script = f"{level} for 40; sleep 0.001,0.004,0.002,0.003; mpi_barrier; end; mpi_finalize"
    job = run(*cluster(3), "sh", "-c", '"$@" && cp -r "$FAKECLUSTER_LOCAL" train_results', "sh",
              TRAINRUN, "--host", "node0,node1:2,node2", "--storage", "/run/fakecluster/local", "--profile-steps", "5:34",
              SCRIPT, *lines_of(script))
    trace = only_trace(only_trial().path)
    error_ns = trace.document["otherData"]["clock_error_us"] * 1000
    assert 0 < error_ns < job.elapsed_ns and [space.name for space in trace.spaces] == [
        f"node{n}_rank{r}.xplane.pb" for r, n in enumerate([0, 1, 1, 2])]
    barriers = list(zip(*(trace.named("MPI_Barrier", rank) for rank in range(4))))
    assert len(barriers) == 30
    for calls in barriers:
        assert min(call["end"] for call in calls) + error_ns >= max(call["start"] for call in calls)


@pytest.mark.parametrize("level, exchange", [("", "mpi_allreduce"), ("mpi funneled;", "mpi_allreduce"), ("", "allreduce")])
def test_the_monitor_names_a_rank_that_sleeps_before_an_allreduce(level, exchange):
    start(4, f"{level}{FOREVER} @2 work dawdle 0.02; {exchange}; end")
    listening_trial()
    report = ctl_json("monitor", "--duration", 2)
    assert (report["straggler"], report["state"], report["silent_ranks"]) == (2, "running", [])
    assert 0 < report["steps_per_s"] < 53 and report["utilisation"] == busy_share(report)
    shares = [rank["waiting_share"] for rank in report["ranks"]]
    assert shares[2] + 0.1 < min(shares[:2] + shares[3:]) and all(rank["memory_bytes"] > 1e6 for rank in report["ranks"])
    assert re.match(r"step \d+, [\d.]+ steps/s, utilisation \d+%.*; straggler: rank 2 on ", ctl("monitor", "--level", 1).out)


@pytest.mark.parametrize("wait", ["mpi_poll spin", "mpi_poll sleep", "mpi_dup"])
def test_the_monitor_sees_ranks_wait_in_a_loop_of_tests_or_for_a_communicator(wait):
    start(2, f"{FOREVER} sleep 0.001,0.1; {wait}; end")
    listening_trial()
    report = ctl_json("monitor", "--duration", 2)
    fast, slow = (rank["waiting_share"] for rank in report["ranks"])
    assert report["straggler"] == 1 and fast > slow + 0.5


@pytest.mark.parametrize("body", ["@1 sleep 0.1; mpi_poll work", "sleep 0.01; mpi_iprobe"])
def test_a_rank_that_works_between_its_tests_is_not_waiting(body):
    start(2, f"{FOREVER} {body}; end")
    listening_trial()
    assert ctl_json("monitor")["ranks"][0]["waiting_share"] < 0.4


def test_a_trace_that_waits_for_a_long_first_step_says_so():
    start(2, "for 99; #0 await go; log a 1; sleep 0.02; barrier; end; await never")
    listening_trial(rows=0)
    trace = Job(TRAINCTL, "trace")
    wait_until(lambda: "waiting for the job to end its step" in trace.err)
    Path("go").touch()
    trace.wait()


# Steps are long, so that waiting for a core on a busy machine does not make a rank a true straggler.
@pytest.mark.parametrize("body", ["sleep 0.1; mpi_allreduce", "sleep 0.1", "sleep 0.1; #15 @2 sleep 0.5; mpi_allreduce"])
def test_a_balanced_job_accuses_no_one(body):
    start(4, f"{FOREVER} {body}; end")
    listening_trial()
    report = ctl_json("monitor", "--duration", 3)
    assert report["straggler"] is None and report["state"] == "running"


def test_the_monitor_names_a_slow_rank_that_nobody_waits_for_and_shows_input():
    start(3, f"{FOREVER} begin load 1 1; sleep 0.01,0.05,0.01; close; end")
    listening_trial()
    report = ctl_json("monitor")
    assert report["straggler"] == 1 and report["utilisation"] == busy_share(report)
    assert all(rank["input_share"] > rank["waiting_share"] for rank in report["ranks"])
    assert "ranks" not in ctl_json("monitor", "--level", 1)


def test_the_monitor_tells_work_from_input_and_from_waiting():
    """Each rank stays in a span of another kind for the whole watch."""
    job = start(3, "begin held 0,1,2 1; print inside; await never")
    listening_trial(rows=0)
    wait_until(lambda: job.out.count("inside") == 3)
    report = ctl_json("monitor")
    shares = [(rank["input_share"], rank["waiting_share"]) for rank in report["ranks"]]
    assert shares == [pytest.approx(expected, abs=0.01) for expected in [(0, 0), (1, 0), (0, 1)]]
    assert report["utilisation"] == pytest.approx(1 / 3, abs=0.01)


def test_prometheus_text_and_a_watch_that_ends_with_the_job():
    job = start(2, f"{FOREVER} sleep 0.01; poll 0; end", "--trial", 'a"b\\c\nd')
    listening_trial()
    lines = ctl("monitor", "--prometheus", "--duration", 0.3).out.splitlines()
    sample = re.compile(r'train_\w+\{(\w+="([^"\\]|\\["\\])*",?)+\} -?[\d.e-]+')
    assert all(re.match("# (HELP|TYPE) train_", line) or sample.fullmatch(line) for line in lines)
    assert (sum(line.startswith("train_rank_step{") for line in lines) == 2
            and any(line.startswith("train_straggler_rank{") for line in lines))
    watch = Job(TRAINCTL, "monitor", "--watch", "--json", "--duration", 0.1)
    wait_until(lambda: watch.out.count("\n") >= 2)
    ctl("stop")
    job.wait()
    steps = [json.loads(line)["step"] for line in watch.wait().out.splitlines()]
    assert steps == sorted(steps) and steps[0] < steps[-1]


def test_a_hung_job_gets_its_own_answers():
    start(3, f"{FOREVER} begin load; #5 @1 sleep 999; close; mpi_allreduce; end")
    trial = running_trial(rows=5)
    assert "no step ended in time; the job may have hung" in ctl("trace", "--steps", 3, status=1, timeout=20).err
    assert not list(trial.path.glob("plugins/profile/*")) and not list(trial.path.glob(".scratch*"))
    report = ctl_json("monitor")
    assert (report["state"], report["step"], report["steps_per_s"], report["straggler"]) == ("stalled", 5, 0, 1)
    assert [rank["span"] for rank in report["ranks"]] == ["MPI_Allreduce", "load", "MPI_Allreduce"]
    trace = Trace(ctl_json("trace", "--duration", 0.2)["directory"])
    assert [list(trace.counts(rank)) for rank in range(3)] == [["MPI_Allreduce"], ["load"], ["MPI_Allreduce"]]


def test_a_hung_job_that_cannot_use_mpi_still_answers_for_rank_0():
    start(2, f"mpi funneled; {FOREVER} sleep 0.05; #9 @1 sleep 999; mpi_allreduce; end")
    running_trial(rows=1)
    wait_until(lambda: ctl_json("monitor", "--duration", 0.1)["step"] == 9)
    assert "no answer from rank 1\n" in ctl("monitor", timeout=20).out


def test_stopped_ranks_are_named_and_the_job_recovers():
    start(3, f"{FOREVER} work a 0.01; end")
    trial = listening_trial()
    os.kill(trial.pid(1), signal.SIGSTOP)
    assert ctl_json("trace", "--steps", 2)["notes"] == ["rank 1 is missing: it did not answer"]
    os.kill(trial.pid(0), signal.SIGSTOP)
    assert "rank 0 is stopped" in ctl("monitor", status=1, timeout=20).err
    for rank in 0, 1:
        os.kill(trial.pid(rank), signal.SIGCONT)
    assert ctl_json("trace", "--duration", 0.1)["ranks"] == 3


@pytest.mark.parametrize("command", ["trace", "monitor", "stop", "checkpoint"])
def test_finished_and_dead_trials_get_their_own_answers(command):
    alone("log a 1", env={"TRAIN_TRIAL": "done"})
    alone("log a 1; flush; raise 9", env={"TRAIN_TRIAL": "killed"}, status=-9)
    assert "the trial has ended: its status is finished" in ctl(command, "done", status=1).err
    assert "the trial is dead" in ctl(command, "killed", status=1).err
    assert not (all_trials()[0].path / ".requests").exists()


def test_a_job_that_is_being_traced_refuses_a_second_trace_until_ctrl_c():
    start(2, f"{FOREVER} work a 0.01; end")
    trial = listening_trial()
    first = Job(TRAINCTL, "trace", "--duration", 999)
    wait_until(lambda: list(trial.path.glob(".requests/*.taken")))
    assert "already being traced" in ctl("trace", status=1).err
    assert ctl_json("monitor", "--duration", 0.2)["state"] == "running"
    first.signal(signal.SIGINT)
    first.wait(1)
    wait_until(lambda: list(trial.path.glob("plugins/profile/*")))
    assert only_trace(trial.path).ranks == [0, 1] and ctl_json("trace")["ranks"] == 2


def test_a_program_s_own_session_is_not_disturbed():
    job = start(2, "profile -; work mine 0; log a 1; flush; await go; export")
    trial = listening_trial()
    assert "is already being traced" in ctl("trace", "--duration", 1, status=1).err
    Path("go").touch()
    job.wait()
    assert only_trace(trial.path).counts(1) == {"mine": 1}


def test_a_job_that_ends_during_a_trace_gives_what_it_has_and_one_that_dies_fails_it():
    for ending, status in ("", 0), ("; raise 9", 137):
        shutil.rmtree("train_results", ignore_errors=True)
        job = start(2, f"{FOREVER} work a 0.01; poll 0; end{ending}")
        trial = listening_trial()
        tracing = Job(TRAINCTL, "trace", "--duration", 999)
        wait_until(lambda: list(trial.path.glob(".requests/*.taken")))
        ctl("monitor", "--duration", 0.2)
        ctl("stop", status=None)
        job.wait(status)
        tracing.wait(1 if status else 0)
        assert "the trial has ended" in tracing.err if status else only_trace(trial.path).ranks == [0, 1]


def test_checkpoint_and_stop():
    job = start(3, f"{FOREVER} sleep 0.005; save_if_due; leave_if_told; end", "--max-restarts", 1)
    trial = listening_trial()
    assert ctl("checkpoint", "--wait").out == f"{trial.path}/checkpoint_000000\n"
    ctl("stop", "--wait")
    assert trial.record["status"] == "stopped" and trial.checkpoints == ["checkpoint_000000", "checkpoint_000001"]
    job.wait()
    (trial.path / ".requests").mkdir(exist_ok=True)
    (trial.path / ".requests/stale.request").write_text('{"command": "stop"}')
    steps = len(trial.curve("a")) + 100
    trainrun(3, f"for {steps}; log a 1; sleep 0.005; poll 0; end", "--resume")
    assert trial.record["status"] == "finished" and trial.curve("a") == [(step, 1) for step in range(steps)]


def test_a_program_that_never_polls_cannot_be_asked():
    start(1, f"{FOREVER} sleep 0.01; end")
    listening_trial()
    asks = [Job(TRAINCTL, command) for command in ("stop", "checkpoint")]
    assert "has not called train_should_stop" in asks[0].wait(1).err and "train_should_checkpoint" in asks[1].wait(1).err


def test_the_c_calls_reach_a_trial_by_its_directory():
    start(2, f"{FOREVER} begin load 1 1; close; work a 0.005; end")
    trial = listening_trial()
    job = alone(f"trace {trial.path} logs - 0 200 1 name mine ranks 1 delay 50; status; monitor {trial.path} 200 2; status;"
                f"trace {trial.path} - - 1 0 1; status; monitor nowhere 1 1; status; "
                f"trace {trial.path} - - 1 100 1 level 0; status")
    assert (re.findall(r"status 0 (\d+)", job.out) == ["0", "0", "1", "1", "13"]
            and "duration_ms must be greater than zero" in job.out)
    assert re.search(r"\d{4}-\d\d-\d\d [\d:]+  step \d+.*\n +rank +host", job.out)
    for trace in only_trace("logs"), only_trace(trial.path):
        assert trace.path.name == "mine" and trace.ranks == [1] and "a" in trace.counts(1) and "load" not in trace.counts(1)


def test_garbage_requests_are_refused_and_training_goes_on():
    job = start(2, f"{FOREVER} sleep 0.005; poll 0; end")
    trial = listening_trial()
    directory = trial.path / ".requests"
    bad = {"binary": b"\xff\x00{", "empty": b"", "list": b"[1]", "huge": b" " * 100_000 + b"{}", "deep": b'{"a":' + b"[" * 50_000,
           "unknown": b'{"command": "format"}', "long": b'{"command": "trace", "duration_s": 1e300}',
           "text": b'{"command": "trace", "steps": "3"}',
           "memory": b'{"command": "trace", "steps": 1, "buffer_bytes": 1e15}', "level": b'{"command": "monitor", "level": 7}'}
    for name, contents in bad.items():
        Path(name).write_bytes(contents)
        Path(name).rename(directory / f"{name}.request")
    os.mkfifo(directory / "pipe.request")
    (directory / "link.request").symlink_to(trial.path / "trial.json")
    (directory / "folder.request").mkdir()
    for name in [*bad, "pipe", "link", "folder"]:
        wait_until((directory / f"{name}.answer").exists)
        answer = json.loads((directory / f"{name}.answer").read_text())
        assert answer["status"] != 0 and answer["error"]
    ctl("stop", "--wait")
    job.wait()
    trial.check_whole("a", [(step, 1) for step in range(len(trial.curve("a")))])
