"""A restart goes on from the newest snapshot that is whole and sound, and nothing stays in memory after a job."""
import shutil
import signal
import stat
from pathlib import Path

import pytest
from harness import TRAINCTL, mpirun, run, snapshot_directories, start, trainrun, wait_until
from snapshot_jobs import EACH_STEP, STEPS, TENSORS, abandon_in_step, check_like_untouched, loop, part_of, starts
from state_files import flip_bit, manifest_of, next_steps, said, with_script
from trial_files import only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory", "threads", "mpi")]

RESTARTS = *EACH_STEP, "--max-restarts", 5
KILLS = "#3 @1 once a raise 9; #8 @0 once b raise 9;"


@pytest.mark.parametrize("level", ["", "mpi funneled;"])
def test_a_killed_rank_costs_the_step_that_it_was_in(level):
    job = trainrun(3, level + loop(KILLS, after="state_save step; finalize;" + ("mpi_finalize" if level else "")), *RESTARTS)
    trial = only_trial()
    assert starts(trial) == [(0, "no snapshot"), (3, "memory"), (8, "memory")] and next_steps(trial) == [STEPS]
    check_like_untouched(trial, 3)
    shown = run(TRAINCTL, "show", trial.path).out
    assert "2: step 3, from a snapshot in memory, on 3 ranks; failed in step 8" in shown
    assert "2 of 2 restarts from snapshots" in shown and "2 of 2 restarts from snapshots" in job.err


def test_they_are_the_default_where_a_job_may_restart_and_only_there():
    script = f"{TENSORS} restore; for 1000000; log a step; first sleep 0.01; state_save_if_due; end"
    plain = start(1, script, "--storage", "plain")
    job = start(2, script, "--max-restarts", 1)
    wait_until(lambda: len([seal for place in snapshot_directories() for seal in place.glob("*/seal-*")]) >= 4)
    (place,) = snapshot_directories()
    assert (place / "trial").readlink() == only_trial().path.resolve() and plain.process.poll() is None
    assert stat.S_IMODE(place.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in place.glob("*/state-*")} == {0o600}
    job.signal(signal.SIGTERM)
    job.wait(75)
    assert not snapshot_directories() and manifest_of(only_trial().path / only_trial().checkpoints[-1])["for_stop"]


def test_the_copy_for_a_save_serves_as_a_snapshot_and_fenced_tensors_are_whole():
    tensors = "tensor w U8 3000 fenced device; tensor m U8 12x500 rows fenced device;"
    job = trainrun(1, loop(tensors=tensors, before="fence;", after="fence; bytes_copied"), *RESTARTS, "--storage", "counted",
                   "--checkpoint-every", "3steps")
    assert f"copied {STEPS * 9000}" in job.out and next_steps(only_trial("counted")) == [3, 6, 9, 12]
    tensors = "tensor w U8 3000000 fenced; tensor m U8 12x500 rows fenced;"
    trainrun(2, loop(KILLS, tensors, before="fence;"), *RESTARTS, "--checkpoint-every", "5steps")
    assert starts(only_trial())[1:] == [(3, "memory"), (8, "memory")]
    check_like_untouched(only_trial(), 2, tensors)


@pytest.mark.parametrize("odd", ["tensor d U8 100 drifting; tensor r U8 50 own;", "tensor d U8 3000000 drifting fenced;"])
def test_ranks_whose_replicas_differ_each_get_their_own_back(odd):
    trainrun(2, loop("#8 @0 once b raise 9;", TENSORS + odd, before="fence;"), *RESTARTS)
    assert starts(only_trial())[1] == (8, "memory")
    check_like_untouched(only_trial(), 2, TENSORS + odd)


def test_a_state_that_grows_is_followed():
    late = "tensor late U8 3000000 optional;"
    script = loop("#8 @1 once a raise 9;", before=f"first #2 {late}")
    trainrun(2, script, *EACH_STEP, status=137)
    assert next_steps(only_trial()) == [8] and run(TRAINCTL, "verify", only_trial().path)
    assert "late" in run(TRAINCTL, "checkpoints", only_trial().path / only_trial().checkpoints[-1]).out


def test_with_no_restart_left_the_last_snapshot_becomes_a_checkpoint_and_has_its_hook():
    script, flags = loop(KILLS), (*EACH_STEP, "--resume-same", "--on-checkpoint", "echo $TRAIN_HOOK_CHECKPOINT_DIR >>hooked")
    job = trainrun(2, script, *flags, "--max-restarts", 1, status=137)
    trial = only_trial()
    assert "the snapshot of step 8 is saved as checkpoint_000000" in job.err and not snapshot_directories()
    assert "interim" not in manifest_of(trial.path / "checkpoint_000000") and "checkpoint_000000" in Path("hooked").read_text()
    trainrun(2, script, *flags)
    assert starts(trial)[1:] == [(3, "memory"), (8, "no snapshot")]
    check_like_untouched(trial, 2)


def test_a_job_with_no_time_for_its_stop_s_save_resumes_from_its_last_snapshot():
    script = loop("#6 once a touch ready; #6 once b handle 15; #6 once c await never;")
    job = start(2, script, *EACH_STEP, "--grace", 0.2)
    wait_until(lambda: len(list(Path().glob("once-c-*"))) == 2)
    job.signal(signal.SIGTERM)
    assert "the snapshot of step 6 is saved" in job.wait(75).err and not snapshot_directories()
    trainrun(2, script, "--resume")
    assert starts(only_trial())[1][0] == 6
    check_like_untouched(only_trial(), 2)


@pytest.mark.parametrize("ranks, flags, origin", [(2, EACH_STEP, "memory"), (2, (), "storage"), (3, EACH_STEP, "storage"),
                                                  (1, EACH_STEP, "storage")])
def test_what_a_killed_trainrun_has_left_is_used_by_its_resume_on_any_ranks(ranks, flags, origin):
    trainrun(ranks, abandon_in_step(6), "--resume", *flags)
    assert starts(only_trial())[1] == (6, origin) and next_steps(only_trial()) == [STEPS]
    check_like_untouched(only_trial(), ranks, same_ranks=ranks == 2)


def test_they_carry_the_rows_that_a_crash_takes_from_the_files():
    script = abandon_in_step(6, script=loop("#6 once b await never;", before="text note hello;"))
    trial = only_trial()
    for name, lost in ("result.json", b""), ("summaries.json", b"\0" * 40):
        lines = (trial.path / name).read_bytes().splitlines(keepends=True)
        (trial.path / name).write_bytes(b"".join(lines[:2]) + lines[2][:9] + lost)
    trainrun(2, script, "--resume", *EACH_STEP)
    assert [line["step"] for line in trial.lines("summaries.json")] == list(range(STEPS))
    check_like_untouched(trial, 2)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-7])


@pytest.mark.parametrize("harm, line", [
    (lambda seal, file: flip_bit(file, -1), "does not match its checksum"),
    (lambda seal, file: flip_bit(file, 20), "does not match its checksum"),
    (lambda seal, file: cut_short(file), "does not match its checksum"),
    (lambda seal, file: file.unlink(), "is missing"),
    (lambda seal, file: flip_bit(seal, 30), "no host has a whole part for rank 1"),
    (lambda seal, file: shutil.rmtree(seal.parents[1]), "no snapshot is left in /dev/shm")],
    ids=["data", "header", "short", "gone", "seal", "logind"])
def test_damage_leads_to_the_next_best_source_with_a_line(harm, line):
    script = abandon_in_step(6, 2, "--checkpoint-every", "5steps",
                             script=loop("#6 state_wait; #6 once b await never;"))
    harm(*part_of(6, 1))
    job = trainrun(2, script, "--resume", *EACH_STEP)
    assert said(job, line) and starts(only_trial())[1] == (5, "no snapshot")
    check_like_untouched(only_trial(), 2)


def test_one_that_is_half_written_gives_way_to_the_one_before():
    script = loop(before="#7 @1 once a sleep 0.2; #7 @1 once b await never;")
    job = start(2, script, *EACH_STEP)
    wait_until(lambda: Path("once-b-1").exists() and len(list(snapshot_directories()[0].glob("*/seal-*"))) == 4)
    job.kill_all()
    part_of(7, 0)[0].unlink()
    job = trainrun(2, script, "--resume", *EACH_STEP)
    assert said(job, "step 7 is not used: no host has a whole part for rank 0") and starts(only_trial())[1] == (6, "memory")
    check_like_untouched(only_trial(), 2)


def test_files_that_are_removed_under_a_running_job_are_made_anew():
    job = start(2, loop("#3 once a touch ready; #3 await go; #8 @0 once b raise 9;"), *RESTARTS)
    wait_until(Path("ready").exists)
    shutil.rmtree(*snapshot_directories())
    Path("go").touch()
    assert said(job.wait(), "something has removed the snapshots") and starts(only_trial())[1] == (8, "memory")
    check_like_untouched(only_trial(), 2)


def test_a_job_that_fails_twice_from_one_goes_back_to_the_storage():
    job = trainrun(2, loop("".join(f"#6 state_wait; #6 @1 once {name} raise 9;" for name in "abc")), *RESTARTS,
                   "--checkpoint-every", "4steps")
    assert starts(only_trial())[1:] == [(6, "memory"), (6, "memory"), (4, "no snapshot")] and said(job, "failed twice from it")
    check_like_untouched(only_trial(), 2)


@pytest.mark.parametrize("divergence, line", [
    ("first #4 @1 poison f;", 'snapshots from step 5 on are not kept: rank 1: "f" has NaNs'),
    ("".join(f"first #{step} log loss nan;" for step in range(4, 9)), "loss")], ids=["tensor", "loss"])
def test_none_from_after_a_divergence_is_used(divergence, line):
    tensors = TENSORS + "tensor f F32 8 rows;"
    job = trainrun(2, loop("#8 @0 once a raise 9;", tensors, before=divergence), *RESTARTS)
    assert starts(only_trial())[1] == (4, "memory") and said(job, line)
    check_like_untouched(only_trial(), 2, tensors)


def test_tensors_that_a_run_has_left_unread_stay_spared_across_a_start_from_one():
    with_script(2, f"{TENSORS} tensor old U8 9; restore; for 2; evolve; end; state_save step", "--keep", 1)
    with_script(2, loop("#8 @0 once a raise 9;"), "--resume", "--set", "more=1", *RESTARTS)
    assert starts(only_trial())[2] == (8, "memory") and next_steps(only_trial()) == [2, STEPS]
    assert [mark["names"] for mark in manifest_of(only_trial().path / only_trial().checkpoints[-1])["marks"]] == [["old"]]


@pytest.mark.parametrize("habit", ["#0 directory;", "#1 save;"])
def test_a_program_that_reads_a_directory_or_has_files_of_its_own_gets_none(habit):
    job = trainrun(2, loop("#6 @0 once a raise 9;", before=habit), *RESTARTS)
    assert starts(only_trial())[1][1] == "no snapshot" and said(job, "training goes on without snapshots: the program saves")


def test_one_that_first_asks_after_a_start_from_memory_starts_again_uncounted_and_loses_nothing():
    job = trainrun(2, loop("#3 @0 once a raise 9; #9 @1 directory;"), *EACH_STEP, "--max-restarts", 1)
    assert starts(only_trial())[1:] == [(3, "memory"), (9, "no snapshot")] and "restarting from the storage" in job.err
    assert job.out.count("directory /") == 1 and "directory none" not in job.out
    check_like_untouched(only_trial(), 2)


def test_a_restore_in_the_middle_of_a_run_from_one_is_refused():
    job = trainrun(1, loop("#3 once a raise 9; #9 restore; #9 status; #9 exit 0;"), *RESTARTS)
    assert "nothing was restored" in job.out


def test_a_rewind_voids_them():
    script = abandon_in_step(6, 2, "--checkpoint-every", "4steps", script=loop("#6 state_wait; #6 once b await never;"))
    run(TRAINCTL, "rewind", f"{only_trial().path}@4")
    trainrun(2, script, "--resume", *EACH_STEP)
    assert starts(only_trial())[1] == (4, "no snapshot")
    check_like_untouched(only_trial(), 2)


def test_without_a_trainrun_that_starts_the_ranks_the_setting_is_said_to_have_no_effect():
    job = mpirun(2, loop(), env={"TRAIN_SNAPSHOT_EVERY": "1steps"})
    assert said(job, "--snapshot-every has no effect here") and not snapshot_directories()
