"""It needs 5 GB of memory and as much disk, so only `scripts/test-variant long` runs it."""
import shutil

import pytest
from harness import start
from state_files import checks, state_files
from trial_files import only_trial

pytestmark = [pytest.mark.long, pytest.mark.alone, pytest.mark.plain]

SHAPE = "U8 4200x1048576"


def test_one_tensor_of_over_4_gib():
    # Rank 0's box is itself over 4 GiB, and rank 1 reads from beyond that mark.
    boxes = f"@0 tensor w {SHAPE} at=0x0 extent=4150x1048576; @1 tensor w {SHAPE} at=4150x0 extent=50x1048576"
    start(2, f"{boxes}; restore; fill 1; state_save", "--checkpoint-memory", "256M").wait(timeout=600)
    trial = only_trial()
    assert state_files(trial.path / "checkpoint_000000")[0].stat().st_size > 1 << 32
    boxes = boxes.replace("4150", "4120").replace("=50x", "=80x")
    assert checks(start(2, f"{boxes}; restore; check 1", "--resume").wait(timeout=600)) == ["right"] * 2
    shutil.rmtree(trial.path)
