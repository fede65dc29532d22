"""The context: ways of starting, getters, collectives and ends."""
import os
import shutil
import subprocess

import pytest
from harness import BUILD, SCRIPT, TEST_PACKAGES, TRAINRUN, Job, alone, mpirun, need, run, trainrun
from trial_files import all_trials, only_trial

LOOP = "describe; for 20; log loss step; end"
STEPS = [(step, step) for step in range(20)]


@pytest.mark.parametrize("way", ["trainrun", "wrapper", "mpirun", "alone"])
def test_every_way_of_starting_gives_the_same_trial(way):
    job = {"trainrun": lambda: trainrun(3, LOOP), "wrapper": lambda: mpirun(3, LOOP, TRAINRUN),
           "mpirun": lambda: mpirun(3, LOOP), "alone": lambda: alone(LOOP)}[way]()
    trial, size = only_trial(), 1 if way == "alone" else 3
    trial.check_whole("loss", STEPS)
    record = trial.record
    assert (record["status"], record["world_size"], record["format"], record["dropped"]) == ("finished", size, 1, 0)
    assert trial.path.name == f"{record['name']}_{record['id']}" and trial.path.parent.name == "script"
    assert [(o["rank"], o["size"], o["local_rank"], o["nodes"], o["dir"], o["id"]) for o in job.objects()] == [
        (rank, size, rank, 1, str(trial.path), record["id"]) for rank in range(size)]
    assert (str(trial.path) in job.err) == (way in ("trainrun", "wrapper"))
    assert not [path.name for path in trial.path.glob(".*")]


@pytest.mark.parametrize("level", ["single", "funneled", "serialized", "multiple"])
def test_a_program_may_start_and_end_mpi_itself(level):
    trainrun(3, f"mpi {level}; for 20; log loss step; mpi_allreduce; end; mpi_finalize; describe")
    only_trial().check_whole("loss", STEPS)
    assert only_trial().record["status"] == "finished"


def test_finalize_repeats_and_getters_outlive_it():
    job = trainrun(2, "log loss 1; finalize; finalize; status; describe; log loss 2; status; barrier; status")
    assert job.out.count("status 0 0") == 1 and job.out.count("after train_finalize") == 4
    assert [o["rank"] for o in job.objects()] == [0, 1]
    assert only_trial().curve("loss") == [(0, 1)]


@pytest.mark.parametrize("outsider", [-1, -2])
def test_a_trial_may_be_a_part_of_the_ranks(outsider):
    job = trainrun(3, f"mpi multiple; split {outsider},0,0; @1 describe; @2 describe; @1 log a 1; @2 log a 3;"
                      + ("@0 describe; @0 log a 50;" if outsider == -1 else "") + "mpi_finalize")
    assert [(o["rank"], o["size"]) for o in job.objects()[-2:]] == [(1, 2), (0, 2)]
    assert only_trial().curve("a") == [(0, 2)]


def test_two_groups_get_two_trials():
    trainrun(4, "mpi multiple; split 0,0,1,1; log a 1,1,5,5; mpi_finalize")
    assert sorted(trial.curve("a") for trial in all_trials()) == [[(0, 1)], [(0, 5)]]
    assert {trial.record["status"] for trial in all_trials()} == {"finished"}


def test_every_call_takes_a_null_context():
    job = alone("null")
    assert job.out.startswith("24 right") and job.objects()[0]["dir"] == "" and not all_trials()


def test_collectives_reduce_and_broadcast():
    job = trainrun(3, "".join(f"allreduce {how} 2,7,3;" for how in range(5)) + "broadcast 2", "--show-ranks", "1")
    assert job.out.splitlines() == [f"reduced {x} {x}" for x in (4, 12, 2, 7, 2)] + ["received 102"]


def test_a_bad_argument_on_one_rank_hangs_no_collective():
    job = trainrun(2, "broadcast 0,1; status; broadcast 5; status; allreduce 1 3,-1", "--show-ranks", "0")
    assert "different sizes or roots" in job.out and "there is no rank 5" in job.out and "nan" in job.out


def test_twenty_trials_of_one_name_get_twenty_directories():
    for job in [Job(SCRIPT, "log loss 1", env={"TRAIN_TRIAL": "same"}) for _ in range(20)]:
        job.wait()
    assert [trial.curve("loss") for trial in all_trials()] == [[(0, 1)]] * 20


@pytest.mark.parametrize("name", ["a/b", "..", "../../x", "/etc/x", "é" * 200, "-rf", "a\nb\x1b[2J"])
def test_odd_names_stay_inside_the_storage(name, workspace):
    alone("log loss 1", env={"TRAIN_TRIAL": name, "TRAIN_EXPERIMENT": name})
    trial = only_trial()
    assert os.listdir(workspace) == ["train_results"] and trial.path.parents[1] == workspace / "train_results"
    assert trial.record["name"] == trial.record["experiment"] == name
    assert trial.path.name.isprintable() and trial.path.name[0] not in ".-"


def test_the_record_names_the_git_commit(workspace):
    need(shutil.which("git"), "git", TEST_PACKAGES)
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    run(*git, "init")
    run(*git, "commit", "--allow-empty", "-m", "start")
    alone("context")
    run(*git, "pack-refs", "--all")
    alone("context")
    assert [trial.record["git_commit"] for trial in all_trials()] == [run(*git, "rev-parse", "HEAD").out.strip()] * 2


def test_a_forked_child_and_a_new_directory_do_no_harm():
    job = trainrun(2, "for 20; log loss step; #5 fork; #6 cd /; end")
    assert job.out.count("child 0") == 2
    only_trial().check_whole("loss", STEPS)


@pytest.mark.slow
def test_a_decimal_comma_locale_changes_no_file(workspace):
    made = subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", workspace / "de_DE.UTF-8"], capture_output=True)
    need(made.returncode == 0, "locales", TEST_PACKAGES)
    job = alone("locale; param double lr; log loss 0,25; save", env={
        "LOCPATH": workspace, "LC_ALL": "de_DE.UTF-8", "TRAIN_SET": "lr=0.125", "TRAIN_METADATA": '{"x":1.5}'})
    trial = only_trial()
    assert "half is 0,5" in job.out
    assert (trial.params, trial.record["metadata"], trial.checkpoints) == ({"lr": 0.125}, {"x": 1.5}, ["checkpoint_000000"])
    assert trial.lines()[0]["timestamp"] == float(trial.table()[0]["timestamp"])


@pytest.mark.parametrize("ending, kind", [("exit 3", "exit"), ("crash", "signal")])
def test_without_a_launcher_a_failing_rank_is_recorded_and_hangs_nobody(ending, kind):
    mpirun(3, f"for 30; log loss step; barrier; #20 @1 {ending}; end", status=3 if kind == "exit" else 139)
    trial = only_trial()
    assert trial.curve("loss")[:20] == STEPS
    assert {key: trial.record["failure"][key] for key in ("kind", "rank", "step")} == {"kind": kind, "rank": 1, "step": 20}


def test_the_short_example_runs():
    run(TRAINRUN, "-n", 2, BUILD / "bin/minimal")
    assert only_trial().curve("loss")[0] == (0, 10.05) and len(only_trial().table()) == 1000
    assert only_trial().checkpoints == ["checkpoint_000000"]


@pytest.mark.parametrize("before", [[], [TRAINRUN, "-n", 2]])
def test_the_library_may_be_opened_and_closed_again_and_again(before):
    run(*before, BUILD / "tests/plugin_host", BUILD / "lib/libtrain.so")
    only_trial().check_whole("loss", STEPS)
    assert only_trial().record["status"] == "finished"
