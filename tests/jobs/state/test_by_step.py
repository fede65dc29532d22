"""Saves that fall on a count of steps, milestones, and the last few beside the best."""
import pytest
from harness import TRAINCTL, TRAINRUN, run, trainrun
from state_files import manifest_of, next_steps, with_script
from trial_files import only_trial

pytestmark = pytest.mark.about("memory")


def training(steps, body=""):
    return f"tensor w U8 99; restore; for {steps}; log loss 5; #13 log loss -9; {body} state_save_if_due; end"


def test_the_last_three_the_best_and_every_tenth_is_one_command_that_a_resume_remembers():
    with_script(2, training(27), "--checkpoint-every", "2steps", "--keep-last", 3, "--keep-by", "loss:min",
                "--keep-every", "10steps")
    trial = only_trial()
    assert next_steps(trial) == [10, 14, 20, 22, 24, 26] and run(TRAINCTL, "show", trial.path).out.count("; milestone") == 2
    with_script(2, training(37), "--checkpoint-every", "2steps", "--resume", "--set", "more=1")
    assert next_steps(trial)[-4:] == [30, 32, 34, 36] and 28 not in next_steps(trial)


@pytest.mark.parametrize("flags, kept", [
    (("--checkpoint-every", "1e1 Steps"), [10, 20]), (("--keep-every", "7steps", "--keep", 1), [7, 14, 21]),
    (("--checkpoint-every", "4steps", "--keep-every", "10steps", "--keep-last", 2), [10, 20, 24])])
def test_a_count_falls_on_its_multiples(flags, kept):
    trainrun(2, training(25), *flags)
    assert next_steps(only_trial()) == kept


def test_a_program_that_asks_seldom_or_saves_its_own_files_saves_at_the_first_chance():
    trainrun(1, "tensor w U8 9; restore; for 25; #11 state_save_if_due; #12 state_save_if_due; #23 state_save_if_due; end",
             "--checkpoint-every", "10steps")
    assert next_steps(only_trial()) == [12, 24]
    trainrun(2, "for 25; save_if_due; end", "--checkpoint-every", "10steps", "--storage", "own")
    assert next_steps(only_trial("own")) == [10, 20]


def test_a_milestone_may_be_by_training_time():
    trainrun(1, training(12, "sleep 0.05;"), "--keep-every", "250ms", "--checkpoint-every", "1steps", "--keep", 1)
    trial = only_trial()
    times = [manifest_of(trial.path / name)["training_s"] // 0.25 for name in trial.checkpoints[:-1]]
    assert times and times == sorted(set(times)) and times[0] >= 1


@pytest.mark.parametrize("flag, value", [("--checkpoint-every", "0steps"), ("--checkpoint-every", "1.5steps"),
                                         ("--keep-every", "auto"), ("--snapshot-every", "steps")])
def test_a_bad_interval_is_refused(flag, value):
    assert f"{flag}: expected a time such as 90s, 5m or 2h, or a count" in run(TRAINRUN, flag, value, "true", status=2).err
