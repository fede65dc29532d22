"""The save in the background: what it copies when, and whom its failures reach."""
import signal
from pathlib import Path

import pytest
from harness import FAULTY, SANITIZERS, SCRIPT, TRAINCTL, TRAINRUN, Job, alone, cluster, lines_of, run, start, \
    start_in, trainrun, wait_in, wait_until
from state_files import ARGUMENT, IO, STATE, TYPE, checks, manifest_of, outcomes, pattern, read_state, state_files, \
    with_script
from trial_files import only_trial, running_trial

TENSORS = "tensor w F32 300x700; tensor m F32 300x700 rows fenced; tensor g BF16 9x5 columns device; tensor r U64 2 own"
LEVELS = ["multiple", "single"]
# Each rank's state file stalls before its first write, for as long as the file `stall` exists.
STALL = {"FAULT_ON": "write", "FAULT_PATH": "state-0", "FAULT_MODE": "stall", "FAULT_WHILE": "stall"}


def version_in(checkpoint):
    data = read_state(checkpoint)["w"][2]
    (version,) = [version for version in range(100) if data[:64] == pattern("w", version, 64)]
    return version


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("flags", [[], ["--checkpoint-memory", "100k"], ["--checkpoint-memory", 0]])
def test_tensors_may_be_overwritten_the_moment_a_save_or_the_fence_returns(level, flags):
    plain = "tensor w F32 300x700; tensor g BF16 9x5 columns device"
    trainrun(2, f"mpi {level}; {plain}; restore; for 4; log loss step; fill step; state_save; fill 99; end; "
                "tensor m F32 300x700 rows fenced; for 8; log loss step; fill step; state_save; fence; fill 99; end; "
                "mpi_finalize", *flags)
    trial = only_trial()
    trial.check_whole("loss", [(step, step) for step in range(8)])
    assert [row["checkpoint_dir_name"] for row in trial.lines()] == trial.checkpoints
    for step, name in enumerate(trial.checkpoints):
        state = read_state(trial.path / name)
        assert len(state) == (2 if step < 4 else 3) and manifest_of(trial.path / name)["next_step"] == step + 1
        for tensor, (_, _, data) in state.items():
            assert data[:5000] == pattern(tensor, step, min(len(data), 5000))
    assert checks(trainrun(3, f"{plain}; tensor m F32 300x700; restore; check 7", "--resume")) == ["right"] * 3


@pytest.mark.parametrize("level", LEVELS)
def test_training_goes_on_while_the_disk_stalls_and_the_commit_needs_no_wait(level):
    Path("stall").touch()
    job = start(3, f"mpi {level}; {TENSORS}; restore; fill 1; for 100000; log loss step; #2 state_save; barrier; sleep 0.002; "
                   "leave_if_told; end; mpi_finalize", program=FAULTY, env=STALL)
    trial = running_trial(20)
    assert not trial.checkpoints
    Path("stall").unlink()
    wait_until(lambda: trial.checkpoints)
    assert manifest_of(trial.path / "checkpoint_000000")["rows"]["last_step"] == 2
    job.signal(signal.SIGTERM)
    job.wait(75)


def test_rows_are_durable_before_their_checkpoint():
    Path("stall").touch()
    job = start(2, f"{TENSORS}; restore; step 0; log loss 1; state_save; print returned", program=FAULTY,
                env={**STALL, "FAULT_ON": "sync", "FAULT_PATH": "result.json"})
    wait_until(lambda: job.out.count("returned") == 2 and Path("fault-fired").exists())
    trial = only_trial()
    wait_until(lambda: len(list(trial.path.glob(".*/state-*"))) == 2)
    assert not trial.checkpoints
    Path("stall").unlink()
    job.wait()
    assert trial.checkpoints == ["checkpoint_000000"]


def test_a_save_leaves_fenced_tensors_to_the_background_and_the_fence_waits_for_them():
    job = start(2, "tensor w F32 50x50 rows fenced slow; fill 1; fence; state_save; print returned; fence; print fenced; fill 2")
    wait_until(lambda: job.out.count("returned") == 2)
    assert "fenced" not in job.out
    Path("copy-may-go").touch()
    job.wait()
    assert version_in(only_trial().path / "checkpoint_000000") == 1


def test_staging_holds_only_the_share_and_no_more_than_the_limit():
    if SANITIZERS:
        pytest.skip("a sanitizer's own memory would count")
    script = "tensor w U8 96x1048576; peak; for 3; state_save; state_wait; end; peak"
    for flags, expected in ([], 48), (["--checkpoint-memory", "8MiB"], 8):
        job = trainrun(2, script.replace("peak", "@1 peak"), *flags)
        before, after = (float(line.split()[-1]) for line in job.out.splitlines())
        assert expected - 2 <= after - before <= expected + 6


@pytest.mark.parametrize("level", LEVELS)
def test_a_failure_reaches_every_rank_once_and_the_next_save_goes_ahead(level):
    job = trainrun(3, f"mpi {level}; tensor w F32 90 rows; @2 tensor x F32 4 fenced broken; fill 1; fence; state_save 1; status; "
                      "@2 tensor x F32 4; fill 2; state_save 2; status; state_wait; status; finalize; status; mpi_finalize")
    lost = 'no checkpoint was saved: rank 2: the copy function of "x" failed, with 700'
    assert outcomes(job) == [(0, ""), (IO, lost), (0, ""), (0, "")]
    trial = only_trial()
    assert job.err.count(lost) == trial.record["failed_checkpoints"] == 1
    assert trial.checkpoints == ["checkpoint_000001"] and not list(trial.path.glob(".*/state-*"))
    assert version_in(trial.path / "checkpoint_000001") == 2


def test_a_wait_and_finalize_fail_unless_the_latest_save_was_committed():
    job = trainrun(2, "tensor w F32 9; state_save 1; @1 tensor x F32 4 broken; state_save 2; state_wait; status; "
                      "finalize; status")
    assert [status for status, _ in outcomes(job)] == [IO, IO]
    assert only_trial().checkpoints == ["checkpoint_000000"]


@pytest.mark.parametrize("way, ending", [("trainrun", "finalize; sleep 4; print alive"), ("trainrun", ""), ("wrapped", ""),
                                         ("mpirun", "")])
def test_a_trial_is_not_finished_if_its_last_save_failed_unseen(way, ending):
    job = start_in(way, 2, f"tensor w F32 9; @1 tensor x F32 4 broken; step 0; log loss 1; state_save; {ending}")
    wait_in(way, job, 1 if way == "trainrun" else None)
    trial = only_trial()
    assert trial.record["status"] == "failed" and 'copy function of "x" failed' in trial.record["failure"]["message"]
    assert ("alive" in job.out) == ("alive" in ending)
    trial.check_whole("loss", [(0, 1)])


def test_a_crash_in_the_background_copy_is_a_crash_like_any_other():
    if SANITIZERS:
        pytest.skip("a sanitizer takes the crash for itself")
    trainrun(2, "tensor w F32 9; @1 tensor x F32 4 fenced crashing; fence; step 0; log loss 1; state_save; sleep 100", status=139)
    assert "copy_for_device" in only_trial().record["failure"]["backtrace"]


@pytest.mark.parametrize("tensors, status, cause", [
    ("@1 tensor w none 4", ARGUMENT, 'rank 1: train_state_add has failed: the tensor "w" has no dtype'),
    ("tensor w F32 4 extent=2", ARGUMENT, "has an offset or an extent, but its layout is not TRAIN_SHARDED"),
    ("tensor w F32 4 at=3 extent=2", ARGUMENT, 'the box [3:5] does not lie within "w", of shape [4]'),
    ("tensor a%0ab F32 4", ARGUMENT, "must be UTF-8, with no control character"),
    ("tensor __metadata__ F32 4", ARGUMENT, "no tensor may be named __metadata__"),
    ("@0 tensor w F32 6 at=0 extent=2; @1 tensor w F32 6 at=3 extent=3", ARGUMENT, 'the boxes of "w" leave a gap'),
    ("@0 tensor w F32 6 at=0 extent=4; @1 tensor w F32 6 at=3 extent=3", ARGUMENT,
     'the boxes of "w" overlap in part: rank 0 has [0:4], and rank 1 has [3:6]'),
    ("@0 tensor w F32 6; @1 tensor w F16 6", TYPE, '"w" is F32 [6] on rank 0, but F16 [6] on rank 1'),
    ("tensor w F32 6 own; tensor w/rank_1 F32 6", ARGUMENT, '"w/rank_1" is the name of one tensor'),
])
def test_bad_tensors_fail_the_save_on_every_rank(tensors, status, cause):
    job = trainrun(2, f"{tensors}; state_save; status; barrier", status=None)
    ((got, message),) = outcomes(job)
    assert job.status == ("train_state_add has failed" in message)
    assert got == status and cause in message and not only_trial().checkpoints


def test_a_step_that_is_negative_or_differs_between_ranks_is_refused():
    job = trainrun(2, "tensor w F32 4; state_save 1,2; status; state_save 1,-1; status")
    assert [message for _, message in outcomes(job)] == ["no checkpoint was saved: next_step differs between ranks",
                                                         "no checkpoint was saved: rank 1: next_step is negative"]


def test_saving_a_step_again_replaces_its_checkpoint_and_retention_applies():
    trainrun(2, f"{TENSORS}; restore; for 4; log loss 1; #1 log loss -99; fill step; state_save; fence; end; "
                "fill 9; state_save 4", "--keep", 1, "--keep-by", "loss:min")
    trial = only_trial()
    assert [version_in(trial.path / name) for name in trial.checkpoints] == [1, 9]


@pytest.mark.parametrize("saved, ranks, tensors, kept", [
    ("tensor w F32 9; tensor m F32 9", 3, "tensor w F32 9; tensor m F32 9; tensor x F32 9 optional", 1),
    ("tensor w F32 9; tensor m F32 9", 2, "tensor w F32 9", 2),
    ("tensor r F32 9 own", 3, "tensor r F32 9 own optional", 2),
])
def test_a_checkpoint_is_not_replaced_by_one_that_holds_less(saved, ranks, tensors, kept):
    with_script(2, f"{saved}; restore; state_save 1; state_wait; exit 1", status=1)
    with_script(ranks, f"{tensors}; restore; state_save 1", "--resume")
    assert only_trial().checkpoints == ["checkpoint_000000", "checkpoint_000001"][-kept:]


def test_a_plain_commit_holds_the_state_beside_the_programs_files():
    trainrun(2, f"{TENSORS}; restore; step 2; fill 1; state_save 2; fence; fill 2; save; fill 3; state_save")
    trial = only_trial()
    assert [version_in(trial.path / name) for name in trial.checkpoints] == [1, 2, 3]
    assert [path.name for path in state_files(trial.path / "checkpoint_000001")] == [
        "state-00000-of-00002.safetensors", "state-00001-of-00002.safetensors"]
    job = trainrun(2, f"{TENSORS}; restore; check 2; load", "--from-checkpoint", trial.path / "checkpoint_000001")
    assert checks(job) == ["right"] * 2 and "start 3" in job.out


def test_replicas_that_differ_are_named():
    shards = "; ".join(f"@{rank} tensor s F32 8 at={rank % 2 * 4} extent=4 device" for rank in range(4))
    job = trainrun(4, f"{TENSORS}; {shards}; fill 1; replicas; status; @0 spoil w; replicas; status; fill 1; @3 spoil s; "
                      "replicas; status")
    assert outcomes(job) == [
        (0, ""), (STATE, '"w" on rank 0 differs from its replica on rank 1, which 3 of its 4 holders match'),
        (STATE, '"s" on rank 3 differs from its replica on rank 1, which 1 of its 2 holders match')]


def test_a_host_that_cannot_see_the_storage_is_named():
    job = run(*cluster(2), TRAINRUN, "--host", "node0:1,node1:1", "--storage", "/run/fakecluster/local", SCRIPT,
              *lines_of("tensor w F32 4; state_save; state_wait; status"))
    assert "rank 1: node1 cannot see the storage" in outcomes(job)[0][1]


POLLING = f"{TENSORS}; restore; for 100000; log loss step; fence; fill 1; sleep 0.005; state_save_if_due; end"


@pytest.mark.parametrize("level", LEVELS)
def test_save_if_due_follows_the_clock_a_request_and_a_stop(level):
    job = start(2, f"mpi {level}; {POLLING}; mpi_finalize", "--checkpoint-every", "50ms")
    trial = running_trial()
    wait_until(lambda: len(trial.checkpoints) >= 2)
    asked = Path(run(TRAINCTL, "checkpoint", "--wait").out.split()[-1])
    assert asked.name in trial.checkpoints
    job.signal(signal.SIGTERM)
    last_step = int(job.wait(75).out.split()[-1])
    assert manifest_of(trial.path / trial.checkpoints[-1])["next_step"] == last_step + 1
    assert trial.record["status"] == "preempted"
    trial.check_whole("loss", [(step, step) for step in range(last_step + 1)])


def test_a_program_that_never_asks_for_the_reason_is_ended_after_its_save():
    job = start_in("alone", 1, POLLING.replace("if_due", "if_due deaf"), env={"TRAIN_GRACE": "2"})
    trial = running_trial()
    job.signal(signal.SIGTERM)
    job.wait(-signal.SIGTERM)
    assert len(trial.checkpoints) == 1 and trial.record["status"] == "preempted" and "never asks whether to stop" in job.err


def test_a_program_that_asks_for_the_reason_late_gets_one_more_save():
    job = start(2, "tensor w F32 4; restore; state_save_if_due deaf; touch polled; await asked; "
                   "for 4; state_save_if_due deaf; end; step 50; reason; state_save_if_due deaf; "
                   "step 51; state_save_if_due deaf")
    wait_until(Path("polled").exists)
    trial = only_trial()
    run(TRAINCTL, "stop")
    Path("asked").touch()
    job.wait()
    assert [manifest_of(trial.path / name)["next_step"] for name in trial.checkpoints] == [1, 51]


@pytest.mark.parametrize("way", ["trainrun", "wrapped", "alone"])
def test_a_preemption_waits_for_the_save_of_a_program_that_never_asks_whether_to_stop(way):
    job = start_in(way, 2, "tensor w F32 50x50 rows fenced slow; fill 1; fence; step 0; state_save; print returned; sleep 100")
    wait_until(lambda: "returned" in job.out)
    trial = only_trial()
    if way == "wrapped":  # mpirun itself kills a second after its signal
        run("kill", "-TERM", trial.pid(0), trial.pid(1))
    else:
        job.signal(signal.SIGTERM)
    Job("sh", "-c", "sleep 2.5; touch copy-may-go")
    wait_in(way, job, None)
    assert version_in(trial.path / "checkpoint_000000") == 1 and trial.record["status"] == "preempted"


@pytest.mark.parametrize("ending, status", [("", 0), ("exit 3", 3), ("fail oops; finalize; exit 1", 1)])
def test_the_end_of_the_program_waits_for_the_save(ending, status):
    Job("sh", "-c", "until [ -e returned ]; do sleep 0.05; done; sleep 0.3; touch copy-may-go")
    trainrun(2, f"tensor w F32 50x50 rows fenced slow; fill 1; fence; state_save; barrier; touch returned; {ending}",
             status=status)
    assert version_in(only_trial().path / "checkpoint_000000") == 1


def test_a_rank_outside_the_trial_can_run_the_same_loop():
    job = trainrun(2, "mpi multiple; split 0,-1; tensor w F32 4; status; restore; status; state_save_if_due; status; "
                      "@0 state_save; finalize; mpi_finalize")
    assert outcomes(job) == [(0, "")] * 3 and len(state_files(only_trial().path / "checkpoint_000000")) == 1


def test_calls_after_finalize_are_refused():
    job = alone("tensor w F32 4; finalize; tensor x F32 4; status; state_save; status; restore; status; fence; status")
    assert [status for status, _ in outcomes(job)] == [STATE, STATE, STATE, 0]
