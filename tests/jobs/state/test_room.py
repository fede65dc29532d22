"""A storage that cannot commit or is nearly full, and a job that is near its memory limit."""
from pathlib import Path

import pytest
from harness import SANITIZERS, SCRIPT, TRAINRUN, Job, cluster, lines_of, run, start, trainrun, wait_until
from intruders import preload
from state_files import checks, next_steps, said
from trial_files import all_trials, only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

MIB = 1 << 20
STATE = "tensor w U8 4x1048576 rows; restore"
without_sanitizers = pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers")


@without_sanitizers
def test_check_finds_a_storage_that_cannot_rename_a_directory():
    job = run(TRAINRUN, "--check", env=preload("like_a_bucket"), status=1)
    assert "cannot commit a checkpoint" in job.out and "Nothing is wrong" not in job.out
    assert [path.name for path in Path().iterdir()] == ["like_a_bucket.so"]


@without_sanitizers
@pytest.mark.parametrize("script, flags", [
    ("tensor w F32 9; restore; for 1000000; {}end", []), ("for 1000000; {}save_if_due; end", []),
    ("for 1000000; {}save_every 2; end", []), ("for 1000000; {}end", ["--keep", 1])])
def test_a_job_that_means_to_save_there_fails_at_its_start(script, flags):
    job = trainrun(2, script.format("sleep 0.01; barrier; "), *flags, "--max-restarts", 2, env=preload("like_a_bucket"), status=1)
    assert "can rename a directory" in job.err and len(only_trial().record["attempts"]) == 1


@without_sanitizers
def test_one_that_only_logs_goes_on():
    trainrun(2, "for 3; log loss step; end", env=preload("like_a_bucket"))
    assert not list(only_trial().path.glob(".probe*")) and only_trial().record["status"] == "finished"


def on_disk_of(mebibytes, script, *flags):
    Path("disk").mkdir()
    return Job(*cluster(1), "sh", "-c", f'mount -t tmpfs -o size={mebibytes}m tmpfs disk; "$@"; cp -r disk train_results', "sh",
               TRAINRUN, "-n", 2, "--storage", "disk", *flags, SCRIPT, *lines_of(script)).wait()


@pytest.mark.parametrize("save, flags", [("state_save", []), ("state_save", ["--checkpoint-memory", "1M"]), ("save", [])])
def test_room_for_just_the_kept_checkpoints_is_enough(save, flags):
    job = on_disk_of(10, f"{STATE}; for 6; log loss 1; fill step; {save}; end", "--keep", 2, *flags)
    assert next_steps(only_trial()) == [5, 6] and said(job, "nearly full") and not said(job, "no checkpoint was saved")
    assert checks(trainrun(2, f"{STATE}; check 5", "--resume")) == ["right"] * 2


def test_the_best_is_never_what_makes_room():
    scores = "".join(f"#{step} log val {value}; " for step, value in enumerate([5, 1, 4, 3, 6, 7]))
    on_disk_of(10, f"{STATE}; for 6; {scores} flush; sleep 0.3; state_save; end", "--keep", 1, "--keep-by", "val:min")
    assert next_steps(only_trial()) == [2, 6]


def test_if_the_newest_has_made_room_for_nans_then_the_best_is_the_last_from_before():
    scores = "".join(f"#{step} log val {value}; " for step, value in enumerate([5, 1, 4, 6, 7]))
    job = on_disk_of(10, f"tensor w F32 1048576; restore; for 5; {scores} evolve; #4 poison w; flush; sleep 0.3; state_save; end",
                     "--keep", 1, "--keep-by", "val:min")
    assert next_steps(only_trial()) == [2, 5] and said(job, "from before, checkpoint_000001, is kept")


@without_sanitizers
def test_ranks_that_make_room_at_once_take_no_checkpoint_from_under_its_hook():
    trainrun(4, f"{STATE}; for 10; fill step; state_save; state_wait; sleep 0.2; end", "--keep", 2,
             "--on-checkpoint", 'sleep 0.5; test -d "$TRAIN_HOOK_CHECKPOINT_DIR" && touch there || touch gone',
             env={**preload("spotty_storage"), "SPOTTY_QUOTA": 13 * MIB}, status=None)
    assert Path("there").exists() and not Path("gone").exists()


@without_sanitizers
def test_under_a_quota_the_checkpoints_that_wait_for_a_failing_hook_give_way():
    job = start(1, f"{STATE}; for 5; fill step; state_save; state_wait; end; await go; state_save 6", "--keep", 2,
                "--on-checkpoint", "test -e go", env={**preload("spotty_storage"), "SPOTTY_QUOTA": 17 * MIB})
    wait_until(lambda: "--on-checkpoint is skipped for" in job.err)
    Path("go").touch()
    job.wait()
    assert next_steps(only_trial())[-1] == 6 and not said(job, "checkpoint_000000 is deleted before")


@pytest.mark.parametrize("flags", [["--keep", 1], []])
def test_nor_is_the_only_one(flags):
    job = on_disk_of(6, f"{STATE}; for 3; state_save; end", *flags)
    assert next_steps(only_trial()) == [1] and len(said(job, "no checkpoint was saved")) >= 2


def test_nor_the_last_from_before_nans():
    on_disk_of(14, "tensor w F32 1048576; restore; for 6; #2 poison w; evolve; state_save; end", "--keep", 2)
    assert next_steps(only_trial()) == [2, 5, 6]


@without_sanitizers
def test_a_quota_is_found_by_the_write_that_it_refuses():
    job = trainrun(2, f"{STATE}; for 6; fill step; state_save; end", "--keep", 2,
                   env={**preload("spotty_storage"), "SPOTTY_QUOTA": 9 * MIB})
    assert next_steps(only_trial()) == [5, 6] and not said(job, "no checkpoint was saved")


@without_sanitizers
@pytest.mark.parametrize("script, saves, waits", [
    ("tensor w U8 400x1048576 rows; restore; sleep 1; for 2; state_save; end", 2, True),
    ("tensor w U8 200x1048576 rows; restore; sleep 1; eat 150", 0, False),
    ("tensor w U8 200x1048576 rows; restore; state_save; state_wait; eat 150; state_save 2", 2, True),
], ids=["no room for a copy", "never saves", "grows after a save"])
def test_staging_memory_gets_no_job_killed(memory_limit, script, saves, waits):
    job = trainrun(2, script, on=memory_limit(620 * MIB))
    assert len(all_trials()[0].checkpoints) == saves and bool(said(job, "too little memory for a copy")) == waits


@without_sanitizers
def test_a_program_that_never_restores_has_its_staging_memory_ready_for_the_first_save():
    def resident_mib():
        return int(Path(f"/proc/{only_trial().pid(0)}/statm").read_text().split()[1]) * 4096 / MIB

    job = start(1, "tensor w U8 64x1048576; fill 1; touch filled; await go; fill 2; state_save; check 2")
    wait_until(lambda: Path("filled").exists() and only_trial().record.get("ranks") and resident_mib() > 128)
    Path("go").touch()
    assert checks(job.wait()) == ["right"] and next_steps(only_trial()) == [1]
