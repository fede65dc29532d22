"""A hurried trainer in Python, whose data has a batch that wrecks its weights."""
import numpy as np
import pytest
from python_jobs import run_python
from snapshot_jobs import starts
from state_files import read_state
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.plain]

TRAINER = """
    import numpy as np
    ctx = libtrain.get_context()
    w = np.zeros(4)
    ctx.state.add("w", w)
    for step in range(ctx.state.restore(), 120):
        ctx.step(step)
        data_step = ctx.data_step(step)
        chance = np.random.default_rng([data_step, ctx.get_world_rank()])
        x = chance.normal(size=(64, 4))
        error = x @ w - x @ [1, 2, 3, 4] + chance.normal(size=64) + (1e4 if data_step == 60 else 0)
        ctx.log("loss", (error ** 2).mean())
        gradient = x.T @ error / 64
        ctx.allreduce(gradient)
        w -= 0.1 * gradient
        ctx.state.save_if_due(step + 1)
        time.sleep(0.002)
        if data_step == 110 and ctx.get_world_rank() == 1 and os.path.exists("kill"):
            os.remove("kill")
            os.kill(os.getpid(), signal.SIGKILL)
"""


def test_it_goes_back_skips_the_batch_and_finishes_well_whether_or_not_it_is_killed_afterwards():
    flags = ("--guard", "loss>10x", "--skip-steps", 5, "--max-restarts", 2, "--checkpoint-every", "20steps", "--keep", 1,
             "--snapshot-every", "1steps")
    run_python(TRAINER, 2, *flags, "--storage", "unkilled")
    open("kill", "w").close()
    run_python(TRAINER, 2, *flags)
    trial, unkilled = only_trial(), only_trial("unkilled")
    assert starts(trial) == [(0, "no snapshot"), (40, "no snapshot"), (105, "memory")]
    state = read_state(trial.path / trial.checkpoints[-1])
    assert np.frombuffer(state["w"][2]) == pytest.approx([1, 2, 3, 4], abs=0.2) and max(dict(trial.curve("loss")).values()) < 50
    assert state == read_state(unkilled.path / unkilled.checkpoints[-1]) and trial.curve("loss") == unkilled.curve("loss")
