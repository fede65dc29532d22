"""A job whose state and curves show any step that a restart has got wrong, and the snapshots that it leaves."""
import json
from pathlib import Path

from harness import snapshot_directories, start, trainrun, wait_until
from state_files import read_state
from trial_files import only_trial

STEPS = 12
TENSORS = "tensor w U8 3000; tensor m U8 12x500 rows;"
EACH_STEP = "--snapshot-every", "1steps"


def loop(mishaps="", tensors=TENSORS, before="", after="state_save step"):
    """A mishap in step N comes once the snapshot of step N is whole, and before the next can be."""
    return (f"{tensors} restore; for {STEPS}; log a step; {before} evolve; state_save_if_due; {mishaps} log b mix; barrier; end;"
            f"{after}")


def starts(trial):
    """Each attempt's first step, and where that came from."""
    return [(attempt["first_step"],
             "no snapshot" if "snapshot" not in attempt else "storage" if attempt["checkpoint"] else "memory")
            for attempt in trial.record["attempts"] if "first_step" in attempt]


def check_like_untouched(trial, ranks, tensors=TENSORS, same_ranks=True):
    trainrun(ranks, loop(tensors=tensors), "--storage", "untouched")
    untouched = only_trial("untouched")
    assert trial.record["status"] == "finished" and "snapshots_in" not in trial.record and not snapshot_directories()
    assert read_state(trial.path / trial.checkpoints[-1]) == read_state(untouched.path / untouched.checkpoints[-1])
    trial.check_whole("a", untouched.curve("a"))
    assert not same_ranks or trial.curve("b") == untouched.curve("b")


def abandon_in_step(step, ranks=2, *flags, script=None):
    """Kills trainrun with all its ranks. Gives the script, for a resume."""
    script = script or loop(f"#{step} once a touch ready; #{step} once b await never;")
    job = start(ranks, script, *EACH_STEP, *flags)
    wait_until(lambda: len(list(Path().glob("once-b-*"))) == ranks)
    job.kill_all()
    for mark in Path().glob("once-?-0"):
        for rank in range(ranks, 4):
            mark.with_name(f"{mark.name[:-1]}{rank}").touch()
    return script


def part_of(step, rank, local_storage="/dev/shm"):
    """The seal and the file."""
    (directory,) = snapshot_directories(local_storage)
    (seal,) = [path for path in directory.glob(f"snapshot_*/seal-{rank:05}")
               if json.loads(path.read_text().split(" ", 2)[2])["next_step"] == step]
    (file,) = seal.parent.glob(f"state-{rank:05}-*")
    return seal, file
