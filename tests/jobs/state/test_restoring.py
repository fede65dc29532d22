"""A restore: what it refuses, what it leaves alone, and how it gets past damage."""
import os
import struct

import pytest
from harness import TRAINCTL, run, trainrun
from state_files import ARGUMENT, FORMAT, STATE, TYPE, checks, data_start, flip_bit, manifest_of, outcomes, state_files
from trial_files import only_trial

TENSORS = "tensor w F32 600x500 rows; tensor b I64 7"
TRAINING = "for 6; log loss step; fill step; state_save_every 2; end"


def train():
    """Leaves checkpoints of the versions 1, 3 and 5, and gives the second file of each."""
    trainrun(2, f"{TENSORS}; restore; {TRAINING}")
    trial = only_trial()
    return trial, [state_files(trial.path / name)[1] for name in trial.checkpoints]


def resume(ranks, script, **options):
    return trainrun(ranks, script, "--resume", **options)


def directories(job):
    return [line.split()[1] for line in job.out.splitlines() if line.startswith("directory ")]


def test_a_new_trial_starts_at_step_0_with_its_tensors_as_they_are():
    job = trainrun(2, f"{TENSORS}; find w; restore; check 0")
    assert checks(job) == ["w=untouched b=untouched"] * 2 and job.out.count(" at 0") == job.out.count("absent") == 2


def test_a_restore_may_be_repeated_and_ignores_what_was_not_added():
    train()
    job = resume(3, "find w; find nothing; tensor b I64 7; tensor new F32 3 optional; restore; check 5; fill 0; "
                    "tensor w F32 600x500 columns; restore; check 5")
    assert sorted(checks(job)) == ["new=WRONG"] * 3 + ["new=untouched"] * 3
    assert job.out.count("w F32 600 500") == job.out.count("nothing absent") == 3


@pytest.mark.parametrize("tensor, status, cause", [
    ("w F32 500x600", TYPE, '"w" is F32 [500, 600] in the program, but F32 [600, 500] in '),
    ("w BF16 600x500", TYPE, '"w" is BF16 [600, 500] in the program, but F32 [600, 500] in '),
    ("x F32 3", ARGUMENT, 'the program has "x", F32 [3], but '),
])
def test_a_failed_restore_names_both_sides_and_saves_are_refused_until_one_succeeds(tensor, status, cause):
    trial, _ = train()
    mended = tensor.split()[0] + " F32 600x500 optional"
    job = resume(2, f"@1 tensor {tensor}; restore; status; state_save; status; save; status; @1 tensor {mended}; restore; "
                    "state_save 9; status")
    failure, refusal, plain_refusal, success = outcomes(job)
    assert failure[0] == status and "rank 1: " + cause in failure[1] and job.err.count(cause) >= 1
    assert refusal[0] == plain_refusal[0] == STATE and "failed to restore" in refusal[1] and success[0] == 0
    assert len(trial.checkpoints) == 4


def test_per_rank_tensors_need_the_same_ranks_unless_optional():
    own = "@0 tensor r U8 3 own{0}; @1 tensor r U8 5x2 own{0}; find r; restore; status; check 1"
    trainrun(2, own.format("") + "; fill 1; state_save")
    job = resume(2, own.format(""))
    assert checks(job) == ["right"] * 2 and "find 0 r own U8 3" in job.out and "find 1 r own U8 5 2" in job.out
    ((status, message),) = outcomes(resume(3, own.format("") + "; print again"))
    assert status == ARGUMENT and "was written by 2 ranks and this run has 3" in message
    job = resume(1, own.format(" optional"))
    assert checks(job) == ["r=untouched"] and outcomes(job) == [(0, "")] and "r absent" in job.out


def lie_about_a_size(path):
    contents = path.read_bytes()
    path.write_bytes(contents.replace(b"[300,500]", b"[900,500]", 1))
    assert path.read_bytes() != contents


DAMAGE = {
    "missing": os.unlink,
    "flipped": lambda path: flip_bit(path, data_start(path) + 300000),
    "cut": lambda path: os.truncate(path, path.stat().st_size - 1),
    "lying": lie_about_a_size,
    "huge_header": lambda path: path.write_bytes(struct.pack("<Q", 1 << 62) + path.read_bytes()[8:]),
}


@pytest.mark.parametrize("damage, level", [*((name, "multiple") for name in DAMAGE), ("flipped", "single")])
def test_a_damaged_checkpoint_gives_way_to_the_one_before_on_all_ranks(damage, level):
    trial, files = train()
    DAMAGE[damage](files[2])
    job = resume(3, f"mpi {level}; log early 1; sleep 0.3; {TENSORS}; restore; check 3; {TRAINING}; mpi_finalize")
    assert checks(job) == ["right"] * 3 and job.out.count(" at 4") == 3
    (warning,) = [line for line in job.err.splitlines() if "is damaged" in line]
    assert str(files[2]) in warning and (trial.path / "damaged_checkpoint_000002").exists()
    trial.check_whole("loss", [(step, step) for step in range(6)])
    assert trial.curve("early") == [(4, 1)] and [row["step"] for row in trial.lines("superseded.json")] == [4, 5]
    attempt = trial.record["attempts"][-1]
    assert (attempt["first_step"], attempt["checkpoint"]) == (4, str(files[1].parent))
    assert trial.checkpoints[-1] == "checkpoint_000003" and manifest_of(trial.path / "checkpoint_000003")["since_step"] == 4


def test_it_goes_back_past_several():
    _, files = train()
    DAMAGE["flipped"](files[2])
    DAMAGE["cut"](files[1])
    assert checks(resume(2, f"{TENSORS}; restore; check 1")) == ["right"] * 2


def test_with_none_left_the_restore_fails_and_the_next_run_starts_afresh():
    trial, files = train()
    for path in files:
        DAMAGE["flipped"](path)
    ((status, message),) = outcomes(resume(2, f"{TENSORS}; restore; status; exit 1", status=1))
    assert status == FORMAT and f"{files[0]} does not match its checksum" in message and not trial.checkpoints
    assert resume(2, f"{TENSORS}; restore").out.count(" at 0") == 2


def test_a_tensor_that_has_had_damaged_bytes_is_never_left_as_it_is():
    trainrun(1, "tensor b I64 7; restore; state_save 1; tensor w F32 9; state_save 2")
    flip_bit(state_files(only_trial().path / "checkpoint_000001")[0], -1)
    ((status, message),) = outcomes(resume(1, "tensor b I64 7; tensor w F32 9 optional; restore; status"))
    assert status == FORMAT and 'and the checkpoint before it lacks "w"' in message


@pytest.mark.parametrize("question", ["@1 find w", "@1 step 6"])
def test_once_a_rank_has_had_an_answer_there_is_no_going_back_in_that_run(question):
    _, files = train()
    DAMAGE["flipped"](files[2])
    ((status, message),) = outcomes(resume(2, f"{TENSORS}; {question}; restore; status; exit 1", status=1))
    assert status == FORMAT and str(files[2]) in message
    assert checks(resume(2, f"{TENSORS}; {question.replace('6', '4')}; restore; check 3")) == ["right"] * 2


@pytest.mark.parametrize("who", ["", "@0 ", "@1 "])
def test_train_get_checkpoint_gives_only_a_verified_directory(who):
    trial, files = train()
    DAMAGE["flipped"](files[2])
    job = resume(2, f"{who}directory; {TENSORS}; restore; check 3; {TRAINING}")
    assert set(directories(job)) == {str(files[1].parent)} and checks(job) == ["right"] * 2
    trial.check_whole("loss", [(step, step) for step in range(6)])


def test_a_directory_that_is_damaged_where_no_restore_has_looked_fails_the_trial():
    trial, files = train()
    DAMAGE["flipped"](files[2])
    job = resume(2, "tensor b I64 7; restore; directory; barrier; exit 1", status=1)
    assert directories(job) == ["none"] * 2
    assert "checkpoint_000002" in trial.record["failure"]["message"]


def test_a_forked_child_gets_a_verified_directory_or_none_and_leaves_the_trial_alone():
    trial, files = train()
    assert directories(resume(1, "context; directory_in_child")) == [str(files[2].parent)]
    DAMAGE["flipped"](files[2])
    job = resume(1, "context; directory_in_child")
    assert directories(job) == ["none"] and len(trial.checkpoints) == 3
    trial.check_whole("loss", [(step, step) for step in range(6)])


def test_a_restore_from_a_checkpoint_that_retention_has_deleted_changes_nothing():
    script = f"{TENSORS}; restore; first fill 7; first state_save 1; first state_wait; first exit 1; fill 7; " \
             "state_save 2; restore; status; check 7; state_save 3; state_wait; status"
    trainrun(2, script, "--keep", 1, status=1)
    job = trainrun(2, script, "--keep", 1, "--resume")
    (status, message), saved = outcomes(job)
    assert status == STATE and "checkpoint_000000, which has given way" in message and saved == (0, "")
    assert checks(job) == ["right"] * 2 and only_trial().checkpoints == ["checkpoint_000002"]


def megabytes_read(script):
    return int(resume(1, f"{script}; bytes_read").out.split()[-1]) / 2**20


def test_a_resume_reads_what_it_needs_once_and_nothing_else():
    whole = "tensor w U8 40x1048576"
    trainrun(1, f"{whole}; restore; state_save")
    start = megabytes_read("restore")
    assert start < 20
    assert 39.5 < megabytes_read(f"{whole}; restore; directory") - start < 40.5
    assert 9.5 < megabytes_read(f"{whole} at=5x0 extent=10x1048576; restore") - start < 10.5


def test_a_program_that_asks_for_the_directory_first_has_it_verified_at_its_start():
    trainrun(2, f"directory; {TENSORS}; restore; {TRAINING}")
    trial = only_trial()
    DAMAGE["flipped"](state_files(trial.path / "checkpoint_000002")[0])
    assert checks(resume(2, f"find w; {TENSORS}; restore; check 3")) == ["right"] * 2


def test_another_trials_damaged_checkpoint_is_passed_over_and_left_alone():
    trial, files = train()
    DAMAGE["flipped"](files[2])
    for flag, step in ("--from-checkpoint", 4), ("--init-from", 0):
        job = trainrun(2, f"{TENSORS}; restore; check 3", flag, trial.path)
        assert checks(job) == ["right"] * 2 and job.out.count(f" at {step}") == 2
    assert len(trial.checkpoints) == 3 and str(files[2]) in run(TRAINCTL, "verify", trial.path, status=None).out
