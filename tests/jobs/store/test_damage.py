"""Kills, cut files, failing operations and full disks, at every point."""
import itertools
import shutil
from pathlib import Path

import pytest
from harness import FAULTY, FEWER_COMPONENTS, SANITIZERS, SCRIPT, TRAINRUN, Job, alone, cluster, lines_of, trainrun
from trial_files import metrics_of, only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

SCRIPT_TEXT = "param double lr; for 9; log loss step; save_every 3; end"
CURVE = [(step, step) for step in range(9)]
RESUME = {"TRAIN_EXPERIMENT": "script", "TRAIN_RESUME": 1, "TRAIN_KEEP": 2, **FEWER_COMPONENTS}


def fault_points():
    """Counts up, from a clean slate, for as long as the run before fired its fault."""
    for point in itertools.count(1):
        shutil.rmtree("train_results", ignore_errors=True)
        yield point
        if not Path("fault-fired").exists():
            assert point > 10
            return
        Path("fault-fired").unlink()


def check_resumes_whole():
    alone(SCRIPT_TEXT, env=RESUME)
    trial = only_trial()
    trial.check_whole("loss", CURVE)
    assert trial.record["status"] == "finished" and not list(trial.path.glob("damaged*"))


def test_a_kill_before_any_file_operation_resumes_exactly():
    for point in fault_points():
        alone(SCRIPT_TEXT, program=FAULTY, status=None,
              env={**RESUME, "FAULT_ON": "file", "FAULT_MODE": "kill", "FAULT_AT": point})
        check_resumes_whole()


@pytest.mark.parametrize("name", ["result.json", "progress.csv", "*tfevents*"])
def test_a_file_cut_at_every_byte_of_its_last_record_resumes_exactly(name):
    alone("for 8; log loss step; save_every 3; flush; end; raise 9", status=-9)
    shutil.move("train_results", "original")
    (path,) = only_trial("original").path.glob(name)
    data = path.read_bytes()
    record_size = 42 if "events" in name else len(data.splitlines(keepends=True)[-1])
    for cut in range(1, record_size + 1):
        shutil.rmtree("train_results", ignore_errors=True)
        shutil.copytree("original", "train_results")
        (only_trial().path / path.name).write_bytes(data[:-cut])
        check_resumes_whole()
        assert only_trial().lines("superseded.json")[0]["step"] == 6


@pytest.mark.parametrize("name", ["progress.csv", "*tfevents*"])
def test_a_view_that_lost_rows_from_before_the_checkpoint_is_rebuilt(name):
    alone("for 6; log loss step; save_every 3; end; raise 9", status=-9)
    (path,) = only_trial().path.glob(name)
    path.write_bytes(path.read_bytes()[:-50])
    check_resumes_whole()


def test_a_full_disk_does_not_stop_training():
    Path("disk").mkdir()
    script = ("for 80000; log_many 10; #9 save; #10 @0 touch fill; #10 await filled; #20 save; #20 status; end;"
              "barrier; touch trained; await freed; sleep 1.5; step 90000; log after 1; peak")
    job = Job(*cluster(1), "sh", "-c",
              'mount -t tmpfs -o size=100m tmpfs disk; "$@" & until [ -e fill ]; do sleep 0.01; done;'
              'cat /dev/zero >disk/filler 2>/dev/null; touch filled; until [ -e trained ]; do sleep 0.01; done;'
              'sleep 1.5; cp disk/*/*/trial.json while_full.json; rm disk/filler; touch freed;'
              'wait $! && cp -r disk train_results', "sh",
              TRAINRUN, "-n", 2, "--storage", "disk", SCRIPT, *lines_of(script)).wait()
    trial = only_trial()
    assert job.err.count("Training goes on") == 1 and "No space left on device" in job.err
    assert "status 0 0" not in job.out and "status 1 0" not in job.out and trial.checkpoints == ["checkpoint_000000"]
    assert max(int(line.split()[1]) for line in job.out.splitlines() if line.startswith("peak")) < (400 if SANITIZERS else 120)
    written = sum(row["spread"][name]["ranks"] for row in trial.lines() for name in metrics_of(row) if name != "after")
    assert trial.record["dropped"] > 0 and written + trial.record["dropped"] == 2 * 800000
    assert trial.curve("after") == trial.column("after") == [(90000, 1)]


def test_a_disk_that_never_recovers_fails_the_end_on_every_rank():
    job = trainrun(2, "for 50; log a 1; end; save; status; finalize; status", program=FAULTY,
                   env={"FAULT_ON": "write", "FAULT_PATH": "result.json", "FAULT_MODE": "always"})
    assert job.out.count("Input/output error") == 4 and only_trial().record["dropped"] == 100
