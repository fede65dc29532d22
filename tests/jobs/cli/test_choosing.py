"""Choosing among a trial's checkpoints: merge, pin, rm of one, and scores from outside."""
import json
import re
from pathlib import Path

import pytest
from commands import ctl
from harness import TRAINCTL, Job, start, trainrun, wait_until
from state_files import next_steps
from tensor_files import floats, put_tensors, tensors_in
from trial_files import only_trial

pytestmark = pytest.mark.about("memory")

FOUR = "tensor w F32 4; restore; for 4; log loss step; evolve; state_save; end"


def four(*flags):
    trainrun(1, FOUR, "--trial", "t", *flags)
    return only_trial()


def merged_step(*words, **options):
    job = ctl("merge", "-o", "out.safetensors", *words, **options)
    return int(re.search(r", at step (\d+)", job.err)[1]), job.err


def test_merge_says_which_it_took_and_names_the_best_if_that_is_another():
    trial = four()
    step, said = merged_step("t")
    assert step == 4 and f"checkpoint_000000 is the best by loss, with 0. For that one, give {trial.record['id']}@best" in said
    ctl("score", "t@4", "test/accuracy=0.9")
    assert "is the best" not in merged_step("t")[1]


def test_merge_takes_no_checkpoint_with_nans_unasked():
    trainrun(1, "tensor w F32 4; tensor v F32 4; restore; for 4; log acc step; #2 poison w; evolve; state_save; end",
             "--trial", "t")
    step, said = merged_step("t")
    assert step == 2 and "checkpoint_000003 has NaNs in w, and is not taken" in said
    assert merged_step("t", "--tensor", "v")[0] == 4
    Path("out.safetensors").unlink()
    assert "give TRIAL@STEP" in ctl("merge", "-o", "out.safetensors", "t@best", status=1).err and not list(Path().glob("*out*"))
    step, said = merged_step("t@latest")
    assert step == 4 and "it has NaNs in w" in said


def test_nans_that_no_manifest_knows_of_are_found_too():
    put_tensors("bad.safetensors", {"w": floats("F16", [2], [1, float("nan")])})
    assert "it has NaNs in w" in ctl("merge", "-o", "out.safetensors", "bad.safetensors").err
    assert tensors_in("out.safetensors") == {"w": floats("F16", [2], [1, float("nan")])}


def test_a_pin_holds_in_a_live_trial_until_it_is_taken_away():
    script = "tensor w F32 4; restore; for 4; evolve; state_save; #0 state_wait; #0 touch saved; #0 await go; end"
    job = start(1, script, "--keep", 1, "--trial", "t")
    wait_until(Path("saved").exists)
    ctl("pin", "t@1")
    Path("go").touch()
    job.wait()
    assert next_steps(only_trial()) == [1, 4] and "next step 1, " in ctl("show").out and "; pinned" in ctl("show").out
    for words in ("t@1",), ("t",), ("--checkpoints", "t"):
        assert "is pinned" in ctl("rm", "--yes", *words, status=1).err
    ctl("unpin", "t@1")
    ctl("rm", "--yes", "t@1")
    assert next_steps(only_trial()) == [4]


def test_a_pin_does_not_hinder_a_rewind():
    trial = four()
    ctl("pin", trial.path / "checkpoint_000003")
    ctl("rewind", "t@2")
    assert next_steps(trial, "rewound_") == [3, 4]


@pytest.mark.parametrize("command", ["pin", "unpin", "score"])
def test_a_command_that_changes_a_checkpoint_takes_no_guess(command):
    four()
    trainrun(1, FOUR, "--trial", "t")
    assert "name a checkpoint" in ctl(command, status=2).err and "name a checkpoint" in ctl(command, "t", status=2).err
    assert "means 2 trials" in ctl(command, "t@1", status=1).err


def test_rm_deletes_single_checkpoints_or_nothing():
    trial = four()
    assert "give --yes" in ctl("rm", "t@2", status=2).err
    ctl("rm", "--yes", "t@2", "t@9", status=2)
    ctl("rm", "--yes", "t@2", "t", status=2)
    assert next_steps(trial) == [1, 2, 3, 4]
    assert "a resume would go further back" in ctl("rm", "--yes", "t@2", trial.path / "checkpoint_000003").err
    assert next_steps(trial) == [1, 3]
    trainrun(1, "exit 1", "--init-from", "t@1", status=1)
    assert "still starts from" in ctl("rm", "--yes", "t@1", status=1).err


def test_rm_leaves_a_running_job_its_newest_checkpoint():
    job = start(1, FOUR + "; state_wait; touch saved; await go; state_save 5", "--trial", "t")
    wait_until(Path("saved").exists)
    assert "would restart from" in ctl("rm", "--yes", "t@latest", status=1).err
    ctl("rm", "--yes", "t@2")
    Path("go").touch()
    job.wait()
    assert next_steps(only_trial()) == [1, 3, 4, 5]


def test_keep_by_waits_for_a_slow_hook_s_scores():
    hook = (f'while [ ! -e ended ]; do sleep 0.05; done; s=$TRAIN_HOOK_STEP; '
            f'{TRAINCTL} score "$TRAIN_HOOK_CHECKPOINT_DIR" far=$(((s - 2) * (s - 2)))')
    job = trainrun(2, FOUR + "; finalize; touch ended", "--keep", 1, "--keep-by", "far:min", "--on-checkpoint", hook)
    assert next_steps(only_trial()) == [2, 4] and "none is deleted" not in job.err


def test_a_live_job_keeps_what_has_no_score_and_follows_one_that_changes():
    def go_on(name):
        Path(name).touch()
        wait_until(Path(f"after-{name}").exists)
        return next_steps(only_trial())

    saves = "".join(f"; await {name}; step {step}; state_save; state_wait; touch after-{name}"
                    for step, name in enumerate("abc", 4))
    job = start(1, FOUR + "; state_wait; touch saved" + saves, "--keep", 1, "--keep-by", "far:min", "--trial", "t")
    wait_until(Path("saved").exists)
    ctl("score", "t@1", "far=5")
    ctl("score", "t@3", "far=4")
    assert go_on("a") == [2, 3, 4, 5] and "has no score yet" in ctl("show").out
    ctl("score", "t@2", "far=nan")
    assert go_on("b") == [3, 4, 5, 6]
    ctl("score", "t@4", "far=6")
    ctl("score", "t@3", "far=7")
    assert go_on("c") == [4, 5, 6, 7]
    job.wait()


def test_a_later_job_s_scores_count_and_outlast_their_checkpoints():
    trial = four("--keep", 1, "--keep-by", "bleu")
    said = [ctl("score", f"t@{step}", f"bleu:max={value}\r\n") for step, value in enumerate([1, 30, 7], 1)]
    assert said[0].out == "checkpoint_000000: bleu 1\n" and "has deleted checkpoint_000002" in said[2].err
    assert next_steps(trial) == [2, 4] and merged_step("t@best")[0] == 2
    assert [one["score"] for one in json.loads(ctl("checkpoints", "--json").out)] == [30, None]
    assert "last 7" in ctl("plot", "--metric", "bleu").out and "\nbleu\n" in ctl("show", "--metric", "bleu").out
    ctl("verify")


def test_scores_of_steps_that_were_undone_are_not_drawn_and_no_new_checkpoint_inherits_one():
    trial = four()
    for step in 1, 2, 4:
        ctl("score", f"t@{step}", f"eval/loss={10 - step}")
    ctl("rewind", "t@2")
    assert "last 8" in ctl("plot", "--metric", "eval/loss").out
    ctl("rm", "--yes", "--checkpoints", "t")
    trainrun(1, FOUR, "--trial", "t", "--resume")
    assert next_steps(trial) == [1, 2, 3, 4] and [ctl("score", f"t@{step}").out for step in (1, 2, 3, 4)] == [""] * 4


def test_scores_that_are_given_at_once_are_all_kept():
    four()
    for job in [Job(TRAINCTL, "score", "t@1", f"s{index}={index}") for index in range(8)]:
        job.wait()
    assert len(ctl("score", "t@1").out.splitlines()) == 8


@pytest.mark.parametrize("word, status, message", [
    ("far=", 2, "expected NAME=NUMBER"), ("far=1,5", 2, "expected NAME=NUMBER"), ("far", 2, "expected NAME=NUMBER"),
    ("=1", 2, "name"), ("loss=1", 1, 'logs "loss" itself')])
def test_a_bad_score_changes_nothing(word, status, message):
    trial = four()
    assert message in ctl("score", "t@1", "good=1", word, status=status).err and not (trial.path / "scores").exists()


def test_a_step_that_is_saved_again_keeps_its_score():
    hook = f'{TRAINCTL} score "$TRAIN_HOOK_CHECKPOINT_DIR" far=$((9 - TRAIN_HOOK_STEP)); touch scored-$TRAIN_HOOK_STEP'
    trainrun(1, FOUR + "; await scored-4; state_save 4; state_save 4", "--trial", "t", "--keep", 1, "--keep-by", "far:min",
             "--on-checkpoint", hook)
    assert only_trial().checkpoints == ["checkpoint_000005"] and ctl("score", "t@best").out == "checkpoint_000005: far 5\n"
