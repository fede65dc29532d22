"""Saving, retention and resume."""
import json

import pytest
from harness import SCRIPT, TRAINRUN, Job, mpirun, start, trainrun, wait_until
from trial_files import all_trials, only_trial, running_trial

TRAINING = "load; for {}; log loss step; save_every 10; end"


def steps(count):
    return [(step, step) for step in range(count)]


def interrupted(ranks=2, *flags):
    """Leaves checkpoints for steps 10 and 20, and rows up to 25."""
    trainrun(ranks, "for 26; log loss step; save_every 10; end; flush; barrier; exit 1", *flags, status=1)
    return only_trial()


def test_a_checkpoint_has_every_rank_s_files_and_a_manifest():
    trainrun(3, TRAINING.format(20))
    trial = only_trial()
    manifest = json.loads(trial.text("checkpoint_000001/.manifest.json"))
    assert trial.checkpoints == ["checkpoint_000000", "checkpoint_000001"]
    assert (manifest["next_step"], manifest["world_size"]) == (20, 3)
    assert [(file["path"], file["size"]) for file in manifest["files"]] == [(f"shards/rank_{rank}", 13) for rank in range(3)]
    assert trial.curve("checkpoint_dir_name") == [(9, "checkpoint_000000"), (19, "checkpoint_000001")]
    trial.check_whole("loss", steps(20))


@pytest.mark.parametrize("level", ["funneled", "multiple"])
def test_rows_are_in_the_file_when_a_commit_returns(level):
    assert trainrun(3, f"mpi {level}; for 7; log a 1; end; save; lines; mpi_finalize").out.count("lines 8") == 3


@pytest.mark.parametrize("line, status, cause", [
    ("save 1,0,1", 12, "rank 1 voted against"), ("save 1 5,5,6", 1, "next_step differs"), ("save 1 1,-1,1", 1, "negative")])
def test_a_failed_save_is_an_error_on_every_rank_and_harms_nothing(line, status, cause):
    job = trainrun(3, f"log a 1; save; {line}; status; step 1; save")
    assert all(f"status {rank} {status} " in job.out for rank in range(3)) and job.err.count(cause) == 1
    assert only_trial().checkpoints == ["checkpoint_000000", "checkpoint_000001"]
    assert not list(only_trial().path.glob(".scratch*"))


@pytest.mark.parametrize("flags, scores, kept", [
    (["--keep", 2], "1,2,3,4,5", [3, 4]),
    (["--keep", 2, "--keep-by", "score:min"], "3,1,nan,2,9", [1, 3, 4]),
    (["--keep", 2, "--keep-by", "score:max"], "3,8,nan,2,9", [1, 4]),
    (["--keep", 1, "--keep-by", "score:max"], "nan,-5,,nan,", [1, 4]),
])
@pytest.mark.parametrize("after", [False, True])
def test_retention_keeps_the_best_and_the_latest(flags, scores, kept, after):
    logs = "".join(f"#{step} log score {score};" for step, score in enumerate(scores.split(",")) if score)
    trainrun(2, "for 5; log other 1;" + ("save;" + logs if after else logs + "save;") + "end", *flags)
    assert only_trial().checkpoints == [f"checkpoint_{index:06}" for index in kept]


def test_retention_deletes_nothing_without_scores():
    job = trainrun(1, "for 4; log a 1; save; end", "--keep", 1, "--keep-by", "absent:max")
    assert len(only_trial().checkpoints) == 4 and job.err.count("none is deleted") == 1


@pytest.mark.parametrize("way", ["trainrun", "mpirun", "wrapper"])
def test_resume_continues_the_same_trial_with_any_number_of_ranks(way):
    trial = interrupted()
    trial_id, script = trial.record["id"], "describe;" + TRAINING.format(40)
    job = {"trainrun": lambda: trainrun(3, script, "--resume"), "mpirun": lambda: mpirun(3, script, env={"TRAIN_RESUME": 1}),
           "wrapper": lambda: mpirun(3, script, TRAINRUN, "--resume")}[way]()
    assert job.out.count("start 20, loaded next step 20") == 3 and job.objects()[2]["checkpoint_ranks"] == 2
    assert f"resuming {trial.path} from checkpoint_000001, at step 20" in job.err
    record = only_trial().record
    assert (record["id"], record["status"], record["failure"]) == (trial_id, "finished", None)
    assert [(a["status"], a["world_size"], a["first_step"]) for a in record["attempts"]] == [
        ("failed", 2, 0), ("finished", 3, 20)]
    trial.check_whole("loss", steps(40))
    assert [row["training_iteration"] for row in trial.lines()] == list(range(1, 41))
    assert [row["step"] for row in trial.lines("superseded.json")] == list(range(20, 26))
    assert not (trial.path / "error.txt").exists()


def test_resume_keeps_other_axes_and_values_logged_after_the_commit():
    script = "for 30; log loss step; event seen step step*100; save_every 10; log after step; first #15 exit 1; end"
    script = script.replace("first #15 exit 1", "#15 flush; #15 barrier; first #15 exit 1")
    trainrun(2, script, "--max-restarts", 1)
    trial = only_trial()
    trial.check_whole("after", steps(30))
    trial.check_whole("seen", [(100 * step, step) for step in range(30)])


def test_resume_picks_the_newest_of_that_name_or_starts_one():
    assert "no trial to resume" in trainrun(1, "step 4; save", "--resume", "--trial", "a").err
    trainrun(1, "step 6; save", "--trial", "a")
    trainrun(1, "step 8; save", "--trial", "a_b")
    assert "start 7" in trainrun(1, "load", "--resume", "--trial", "a").out
    assert "start 9" in trainrun(1, "load", "--resume").out and len(all_trials()) == 3


def test_a_finished_trial_is_left_alone_unless_something_changed():
    script = "param double lr;" + TRAINING.format(20)
    trainrun(2, script, "--set", "lr=1")
    before = only_trial().text("trial.json")
    job = trainrun(2, script, "--set", "lr=1", "--resume")
    assert "has already finished" in job.err and not job.out and only_trial().text("trial.json") == before
    assert '"lr" has changed from 1.0 to 2.0' in trainrun(2, script, "--set", "lr=2", "--resume").err
    trainrun(2, TRAINING.format(30), "--set", "lr=2", "--resume")
    only_trial().check_whole("loss", steps(30))


def test_a_second_writer_is_refused_and_a_dead_one_needs_no_unlocking():
    job = start(2, "for 5; log loss step; end; save 1 5; await never")
    trial = running_trial(rows=5)
    wait_until(lambda: trial.checkpoints)
    second, third = start(1, "load", "--resume"), Job(SCRIPT, "load", env={"TRAIN_RESUME": 1})
    assert "is being written by process" in second.wait(1).err and "is being written" in third.wait(1).err
    assert len(trial.record["attempts"]) == 1
    job.kill_all()
    assert "start 5" in trainrun(1, "load", "--resume").out
    assert [attempt["status"] for attempt in trial.record["attempts"]] == ["dead", "finished"]


@pytest.mark.parametrize("whole_trial", [False, True])
def test_a_new_trial_can_start_from_the_checkpoint_of_another(whole_trial):
    source = interrupted()
    origin = source.path if whole_trial else source.path / "checkpoint_000000"
    trainrun(1, "load; exit 1", "--storage", "new", "--from-checkpoint", origin, status=1)
    trainrun(1, TRAINING.format(30), "--storage", "new", "--resume")
    only_trial("new").check_whole("loss", steps(30)[20 if whole_trial else 10:])
    assert len(source.lines()) == 26
    assert "holds no whole checkpoint" in trainrun(1, "load", "--from-checkpoint", ".", status=1).err


@pytest.mark.parametrize("name, offset", [("shards/rank_1", 3), (".manifest.json", 17), ("shards/rank_0", None)])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(name, offset):
    trial = interrupted()
    path = trial.path / "checkpoint_000001" / name
    if offset is None:
        path.unlink()
    else:
        data = bytearray(path.read_bytes())
        data[offset] ^= 1
        path.write_bytes(data)
    job = trainrun(2, TRAINING.format(30), "--resume")
    assert "checkpoint_000001 is damaged" in job.err and "start 10" in job.out
    assert (trial.path / "damaged_checkpoint_000001").is_dir()
    trial.check_whole("loss", steps(30))


def test_a_later_format_is_refused_untouched():
    trial = interrupted(1)
    (trial.path / "trial.json").write_text(json.dumps({**trial.record, "format": 2}))
    assert "needs a later libtrain" in trainrun(1, "load", "--resume", status=1).err and len(trial.lines()) == 26
