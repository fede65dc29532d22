"""Trials that start from another's checkpoint: naming it, keeping it, and what comes with it."""
import json
import shutil
from pathlib import Path

import pytest
from harness import FAULTY, TRAINCTL, TRAINRUN, alone, run, start, start_mpirun, trainrun, wait_until
from python_jobs import run_python
from trial_files import all_trials, only_trial

pytestmark = pytest.mark.about("memory", "mpi")

# Its checkpoints go on from 5, 10 and 15, and the second is the best.
DONOR = "for 15; #4 log val/loss 3; #9 log val/loss 1; #14 log val/loss 2; save_every 5; end"
GATED = "for 20; #5 await go1; #10 await go2; #15 await go3; log loss step; save_every 5; end"


def make_donor(*flags, script=DONOR):
    trainrun(1, script, "--experiment", "base", "--trial", "donor", *flags)
    return only_trial()


def children():
    return sorted((trial for trial in all_trials() if trial.record["name"] != "donor"), key=lambda trial: trial.record["created"])


def start_live_donor():
    job = start(1, GATED, "--experiment", "base", "--trial", "donor", "--keep", 1)
    wait_until(all_trials)
    donor = only_trial()
    wait_until(lambda: donor.checkpoints)
    return job, donor


def let_save(donor, number):
    Path(f"go{number}").touch()
    wait_until(lambda: f"checkpoint_00000{number}" in donor.checkpoints)


def test_a_checkpoint_is_named_by_its_trial():
    donor = make_donor()
    identity, path = donor.record["id"], donor.path.relative_to(Path.cwd())
    for word, step in [("donor", 15), (identity, 15), (f"{identity}@latest", 15), ("donor@best", 10), (f"{path}@BEST", 10),
                       ("donor@5", 5)]:
        assert f"start {step}, loaded next step {step}" in trainrun(1, "load", "--from-checkpoint", word).out
    assert "start 0, loaded next step 10" in alone("load", env={"TRAIN_INIT_FROM": "donor@best"}).out
    assert f"initialised from donor ({identity}) at step 10: {donor.path}/checkpoint_000001" in run(TRAINCTL, "show").out
    shutil.copytree(donor.path / "checkpoint_000000", "donor@best")
    assert "loaded next step 5" in trainrun(1, "load", "--init-from", "donor@best").out


def test_so_it_is_in_trainctl_and_in_the_readers():
    donor = make_donor(script="tensor w F32 2; " + DONOR.replace("save_every", "state_save_every"))
    assert f"from {donor.path}/checkpoint_000001" in run(TRAINCTL, "merge", "donor@best", "-o", "m.safetensors").err
    (listed,) = json.loads(run(TRAINCTL, "checkpoints", donor.record["id"][:4] + "@5", "--json").out)
    assert listed["next_step"] == 5
    assert "whose next step is 7; it has 15, 10, 5" in run(TRAINCTL, "merge", "donor@7", "-o", "m", status=1).err
    (donor.path / "checkpoint_000002/.manifest.json").write_text("damage")
    job = run_python("print(list(libtrain.open_tensors('donor@best')), refusal(libtrain.open_tensors, 'donor@latest'))")
    assert job.out.startswith("['w'] ") and "checkpoint_000002" in job.out


def test_a_sweep_means_its_winner():
    Path("sweep.json").write_text('{"space": {"x": {"grid": [2, 1, 3]}}, "metric": "score", "mode": "min"}')
    trainrun(1, "tensor w F32 2; step 0; report score; state_save", "--sweep", "sweep.json", "--trial", "search")
    (sweep,) = Path().glob("train_results/*/*.sweep")
    winner = all_trials()[1]
    for word in "search", sweep.stem + "@best", sweep:
        assert f"starting from {winner.path}/" in trainrun(1, "context", "--init-from", word, "--experiment", "next").err
    for word in sweep.stem, f"{sweep}@latest":
        assert f"from {winner.path}/" in run(TRAINCTL, "merge", word, "-o", "m.safetensors").err


def test_a_bad_source_leaves_no_trial():
    donor = make_donor()
    (donor.path / "checkpoint_000000/shards/rank_0").unlink()
    Path("empty").mkdir()
    for word, cause in [("absent", "there is no trial absent"), ("no/such", "No such file"), ("donor@7", "it has 15, 10, 5"),
                        ("donor@5", "is missing"), ("donor@bset", "After an @ may come best"), ("empty", "no whole checkpoint")]:
        assert cause in trainrun(1, "load", "--from-checkpoint", word, status=1).err
        assert cause in alone("load", env={"TRAIN_FROM_CHECKPOINT": word}, status=1).err
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1]}}}')
    trainrun(1, "load", "--sweep", "sweep.json", "--init-from", "absent", status=2)
    assert list(Path().glob("train_results/*/*")) == [donor.path.relative_to(Path.cwd())]


def test_a_live_donor_keeps_the_source_for_as_long_as_it_is_needed():
    job, donor = start_live_donor()
    script, flags = "load; await ok; step 0; save; exit 3", ["--resume-same", "--init-from", "donor"]
    first = start(1, script, *flags)
    wait_until(lambda: "loaded next step 5" in first.out)
    first.kill_all()
    let_save(donor, 1)
    let_save(donor, 2)
    wait_until(lambda: donor.checkpoints == ["checkpoint_000000", "checkpoint_000002"])
    Path("ok").touch()
    assert "start 0, loaded next step 5" in run(TRAINCTL, "rerun", children()[0].path, status=3).out
    assert "start 0, loaded next step 5" in run(TRAINRUN, "--resume-from", children()[0].path, status=3).out
    Path("go3").touch()
    job.wait()
    assert donor.checkpoints == ["checkpoint_000003"] and not list(donor.path.glob(".holds/*"))
    shutil.rmtree(donor.path)
    assert "start 1" in trainrun(1, script, *flags, status=3).out


def test_the_loan_of_a_trial_that_is_deleted_lapses():
    job, donor = start_live_donor()
    trainrun(1, "load; exit 3", "--init-from", "donor", status=3)
    let_save(donor, 1)
    let_save(donor, 2)
    wait_until(lambda: donor.checkpoints == ["checkpoint_000000", "checkpoint_000002"])
    shutil.rmtree(children()[0].path)
    Path("go3").touch()
    job.wait()
    assert donor.checkpoints == ["checkpoint_000003"]


def test_every_trial_of_a_sweep_starts_from_one_checkpoint():
    job, donor = start_live_donor()
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1, 2, 3]}}}')
    flags = "--sweep", "sweep.json", "--max-concurrent", 1, "--resume-same", "--init-from", donor.path
    sweep = start(1, "report score; touch begun; await ok", *flags)
    wait_until(Path("begun").exists)
    let_save(donor, 1)
    sweep.kill_all()
    let_save(donor, 2)
    Path("ok").touch()
    trainrun(1, "report score; touch begun; await ok", *flags)
    assert [Path(trial.record["attempts"][-1]["checkpoint"]).name for trial in children()] == ["checkpoint_000000"] * 3
    Path("go3").touch()
    job.wait()
    assert donor.checkpoints == ["checkpoint_000003"]


READS = "load; param double lr; param int seed; param int width; param int depth; for 17; log loss step; end"


@pytest.mark.parametrize("way", ["trainrun", "alone"])
def test_from_checkpoint_takes_the_given_parameters_under_those_that_are_given_anew(way):
    Path("old.json").write_text('{"width": 64, "depth": 2}')
    Path("new.json").write_text('{"depth": 2}')
    make_donor("--params", "old.json", "--set", "lr=0.1", "--set", "seed=3", "--set", "depth=9")
    job = (trainrun(1, READS, "--from-checkpoint", "donor", "--set", "lr=0.01", "--params", "new.json") if way == "trainrun"
           else alone(READS, env={"TRAIN_FROM_CHECKPOINT": "donor", "TRAIN_SET": "lr=0.01", "TRAIN_PARAMS": "new.json"}))
    assert children()[0].params == {"lr": 0.01, "seed": 3, "width": 64, "depth": 2}
    assert "was given: width=64, seed=3" in job.err
    trainrun(1, READS, "--init-from", "donor")
    assert children()[1].params["seed"] == 7


def test_they_are_those_of_the_attempt_that_saved_it_and_each_branch_finds_its_own_trial():
    make_donor("--set", "lr=0.1")
    trainrun(1, DONOR.replace("for 15", "for 20"), "--resume-from", "donor", "--set", "lr=0.2")
    for flags in [[], ["--set", "lr=0.3"]] * 2:
        trainrun(1, "param double lr; for 20; log loss 1; end; exit 3", "--resume-same", "--from-checkpoint", "donor@15", *flags,
                 status=3)
    assert [(trial.params["lr"], len(trial.record["attempts"])) for trial in children()] == [(0.1, 2), (0.3, 2)]


def test_a_sweep_s_values_stand_above_them():
    Path("p.json").write_text('{"x": 1}')
    make_donor("--params", "p.json", "--set", "x=5", "--set", "seed=3")
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1, 2]}}}')
    trainrun(1, "param int seed; report score", "--sweep", "sweep.json", "--from-checkpoint", "donor")
    assert sorted((trial.params["x"], trial.params["seed"]) for trial in children()) == [(1, 3), (2, 3)]


def test_an_attempt_that_never_started_does_not_hide_which_one_saved_it():
    script = "load; param double lr; for 5; save_every 5; end"
    make_donor("--set", "lr=0.125", script=script)
    again = "--experiment", "base", "--trial", "donor", "--resume"
    trainrun(1, script.replace("for 5", "for 10"), *again, "--set", "lr=0.75")
    run(TRAINRUN, *again, "false", status=1)
    trainrun(1, script, "--from-checkpoint", "donor@5")
    assert children()[0].params["lr"] == 0.125


def test_a_donor_that_saves_all_the_time_can_be_started_from():
    job = start(1, "for 10000000; save_every 1; leave_if_told; end", "--experiment", "base", "--trial", "donor", "--keep", 1)
    wait_until(lambda: all_trials() and only_trial().checkpoints)
    for _ in range(25):
        assert "loaded next step" in trainrun(1, "load", "--init-from", "donor").out
    job.kill_all()


def test_a_trial_that_saves_all_the_time_can_be_read():
    job = start(1, "tensor w F32 2; for 10000000; state_save step; end", "--trial", "donor", "--keep", 1)
    wait_until(lambda: all_trials() and only_trial().checkpoints)
    for _ in range(25):
        for word in "donor", "donor@latest":
            assert "with 1 tensor" in run(TRAINCTL, "merge", word, "-o", "model.safetensors").err
        assert "has 1 tensor" in run(TRAINCTL, "checkpoints", "donor@latest").out
    assert run_python("print({name for _ in range(500) for name in libtrain.open_tensors('donor')})").out == "{'w'}\n"
    job.kill_all()


def stall(operation, path, at=1):
    """The variables that hold a job up there until the file `stalled` is removed."""
    Path("stalled").touch()
    return {"FAULT_ON": operation, "FAULT_PATH": path, "FAULT_AT": at, "FAULT_MODE": "stall", "FAULT_WHILE": "stalled"}


@pytest.mark.parametrize("word, at", [("donor", 1), ("donor@best", 1), ("donor@best", 2)])
def test_a_source_that_is_replaced_while_it_is_looked_at_gives_way_to_the_new_one(word, at):
    job, donor = start_live_donor()
    wait_until(lambda: "is the best" in run(TRAINCTL, "checkpoints", "donor@best", status=None).err)
    child = start_mpirun(1, "load", program=FAULTY,
                         env={"TRAIN_INIT_FROM": word, **stall("open", "checkpoint_000000/.manifest.json", at)})
    wait_until(Path("fault-fired").exists)
    Path("go1").touch()
    wait_until(lambda: donor.checkpoints == ["checkpoint_000001"])
    Path("stalled").unlink()
    assert "loaded next step" in child.wait().out and children()[0].record["parent"]["next_step"] == 10
    job.kill_all()


def test_a_hold_that_comes_just_as_retention_acts_still_counts():
    job = start(1, GATED, "--experiment", "base", "--trial", "donor", "--keep", 1, program=FAULTY, env=stall("rename", "trash-"))
    Path("go1").touch()
    wait_until(Path("fault-fired").exists)
    donor = only_trial()
    child = start(1, "touch ready; await go; load", "--init-from", "donor@5")
    wait_until(Path("ready").exists)
    for name in "go2", "go3":
        Path(name).touch()
    Path("stalled").unlink()
    job.wait()
    assert donor.checkpoints == ["checkpoint_000000", "checkpoint_000003"]
    Path("go").touch()
    assert "loaded next step" in child.wait().out


def test_a_sweep_from_another_source_is_another_sweep():
    make_donor()
    Path("sweep.json").write_text('{"space": {"x": {"grid": [1]}}}')
    trainrun(1, "load; exit 1", "--sweep", "sweep.json", "--resume", "--init-from", "donor@5", status=1)
    job = trainrun(1, "load; exit 1", "--sweep", "sweep.json", "--resume", "--init-from", "donor@10", status=1)
    assert "is not continued: it was not started with this --init-from" in job.err
    assert [trial.record["parent"]["next_step"] for trial in children()] == [5, 10]
