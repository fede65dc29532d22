"""What a save or a restore must not cost: files for each rank, a wait for the storage, or a stop's grace period."""
import signal
from pathlib import Path

import pytest
from harness import FAULTY, start, trainrun, wait_until
from state_files import checks
from trial_files import only_trial

STALL = {"FAULT_MODE": "stall", "FAULT_WHILE": "stall"}


@pytest.mark.slow
@pytest.mark.plain
def test_a_restore_on_64_ranks_opens_at_most_four_files_a_rank():
    tensors = "tensor w F32 4096x1024; tensor g F32 256x1024 device; tensor m F32 640x9 rows; tensor r U64 2 own"
    flags = "--trial", "t", "--resume", "--checkpoint-every", 0
    start(64, f"{tensors}; restore; fill 7; state_save 1; state_wait; exit 1", *flags, program=FAULTY).wait(1, timeout=400)
    fifth_open_fails = {"FAULT_ON": "open", "FAULT_PATH": "/checkpoint_", "FAULT_AT": 5, "FAULT_MODE": "always"}
    job = start(64, f"{tensors}; restore; check 7", *flags, program=FAULTY, env=fifth_open_fails).wait(timeout=400)
    assert checks(job) == ["right"] * 64 and not Path("fault-fired").exists()


@pytest.mark.parametrize("level", ["multiple", "single"])
def test_training_goes_on_while_every_file_operation_stalls(level):
    job = start(2, f"mpi {level}; tensor w U8 300x700; restore; state_save 0; state_wait; touch ready; await stall; "
                   "for 50; log loss step; fill step; #2 state_save; barrier; end; touch trained; state_wait; mpi_finalize",
                "--keep", 1, program=FAULTY, env={**STALL, "FAULT_ON": "file", "FAULT_PATH": "train_results"})
    wait_until(Path("ready").exists)
    Path("stall").touch()
    wait_until(Path("trained").exists)
    assert only_trial().checkpoints == ["checkpoint_000000"]
    Path("stall").unlink()
    job.wait()
    assert only_trial().checkpoints == ["checkpoint_000001"]


def test_no_save_waits_for_a_deletion_nor_does_a_stop_and_the_next_job_finishes_it():
    Path("stall").touch()
    script = "tensor w U8 30x70; restore; for 100000; fill step; #2 state_save; #3 state_save; #4 state_wait; #4 touch saved; "
    flags = "--trial", "t", "--resume", "--keep", 1
    job = start(2, f"{script} state_save_if_due; leave_if_told; sleep 0.01; end", *flags, program=FAULTY,
                env={**STALL, "FAULT_ON": "remove", "FAULT_PATH": "state-0"})
    wait_until(Path("saved").exists)
    job.signal(signal.SIGTERM)
    job.wait(75, timeout=20)
    trial = only_trial()
    assert trial.checkpoints == ["checkpoint_000002"] and len(list(trial.path.glob(".scratch-*"))) == 2
    trainrun(2, "tensor w U8 30x70; restore", *flags, program=FAULTY)
    assert trial.checkpoints == ["checkpoint_000002"] and not list(trial.path.glob(".scratch-*"))
