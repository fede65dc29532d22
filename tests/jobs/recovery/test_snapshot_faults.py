"""A rank is killed, or something fails, at each point of a job that takes snapshots."""
import pytest
from fault_sweep import sweep
from harness import snapshot_directories, trainrun
from state_files import read_state
from trial_files import only_trial

pytestmark = [pytest.mark.long, pytest.mark.about("memory")]

WORK = ("tensor w U8 40x40 rows; tensor m U8 99 fenced; restore;"
        "for 5; log a step; barrier; fence; evolve; state_save_if_due; end; state_save step; state_wait")
FLAGS = "--snapshot-every", "1steps", "--checkpoint-every", "3steps"


@pytest.mark.parametrize("what, mode", [("file", "kill"), ("file", "once"), ("alloc", "once"), ("json", "once")])
@pytest.mark.parametrize("rank", [0, 1])
def test_the_trial_goes_on_to_the_right_state_and_nothing_stays_in_memory(rank, what, mode):
    def check(one):
        assert one.job.status in ((0, 137) if mode == "kill" else (0, 1)), one.job.status
        one.resume(WORK)
        trial = only_trial(one.storage)
        assert read_state(trial.path / trial.checkpoints[-1]) == expected
        assert mode != "kill" or trial.curve("a") == [(step, step) for step in range(5)]
        assert not snapshot_directories(of=one.directory)

    trainrun(2, WORK, "--storage", "untouched")
    expected = read_state(only_trial("untouched").path / "checkpoint_000000")
    faults = {"FAULT_ON": what, "FAULT_MODE": mode, "FAULT_RANK": rank}
    sweep(2, WORK, faults, check, flags=FLAGS, points=3)
