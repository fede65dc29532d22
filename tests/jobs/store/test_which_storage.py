"""Hosts that lack the storage, locks that go missing, and what a kill leaves of a trial that never started."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import (FAULTY, SCRIPT, TRAINCTL, TRAINRUN, Job, cluster, lines_of, run, start, start_in, trainrun, wait_in,
                     wait_until)
from intruders import preload
from trial_files import all_trials, only_trial, running_trial

pytestmark = pytest.mark.slow

FAILS_ONCE = "load; for 10; log loss step; first #7 touch failing; first #7 await go; first #7 exit 1; save_every 5; end"
PAUSING = "for 10; #5 await go; log loss step; save_every 3; end"
CURVE = [(step, step) for step in range(10)]
LOCAL = "/run/fakecluster/local"


def start_with_storage_on_node0(before, *words):
    """The other hosts have a disk of their own at its path."""
    Path("real").mkdir(exist_ok=True)
    return Job(*cluster(2), "sh", "-c", f'mount --bind real {LOCAL}; {before} "$@"; status=$?; '
               'find /run/fakecluster/node*/local -name result.json; exit $status', "sh", TRAINRUN, "-n", 1, *words,
               SCRIPT, *lines_of(FAILS_ONCE))


@pytest.mark.parametrize("has_old_copy, storage", [(False, LOCAL), (True, LOCAL), (False, "link")])
def test_rank_0_on_a_host_without_the_mount_does_not_train(has_old_copy, storage):
    Path("go").touch()
    Path("link").symlink_to(f"{LOCAL}/results")
    Path("real/results").mkdir(parents=True)
    start_with_storage_on_node0("", "--storage", storage).wait(1)
    trial = only_trial("real" if storage == LOCAL else "real/results")
    copy = "cp -r real/. /run/fakecluster/node1/local; rm /run/fakecluster/node1/local/*/*/result.json;" * has_old_copy
    job = start_with_storage_on_node0(copy, "--storage", storage, "--resume", "--host", "node1").wait(1)
    assert "node1 does not see the trial that trainrun holds" in job.err and "start" not in job.out and "json" not in job.out
    assert trial.record["status"] == "failed" and trial.record["failure"]["host"] == "node1"
    assert "start 5" in start_with_storage_on_node0("", "--storage", storage, "--resume").wait().out
    trial.check_whole("loss", CURVE)


def test_nor_does_a_restart_after_an_unmount():
    job = start_with_storage_on_node0(f"(until [ -e failing ]; do sleep 0.01; done; umount -l {LOCAL}; touch go) &",
                                      "--storage", LOCAL, "--max-restarts", 1).wait(1)
    assert "does not see the trial that trainrun holds" in job.err and job.out.count("start ") == 1
    assert "result.json" not in job.out and only_trial("real").record["status"] != "finished"


def locks(trial):
    return sorted(trial.path.glob(".lock-*"))


@pytest.mark.parametrize("way", ["trainrun", "alone"])
def test_a_lock_that_was_cleaned_away_is_taken_again(way):
    job = start_in(way, 1, PAUSING)
    trial = running_trial(5)
    held = locks(trial)
    for path in held:
        path.unlink()
    # Until its first beat, which follows a terminator, a holder gives way to a job that has come meanwhile.
    wait_until(lambda: locks(trial) == held and all(b"\0" in path.read_bytes() for path in held))
    assert "is being written" in trainrun(1, PAUSING, "--resume", status=1).err
    Path("go").touch()
    job.wait()
    trial.check_whole("loss", CURVE)
    assert len(trial.checkpoints) == 3 and trial.record["status"] == "finished"


def test_so_is_one_that_was_stale_for_a_while():
    job = start(1, PAUSING, env=preload("stale_locks"))
    trial = running_trial(5)
    Path("stale").touch()
    wait_until(lambda: "Training goes on" in job.err)
    Path("stale").unlink()
    Path("go").touch()
    job.wait()
    trial.check_whole("loss", CURVE)
    assert len(trial.checkpoints) == 3 and trial.record["status"] == "finished"


@pytest.mark.parametrize("way", ["trainrun", "wrapped", "alone"])
def test_a_job_whose_trial_another_has_had_meanwhile_ends_at_once(way):
    job = start_in(way, 1, "for 10; #5 await never; log loss step; save_every 3; end", "--max-restarts", 3)
    trial = running_trial(5)
    suspended = job.processes()
    for pid in suspended:
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(path.read_text().rpartition(") ")[2][0] == "T"
                           for pid in suspended for path in Path(f"/proc/{pid}").glob("task/*/stat")))
    for path in locks(trial):
        path.unlink()
    trainrun(1, "for 10; log loss step; end", "--resume")
    record = trial.record
    for pid in suspended:
        os.kill(pid, signal.SIGCONT)
    assert "was taken over by another job, so this job cannot go on" in wait_in(way, job, 1).err and "restart 1" not in job.err
    assert trial.record == record
    trial.check_whole("loss", CURVE)


def test_so_does_one_whose_trial_is_deleted():
    job = start(2, "for 10; #5 await never; log loss step; end")
    trial = running_trial(5)
    wait_until(lambda: shutil.rmtree(trial.path, ignore_errors=True) or not trial.path.exists())
    assert "was removed, so this job cannot go on" in job.wait(1).err


def test_a_trial_is_alive_to_other_hosts_whatever_the_file_server_s_clock_says():
    Path("synced").touch()
    shims = {"LD_PRELOAD": f"{preload('stale_locks')['LD_PRELOAD']} {preload('like_nfs')['LD_PRELOAD']}", "LOCKS_BEHIND_S": 3600}
    start(1, PAUSING, env={**shims, "LOCKS_SYNCED": Path("synced").resolve()})
    trial = running_trial(5)
    assert sorted(map(Path, Path("synced").read_text().split())) == locks(trial)
    # With its own process ids, it can only go by the files.
    cluster(1)
    elsewhere = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    assert json.loads(run(*elsewhere, TRAINCTL, "ls", "--json", env=shims).out)[0]["status"] == "running"


def kill_before_the_first_record():
    run(FAULTY, "context", env={"FAULT_ON": "rename", "FAULT_PATH": "trial.json", "FAULT_MODE": "kill", "TRAIN_TRIAL": "early",
                                "TRAIN_EXPERIMENT": "script"}, status=-signal.SIGKILL)
    (directory,) = Path().glob("train_results/*/early_*")
    return directory


@pytest.mark.parametrize("by", ["id", "name", "path", "experiment"])
def test_what_a_kill_leaves_before_the_first_record_is_no_trouble_and_can_be_removed(by):
    directory = kill_before_the_first_record()
    trainrun(1, "log a 1")
    assert not run(TRAINCTL, "ls").err
    words = {"id": [directory.name[-8:]], "name": ["early"], "path": [directory], "experiment": ["script", "--all"]}[by]
    run(TRAINCTL, "rm", "-y", *words)
    assert not directory.exists() and len(all_trials()) == (by != "experiment")


def test_a_trial_that_has_lost_its_record_is_still_reported_and_kept():
    trainrun(1, "log a 1")
    trial = only_trial()
    (trial.path / "trial.json").unlink()
    assert "has no trial.json" in run(TRAINCTL, "ls", status=1).err
    assert run(TRAINCTL, "rm", "-y", trial.path, status=1) and (trial.path / "result.json").exists()


def test_a_folder_of_the_user_s_that_is_named_like_a_trial_is_none():
    Path("configs/run_20240101").mkdir(parents=True)
    Path("configs/run_20240101/params.json").write_text('{"mine": 1}')
    for word in ".", "configs", "configs/run_20240101":
        run(TRAINCTL, "rm", "--yes", word, status=None)
    assert Path("configs/run_20240101/params.json").exists()
