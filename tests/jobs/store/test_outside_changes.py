"""What people and other programs do to a trial, and to the clock, while its job runs."""
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import SCRIPT, TRAINCTL, TRAINRUN, Job, cluster, lines_of, run, start, trainrun, wait_until
from intruders import preload
from trial_files import only_trial, running_trial

PAUSING = "for 10; #5 await go; log loss step; text note hi; #8 save; end"
CURVE = [(step, step) for step in range(10)]


def change_in_step_5(command, *flags):
    job = start(2, PAUSING, *flags)
    trial = running_trial(5)
    wait_until(lambda: (trial.path / "summaries.json").exists() and trial.text("summaries.json").count("\n") == 5)
    run("sh", "-ec", command, cwd=trial.path)
    Path("go").touch()
    return job.wait(), trial


def check_nothing_is_lost(trial):
    trial.check_whole("loss", CURVE)
    assert [line["step"] for line in trial.lines("summaries.json")] == list(range(10))
    assert (trial.record["status"], trial.record["dropped"]) == ("finished", 0)
    run(TRAINCTL, "verify", trial.path)


@pytest.mark.parametrize("command", ["sed -i 2d $name", "mv $name $name.old", "rm $name"])
def test_files_that_lose_their_names_are_put_back(command):
    job, trial = change_in_step_5(f"for name in result.json summaries.json progress.csv events.*; do {command}; done")
    check_nothing_is_lost(trial)
    assert job.err.count("has been put back") == 2
    if "sed" in command:
        assert [line["step"] for line in trial.lines("result.json.replaced-1")] == [0, 2, 3, 4]


@pytest.mark.parametrize("command, kept, lost", [
    (": >result.json", [], 10),
    ("sed 2d result.json >copy; cat copy >result.json; : >summaries.json", [0, 2, 3, 4], 2 + 5),
    ("echo a remark >>result.json", [0, 1, 2, 3, 4], 0)])
def test_an_edit_in_place_stays_and_what_it_took_is_counted(command, kept, lost):
    job, trial = change_in_step_5(command)
    trial.check_whole("loss", [(step, step) for step in kept] + CURVE[5:])
    assert trial.record["dropped"] == lost and "result.json was changed" in job.err
    run(TRAINCTL, "verify", trial.path)


def test_views_that_are_cut_or_deleted_are_made_again():
    Path("ds.json").write_text(json.dumps({"csv_monitor": {"enabled": True, "output_path": "csv"}}))
    _, trial = change_in_step_5("truncate -s 9 progress.csv events.*; rm -f overview.json ../../../csv/*/*/loss.csv",
                                "--config", "ds.json")
    check_nothing_is_lost(trial)
    assert len(next(Path("csv").rglob("loss.csv")).read_text().splitlines()) == 1 + len(CURVE)


def test_a_resume_after_an_edit_repeats_no_step():
    """The lines have one length, so the checkpoint's offset still falls between two of them."""
    trainrun(1, "for 4; log loss step; #1 save; end; exit 3", status=3)
    trial = only_trial()
    size = json.loads(trial.text("checkpoint_000000/.manifest.json"))["rows"]["size"]
    lines = trial.text("result.json").splitlines(keepends=True)
    line = '{"step":%d,"timestamp":1,"time_total_s":1,"training_iteration":1,"loss":%d,"%s":1}\n'
    padded = line % (2, 2, "x" * (size - len(line % (2, 2, ""))))
    (trial.path / "result.json").write_text(padded + lines[-1])
    trainrun(1, "for 4; log loss step; end", "--resume")
    assert trial.curve("loss") == [(2, 2), (3, 3)]


def test_a_job_follows_its_directory():
    job = start(2, PAUSING)
    old = running_trial(5).path
    shutil.move("train_results", "elsewhere")
    wait_until(lambda: "was moved to" in job.err)
    Path("go").touch()
    job.wait()
    trial = only_trial("elsewhere")
    check_nothing_is_lost(trial)
    assert trial.checkpoints == ["checkpoint_000000"] and not os.path.lexists(old)


def test_rows_that_cannot_reach_an_unmounted_disk_are_reported():
    Path("disk").mkdir()
    Path("real").mkdir()
    job = Job(*cluster(1), "sh", "-c",
              'mount --bind real disk; "$@" & until [ -e unmount ]; do sleep 0.01; done; umount -l disk; wait $!', "sh",
              TRAINRUN, "-n", 1, "--storage", "disk", SCRIPT, *lines_of("for 10; #5 await go; log loss step; end"))
    wait_until(lambda: [path for path in Path("real").glob("*/*/result.json") if path.read_text().count("\n") == 5])
    Path("unmount").touch()
    wait_until(lambda: "unmounted" in job.err)
    Path("go").touch()
    assert "5 logged values were dropped" in job.wait(None).err
    assert only_trial("real").record["status"] != "finished"


def test_an_unmount_is_named_whichever_write_meets_it_first():
    Path("disk").mkdir()
    Path("real").mkdir()
    job = run(*cluster(1), "sh", "-c",
              'mount --bind real disk; "$@" & until [ -e unmount ]; do sleep 0.01; done; umount -l disk; touch done; wait $!',
              "sh", TRAINRUN, "-n", 1, "--storage", "disk", SCRIPT,
              *lines_of("step 0; log a 1; step 1; flush; touch unmount; await done; text t x; step 2; flush"), status=None)
    assert "may have been unmounted. Training goes on" in job.err


@pytest.mark.parametrize("shift", [86400, -86400])
def test_a_jump_of_the_wall_clock_is_no_time_of_training(shift):
    job = start(2, "for 6; #2 await go; sleep 0.05; @0 #0 log loss 0; @1 log other step; end", env=preload("clock_jump"))
    trial = running_trial(2)
    os.symlink(str(shift), "clock-shift")
    Path("go").touch()
    job.wait()
    rows = trial.lines()
    times = [row["time_total_s"] for row in rows]
    assert times == sorted(times) and times[1] < times[-1] < 3600
    assert abs(rows[-1]["timestamp"] - rows[0]["timestamp"] - shift) < 3600
