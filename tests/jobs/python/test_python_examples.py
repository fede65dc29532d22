"""The examples that need torch."""
import os
import re
import signal
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TRAINRUN, Job, run, tool, wait_until
from python_jobs import environment, loopback_only
from state_files import next_steps, read_state
from trial_files import all_trials, only_trial, running_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]


def start_example(program, ranks, steps, *flags):
    return Job(*loopback_only(), TRAINRUN, "-n", ranks, "--set", f"steps={steps}", *flags, program,
               env={**environment(), "PATH": f"{tool('torch', 'python').parent}:{os.environ['PATH']}"})


def interrupt(job, number=signal.SIGKILL, status=128 + signal.SIGKILL):
    """Gives the step that it has saved."""
    wait_until(lambda: all_trials() and only_trial().checkpoints, timeout=240)
    os.kill(running_trial().pid(1), number)
    job.wait(status)
    return next_steps(only_trial())[-1]


def check_same_as_unbroken(program, ranks, more_steps, metric, *flags):
    saved = interrupt(start_example(program, ranks, 10 ** 9, "--checkpoint-every", "20steps", *flags))
    assert f"at step {saved}" in start_example(program, ranks, saved + more_steps, "--resume", *flags).wait(timeout=240).err
    start_example(program, ranks, saved + more_steps, "--storage", "whole", *flags).wait(timeout=240)
    resumed, whole = only_trial(), only_trial("whole")
    assert resumed.curve(metric) == whole.curve(metric) and whole.curve(metric)[-1][1] < whole.curve(metric)[0][1] / 2
    ends = [{name: tensor for name, tensor in read_state(trial.path / trial.checkpoints[-1]).items() if "/values" not in name}
            for trial in (resumed, whole)]
    assert ends[0] == ends[1] != {}


def test_the_ddp_example_learns_and_after_a_kill_on_three_ranks_ends_with_the_same_bits():
    check_same_as_unbroken(SOURCE / "examples/torch_ddp.py", 3, 150, "train/loss", "--set", "width=32")
    assert only_trial().curve("test/accuracy")[-1][1] > 0.7 and only_trial().record["experiment"] == "torch_ddp.py"


def test_the_fsdp_example_goes_on_with_another_number_of_ranks():
    program = SOURCE / "examples/torch_fsdp.py"
    saved = interrupt(start_example(program, 2, 10 ** 9, "--checkpoint-every", "40steps"))
    start_example(program, 3, saved + 10, "--resume").wait(timeout=240)
    steps, losses = zip(*only_trial().curve("loss"))
    assert steps == tuple(range(saved + 10)) and max(losses[saved:]) < losses[0] / 2


def test_the_trainer_s_callback_saves_for_a_stop_and_goes_on_with_the_same_curve():
    program, steps = SOURCE / "examples/hugging_face.py", 150
    assert interrupt(start_example(program, 2, steps, "--checkpoint-every", "10steps"), signal.SIGTERM, 75) < steps
    start_example(program, 2, steps, "--resume-same").wait(timeout=240)
    start_example(program, 2, steps, "--storage", "whole").wait(timeout=240)
    curve = only_trial().curve("loss")
    assert curve == only_trial("whole").curve("loss") and len(curve) == steps and curve[-1][1] < curve[0][1] / 2
    assert only_trial().record["status"] == "finished"


@pytest.mark.long
def test_the_libtorch_example_builds_as_the_manual_says_and_ends_with_the_same_bits():
    manual = (SOURCE / "docs/examples.md").read_text()
    (command,) = re.findall(r"^    (c\+\+ .*?-o libtorch_fit)$", manual, re.MULTILINE | re.DOTALL)
    for name, target in ("examples", SOURCE / "examples"), ("include", SOURCE / "include"), ("build", BUILD):
        Path(name).symlink_to(target)
    run("sh", "-c", command + " -Wall -Wextra -Werror", env={"TORCH": tool("torch", "python").parents[1]}, timeout=900)
    check_same_as_unbroken("./libtorch_fit", 2, 100, "loss")
