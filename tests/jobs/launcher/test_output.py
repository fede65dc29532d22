"""Readers of trainrun's output that stall, and Ctrl-Z."""
import os
import re
import signal
from pathlib import Path

import pytest
from harness import SCRIPT, TRAINRUN, Job, lines_of, parent_of, process_stat, start, start_mpirun, wait_until
from trial_files import only_trial, running_trial

ONE_TRIAL_SWEEP = '{"space": {"x": {"grid": [1]}}}'


@pytest.fixture
def pipe():
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "wb") as writer:
        yield reader, writer


def numbers(text, rank):
    return [int(number) for number in re.findall(rf"^{rank} (\d{{997}})$", text, re.MULTILINE)]


@pytest.mark.parametrize("way", ["trainrun", "sweep", "wrapped"])
def test_a_job_that_nobody_reads_trains_on_and_saves_when_preempted(way, pipe):
    script = "chatter 1500; chatter 1500 stderr; for 100000; log a 1; sleep 0.01; poll 0; #1 touch ready; end"
    Path("sweep.json").write_text(ONE_TRIAL_SWEEP)
    os.mkfifo("unread")
    with open(os.open("unread", os.O_RDONLY | os.O_NONBLOCK), "rb"):
        if way == "wrapped":
            job = start_mpirun(2, script, "sh", "-c", '"$@" >unread 2>&1; true', "sh", TRAINRUN)
        else:
            job = start(2, script, *["--sweep", "sweep.json", "--show-ranks", "all"] * (way == "sweep"),
                        stdout=pipe[1], stderr=pipe[1])
        wait_until(Path("ready").exists)
        os.kill(parent_of(only_trial().pid(0)) if way == "wrapped" else job.process.pid, signal.SIGTERM)
        job.wait(0 if way == "wrapped" else 75)
    trial = only_trial()
    assert trial.record["status"] == "preempted" and len(trial.checkpoints) == 1
    assert all(sorted(numbers(trial.text(f"logs/rank_{rank}.log"), rank)) == list(range(3000)) for rank in range(2))


def test_a_reader_that_comes_late_gets_everything(pipe):
    job = start(2, "context; chatter 4000", stdout=pipe[1])
    pipe[1].close()
    wait_until(lambda: "finished: " in job.err)
    text = pipe[0].read().decode()
    assert numbers(text, 0) == numbers(text, 1) == list(range(4000)) and "left out" not in job.wait().err


def test_a_line_says_how_much_found_no_room(pipe):
    """With no folder for its temporary file, trainrun has only the little that it holds in memory."""
    job = start(1, "context; chatter 4000", stdout=pipe[1], env={"TMPDIR": "/dev/null", "OMPI_MCA_orte_tmpdir_base": Path.cwd()})
    pipe[1].close()
    wait_until(lambda: "finished: " in job.err)
    shown = numbers(pipe[0].read().decode(), 0)
    left_out = int(re.search(r"(\d+) bytes of output were left out", job.wait().err)[1])
    assert shown == list(range(len(shown))) and len(shown) < 3000 and 1000 * len(shown) + left_out == 4000 * 1000
    assert numbers(only_trial().text("logs/rank_0.log"), 0) == list(range(4000))


def test_a_signal_ends_the_wait_for_a_reader(pipe):
    job = start(1, "context; chatter 500", stdout=pipe[1])
    wait_until(lambda: "finished: " in job.err)
    job.signal(signal.SIGTERM)
    assert "left out, as nobody was reading stdout" in job.wait().err and only_trial().record["status"] == "finished"


@pytest.mark.parametrize("sweep", [False, True])
def test_ctrl_z_suspends_the_ranks_and_fg_continues_them(sweep):
    """The kernel suspends only a process group that has a parent outside it, as a shell's jobs do."""
    shell = "import subprocess, sys, os; sys.exit(subprocess.run(sys.argv[1:], preexec_fn=os.setpgrp).returncode)"
    Path("sweep.json").write_text(ONE_TRIAL_SWEEP)
    job = Job("python3", "-c", shell, TRAINRUN, "-n", 2, *["--sweep", "sweep.json"] * sweep, "--hang-timeout", 10, SCRIPT,
              *lines_of("for 100000; log a step; barrier; sleep 0.01; poll 0; end"))
    trial = running_trial(rows=2)
    (launcher,) = map(int, Path(f"/proc/{job.process.pid}/task/{job.process.pid}/children").read_text().split())
    for _ in range(2):
        os.kill(launcher, signal.SIGTSTP)
        wait_until(lambda: all(process_stat(pid)[0] == "T" for pid in (launcher, trial.pid(0), trial.pid(1))))
        rows = trial.text("result.json").count("\n")
        os.kill(launcher, signal.SIGCONT)
        running_trial(rows + 20)
    os.kill(launcher, signal.SIGTERM)
    assert "advanced" not in job.wait(75).err and len(trial.checkpoints) == 1
