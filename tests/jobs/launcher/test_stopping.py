"""Preemption, time limits and restarts."""
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import (SCRIPT, TRAINRUN, WITH_MPICH, Job, lines_of, mpirun, parent_of, start, start_in, start_mpirun, trainrun,
                     wait_for_mpirun, wait_until)
from trial_files import only_trial, running_trial

POLLING = "for {}; log loss step; sleep 0.005; poll {}; end"
ENDLESS = 10**6


def stop_points(job):
    return re.findall(r"stops after step (\d+), for reason (\d)", job.out)


def check_stopped_together(job, ranks, reason=1):
    points = stop_points(job)
    assert len(points) == ranks and len(set(points)) == 1 and points[0][1] == str(reason)
    trial = only_trial()
    assert trial.record["status"] == "preempted" and trial.curve("checkpoint_dir_name")[-1][0] == int(points[0][0])


@pytest.mark.parametrize("target, number", [
    ("trainrun", signal.SIGINT), ("trainrun", signal.SIGUSR1), ("trainrun", signal.SIGHUP),
    (2, signal.SIGTERM), (0, signal.SIGUSR1)])
def test_a_signal_stops_all_ranks_at_one_step(target, number):
    job = start(3, POLLING.format(ENDLESS, 0))
    trial = running_trial()
    os.kill(job.process.pid if target == "trainrun" else trial.pid(target), number)
    check_stopped_together(job.wait(75), 3)


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("target, number", [("mpirun", signal.SIGUSR1), (1, signal.SIGTERM)])
def test_so_it_does_under_the_user_s_own_mpirun(inside, target, number):
    job = start_mpirun(3, POLLING.format(ENDLESS, 0), *[TRAINRUN] * inside)
    trial = running_trial()
    os.kill(job.process.pid if target == "mpirun" else trial.pid(target), number)
    check_stopped_together(wait_for_mpirun(job, 75 if inside else 0), 3)


def test_a_save_of_five_seconds_completes_and_the_same_command_finishes_the_trial():
    script = "first touch first_run; for 100; log loss step; first #50 await signalled; first #50 sleep 0.5; poll 5; end"
    job = start(2, script, "--resume")
    running_trial(rows=50)
    job.signal(signal.SIGTERM)
    Path("signalled").touch()
    check_stopped_together(job.wait(75), 2)
    trainrun(2, script, "--resume")
    only_trial().check_whole("loss", [(step, step) for step in range(100)])
    assert only_trial().record["status"] == "finished"


def test_a_stop_never_slips_between_the_two_polls():
    job = trainrun(2, "for 99; log a 1; save_if_due; #5 @1 raise 10; leave_if_told; end", status=75)
    check_stopped_together(job, 2)


def test_the_grace_period_ends_a_save_that_takes_too_long():
    job = start(2, POLLING.format(ENDLESS, 999), "--grace", 1)
    running_trial()
    job.signal(signal.SIGTERM)
    assert "grace period is over" in job.wait(75).err and not only_trial().checkpoints


def test_a_second_ctrl_c_ends_the_job_at_once():
    job = start(2, POLLING.format(ENDLESS, 999), "--grace", "1h")
    running_trial()
    job.signal(signal.SIGINT)
    wait_until(lambda: "Ctrl-C again" in job.err)
    job.signal(signal.SIGINT)
    job.wait(75, timeout=20)


@pytest.mark.parametrize("way", ["trainrun", "alone"])
def test_a_program_that_never_asks_is_ended_with_its_metrics_flushed(way):
    script = "for 5; log loss step; end; barrier; touch ready; sleep 999"
    job = start(2, script) if way == "trainrun" else Job(SCRIPT, *lines_of(script))
    wait_until(Path("ready").exists)
    job.signal(signal.SIGTERM)
    job.wait(75 if way == "trainrun" else -signal.SIGTERM)
    assert "grace period is over" not in job.err
    only_trial().check_whole("loss", [(step, step) for step in range(5)])
    assert only_trial().record["status"] == "preempted"


def test_with_grace_it_is_given_the_time():
    job = start(2, "log a 1; barrier; touch ready; await signalled; sleep 2; print done", "--grace", 60)
    wait_until(Path("ready").exists)
    job.signal(signal.SIGTERM)
    Path("signalled").touch()
    assert job.wait(0).out == "done\ndone\n" and only_trial().record["status"] == "finished"


@pytest.mark.parametrize("setup", ["handle 15; context", "context; handle 15"])
@pytest.mark.parametrize("supervised", [False, True])
def test_the_program_s_own_handler_keeps_working(setup, supervised):
    script = f"{setup};" + POLLING.format(ENDLESS, 0)
    job = start(1, script) if supervised else Job(SCRIPT, *lines_of(script))
    running_trial(rows=2)
    job.signal(signal.SIGTERM)
    check_stopped_together(job.wait(75 if supervised else 0), 1)
    assert job.out.count("own handler") == 1


def test_an_inert_rank_is_shielded_from_stop_signals():
    job = start_mpirun(3, f"mpi multiple; split 0,0,-1; @2 await go; @2 print survived; for {ENDLESS}; log a 1; @2 #0 finalize;"
                          "@2 #0 mpi_finalize; @2 #0 exit 0; sleep 0.005; poll 0; end; touch go; mpi_finalize")
    running_trial()
    job.signal(signal.SIGUSR1)
    check_stopped_together(job.wait(), 2)
    assert "survived" in job.out


@pytest.mark.parametrize("supervised", [False, True])
def test_a_time_limit_stops_the_job_before_it(supervised):
    script = POLLING.format(ENDLESS, 0)
    job = trainrun(2, script, "--time-limit", 60, "--grace", 59, status=75) if supervised else mpirun(
        2, script, env={"SLURM_JOB_END_TIME": int(time.time()) + 61, "TRAIN_GRACE": 59})
    check_stopped_together(job, 2, reason=2)


def test_a_time_limit_ends_a_program_that_never_asks():
    assert "time limit is reached" in trainrun(1, "log a 1; sleep 999", "--time-limit", 2, status=75).err
    assert only_trial().curve("a") == [(0, 1)]


def test_checkpoints_come_on_time_or_the_program_is_told_off():
    job = trainrun(2, "for 8; sleep 0.1; save_if_due; end", "--checkpoint-every", "250ms")
    assert 2 <= len(only_trial().checkpoints) <= 8 and "no effect" not in job.err
    assert trainrun(2, "for 3; end", "--checkpoint-every", "1h").err.count("--checkpoint-every has no effect") == 1


@pytest.mark.parametrize("mishap, kind", [("crash", "signal"), ("raise 9", "signal"), ("spin", "hang")])
def test_a_restart_goes_on_from_the_last_checkpoint(mishap, kind):
    job = trainrun(2, f"for 30; log loss step; first #15 @1 {mishap}; barrier; save_every 10; end",
                   "--max-restarts", 2, "--hang-timeout", 1.5)
    trial = only_trial()
    trial.check_whole("loss", [(step, step) for step in range(30)])
    first, second = trial.record["attempts"]
    assert (first["failure"]["kind"], second["status"], second["first_step"]) == (kind, "finished", 10)
    assert "restart 1 of 2\n" in job.err and "--- attempt 2 ---" in trial.text("logs/rank_1.log")


def test_restarts_back_off_without_progress_and_then_give_up():
    job = trainrun(1, "log a 1; exit 3", "--max-restarts", 3, status=3)
    assert re.findall(r"restart (\d) of 3(?: in (\d) s)?", job.err) == [("1", ""), ("2", "1"), ("3", "2")]
    attempts = only_trial().record["attempts"]
    assert [attempt["status"] for attempt in attempts] == ["failed"] * 4 and attempts[3]["started"] - attempts[2]["ended"] >= 1.9


def test_a_trial_that_options_name_is_restarted_in_place():
    trainrun(2, "init storage own trial t; for 9; log a step; first #5 exit 1; save_every 3; end", "--max-restarts", 1)
    only_trial("own").check_whole("a", [(step, step) for step in range(9)])


@pytest.mark.parametrize("way", ["trainrun", "alone"])
def test_a_program_that_only_asks_whether_to_save_is_told_once_and_keeps_its_grace(way):
    job = start_in(way, 2, f"for {ENDLESS}; log a 1; save_if_due; #3 @0 raise 15; sleep 0.01; end", env={"TRAIN_GRACE": 1.5})
    job.wait(75 if way == "trainrun" else -signal.SIGTERM)
    trial = only_trial()
    (saved, _), = trial.curve("checkpoint_dir_name")
    assert trial.record["status"] == "preempted" and trial.curve("a")[-1][0] > saved
    assert job.err.count("never asks whether to stop") == 1


@pytest.mark.parametrize("loop, saved", [
    ("save_if_due", [4]),
    ("#4 save_if_due 0; #5 save_if_due 0; #6 save_if_due 0; #7 save_if_due", []),
    ("#4 save_if_due 0; save_if_due", [4]),
    ("save_if_due; #7 leave_if_told", [4]),
    ("#7 leave_if_told; save_if_due", [4, 8]),
    ("leave_if_told; save_if_due", [5]),
], ids=["no stop poll", "three saves fail", "one save fails", "stop polled late", "and before a last save", "stop polled first"])
def test_a_stop_asks_for_one_good_save(loop, saved):
    after = "save_if_due" if loop.startswith(("leave", "#7")) else ""
    job = mpirun(2, f"for 20; log a 1; {loop}; #3 @1 raise 10; end; {after}", env={"TRAIN_GRACE": "1h"})
    trial = only_trial()
    steps = [json.loads(trial.text(f"{name}/.manifest.json"))["next_step"] - 1 for name in trial.checkpoints]
    assert steps == saved and trial.record["status"] == ("preempted" if stop_points(job) else "finished")


@pytest.mark.parametrize("wrappers_too", [False, True])
def test_sigusr2_is_a_request_to_stop(wrappers_too):
    job = start(2, POLLING.format(ENDLESS, 1))
    trial = running_trial()
    job.signal(signal.SIGUSR2)
    for rank in range(2 * (wrappers_too and not WITH_MPICH)):
        os.kill(parent_of(trial.pid(rank)), signal.SIGUSR2)
    check_stopped_together(job.wait(75), 2)


@pytest.mark.parametrize("way", ["trainrun", "sweep", "wrapped"])
def test_an_interrupt_that_was_inherited_as_ignored_stays_so(way):
    ignoring = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    script = "context; param int x; disposition 2; touch ready; await signalled; for 60; log a 1; sleep 0.01; poll 0; end"
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1]}}}')
    job = start_mpirun(1, script, *ignoring, TRAINRUN) if way == "wrapped" else start(
        1, script, *["--sweep", "sweep.json"] * (way == "sweep"), on=ignoring)
    wait_until(Path("ready").exists)
    (record,) = Path().glob("train_results/**/trial.json")
    rank = json.loads(record.read_text())["ranks"][0]["pid"]
    for pid in [rank] + [parent_of(rank)] * (way == "wrapped" or not WITH_MPICH) + [job.process.pid] * (way != "wrapped"):
        os.kill(pid, signal.SIGINT)
    Path("signalled").touch()
    job.wait()
    assert json.loads(record.read_text())["status"] == "finished"
    assert "signal 2: ignored" in (record.parent / "logs/rank_0.log").read_text()
