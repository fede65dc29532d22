"""trainrun's command line, placement and output."""
import os
import pty
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, CI_PACKAGES, MORE_CORES, TRAINRUN, WITH_MPICH, Job, mpirun, need, run, trainrun, wait_until
from trial_files import only_trial


def shell(ranks, text, *flags, **options):
    return run(TRAINRUN, "-n", ranks, *flags, "sh", "-c", text, **options)


def test_help_and_version():
    assert "--max-restarts N" in run(TRAINRUN, "--help").out
    assert re.fullmatch(r"trainrun \d+\.\d+\.\d+\n", run(TRAINRUN, "--version").out)


@pytest.mark.parametrize("words, status, message", [
    (["--max-restart", "1", "true"], 2, "did you mean --max-restarts?"),
    (["--stroage=x", "true"], 2, "did you mean --storage?"),
    (["-n", "0", "true"], 2, "from 1 up"),
    (["--trial", "--resume", "true"], 2, "--trial needs a value"),
    (["-n", "2"], 2, "no program"),
    (["-x", "NOT_SET_ANYWHERE", "true"], 2, "no such variable"),
    (["--host", "-oProxy=x", "true"], 2, "not a host name"),
    (["--cpus-per-rank", "9999", "true"], 2, "allowed cores"),
    (["./absent"], 127, "No such file"),
    (["plain"], 127, "not on PATH; did you mean ./plain?"),
    (["./text"], 126, "Permission denied"),
])
def test_a_slip_gets_one_message_and_leaves_nothing(words, status, message):
    Path("text").touch()
    Path("plain").touch(0o755)
    job = run(TRAINRUN, *words, status=status)
    assert message in job.err and job.err.count("\n") == 1 and not Path("train_results").exists()


def test_dry_run_prints_the_command_and_the_placement():
    job = run(TRAINRUN, "--dry-run", "--host", "localhost,far:2", "-n", 4, "--mpi-arg=--tag-output", "true", "a b")
    assert (f"{'-hosts' if WITH_MPICH else '--host'} localhost:2,far:2" in job.out and "--tag-output" in job.out
            and "true 'a b'" in job.out)
    assert "rank 1: localhost, local rank 1, CPUs " in job.out and "rank 3: far, local rank 1\n" in job.out
    assert not Path("train_results").exists()


def test_a_program_that_never_calls_the_library_gets_a_trial():
    job = shell(3, 'echo "$RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE"; echo oops >&2', "--set", "lr=2")
    trial = only_trial()
    assert sorted(job.out.splitlines()) == [f"{rank} 3 {rank} 3" for rank in range(3)]
    assert sorted(trial.text("logs/rank_2.log").splitlines()) == ["2 3 2 3", "oops"]
    assert (trial.record["status"], trial.record["world_size"], trial.params, trial.lines()) == ("finished", 3, {"lr": 2}, [])


def test_lines_stay_whole():
    job = shell(3, 'for i in 1 2 3; do printf "$RANK-"; sleep 0.05; echo "$RANK"; done;'
                   'yes "$RANK$(printf %09000d 0)" | head -n 200; printf "last$RANK"', "--rank-prefix")
    assert sorted(job.out.splitlines()) == sorted(
        f"[{rank}] {line}" for rank in range(3)
        for line in [f"{rank}-{rank}"] * 3 + [f"{rank}{'0' * 9000}"] * 200 + [f"last{rank}"])


def test_any_bytes_pass_through_unchanged():
    data = bytes(range(256)) * 600 + b"~trainrun~0000000x\n"
    Path("data").write_bytes(data)
    assert shell(1, "cat data").out.encode(errors="surrogateescape") == data
    assert (only_trial().path / "logs/rank_0.log").read_bytes() == data


def test_hidden_ranks_are_still_logged():
    assert sorted(shell(4, "echo $RANK", "--show-ranks", "0,2-3").out.split()) == ["0", "2", "3"]
    assert only_trial().text("logs/rank_1.log") == "1\n"


def test_rank_0_keeps_stdin():
    Path("input").write_text("typed\n")
    with open("input") as file:
        assert sorted(shell(2, 'echo "$RANK:$(cat)"', stdin=file).out.split()) == ["0:typed", "1:"]


def test_rank_0_can_prompt_at_a_terminal():
    keyboard, terminal = pty.openpty()
    job = Job("setsid", "--ctty", "--wait", TRAINRUN, "sh", "-c", 'printf "name? "; read -r name; echo "got $name"',
              stdin=terminal)
    wait_until(lambda: job.out == "name? ")
    os.write(keyboard, b"it\n")
    assert job.wait().out == "name? got it\n"


def test_a_reader_that_leaves_does_not_end_the_job():
    run("sh", "-c", f"{TRAINRUN} seq 200000 | head -n 1")
    assert only_trial().record["status"] == "finished" and only_trial().text("logs/rank_0.log").endswith("200000\n")


def cpus_in(text):
    runs = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return {cpu for ends in runs for cpu in range(ends[0], ends[-1] + 1)}


def core_of(cpu):
    return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()


@pytest.mark.parametrize("inside", [False, True])
def test_ranks_split_the_allowed_cores(inside):
    allowed = os.sched_getaffinity(0)
    need(len({core_of(cpu) for cpu in allowed}) >= 2, "two cores", MORE_CORES)
    job = mpirun(2, "describe", TRAINRUN) if inside else trainrun(2, "describe")
    first, second = (cpus_in(o["cpus"]) for o in job.objects())
    assert first | second == allowed and not first & second


def test_a_lone_rank_is_freed_from_the_one_core_that_mpirun_gives_it():
    assert cpus_in(mpirun(1, "describe", TRAINRUN).objects()[0]["cpus"]) == os.sched_getaffinity(0)


def test_binding_respects_a_cpuset_and_can_be_off():
    cpu = max(os.sched_getaffinity(0))
    assert [o["cpus"] for o in trainrun(2, "describe", on=["taskset", "-c", cpu]).objects()] == [str(cpu)] * 2
    assert [cpus_in(o["cpus"]) for o in trainrun(2, "describe", "--bind", "none").objects()] == [os.sched_getaffinity(0)] * 2


def test_the_thread_count_is_set_unless_the_user_did():
    assert shell(1, "echo $OMP_NUM_THREADS", "--cpus-per-rank", 1).out == "1\n"
    assert shell(1, "echo $OMP_NUM_THREADS", env={"OMP_NUM_THREADS": 5}).out == "5\n"


@pytest.mark.parametrize("name, value, left", [("HWLOC_COMPONENTS", "-x86", "-x86"), ("HWLOC_SYNTHETIC", "core:2 pu:1", "")])
def test_a_users_own_choice_for_hwloc_stays_in_force(monkeypatch, name, value, left):
    monkeypatch.delenv("HWLOC_COMPONENTS", raising=False)
    job = run(TRAINRUN, "-n", 1, "--bind", "none", "sh", "-c", 'echo "[$HWLOC_COMPONENTS]"', env={name: value})
    assert job.out == f"[{left}]\n"


def test_gpus_are_shared_out_within_the_visible_ones():
    job = trainrun(2, "describe", "--gpus-per-rank", 2, env={"CUDA_VISIBLE_DEVICES": "7,5,GPU-abc,6"})
    assert sorted(o["gpus"] for o in job.objects()) == ["7,5", "GPU-abc,6"]
    assert "of the 1 visible GPUs" in trainrun(2, "", "--gpus-per-rank", 1, env={"CUDA_VISIBLE_DEVICES": "3"}, status=2).err


def test_the_man_page_and_the_completion_know_every_flag():
    flags = set(re.findall(r"^  (?:-., )?(--[a-z-]+)", run(TRAINRUN, "--help").out, re.MULTILINE))
    page = (BUILD / "launcher/trainrun.1").read_text().replace("\\-", "-")
    assert len(flags) > 20 and all(flag in page for flag in flags)

    def complete(*words):
        return run("bash", "-c", f'. {BUILD}/launcher/trainrun.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                                 '_trainrun; echo "${COMPREPLY[@]}"', "bash", "trainrun", *words).out.split()
    assert set(complete("--")) == flags
    assert complete("--resume", "-n", "2", "--bind", "") == ["cores", "none"]


def test_the_starter_of_another_mpi_is_refused():
    other = shutil.which("mpirun.openmpi" if WITH_MPICH else "mpirun.mpich")
    need(other, "both Open MPI and MPICH", CI_PACKAGES)
    job = trainrun(2, "log a 1", "--mpirun", other, status=1)
    assert "2 ranks were started, but MPI sees this one alone" in job.err and only_trial().record["status"] == "failed"


@pytest.mark.parametrize("ending", ["echo lost touch >&2; exit 205", "kill -USR2 $$"])
def test_a_failed_starter_gives_a_status_that_the_help_lists(ending):
    Path("mpirun").write_text(f"#!/bin/sh\n{ending}\n")
    Path("mpirun").chmod(0o755)
    run(TRAINRUN, "--mpirun", "./mpirun", "true", status=69)
    assert re.search(r"^  69 .*mpirun or srun failed", run(TRAINRUN, "--help").out, re.MULTILINE)
