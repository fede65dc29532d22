"""--on-checkpoint, --on-end and --mlflow run beside the job, and can do it no harm."""
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import (BUILD, SANITIZERS, SCRIPT, TRAINCTL, TRAINRUN, Job, cluster, lines_of, run, start, start_in, trainrun,
                     wait_until)
from intruders import preload
from trial_files import all_trials, only_trial, running_trial

pytestmark = pytest.mark.about("memory")

NOTE = 'test -f "$TRAIN_HOOK_CHECKPOINT_DIR/shards/rank_0" && echo "${TRAIN_HOOK_CHECKPOINT_DIR##*_}:$TRAIN_HOOK_STEP" >>saved'
NOTE_END = 'echo "$TRAIN_HOOK_STATUS:$TRAIN_HOOK_EXIT_STATUS" >>ended'
HELD_UP = "touch began; until test -e go; do sleep 0.02; done; "
PASSWORD = "hunter2secret"
URL = f"http://me:{PASSWORD}@127.0.0.1:9"


def words(name):
    return Path(name).read_text().split()


def marks(trial):
    return [path.name for pattern in (".hold-*", ".unwanted-*") for path in trial.path.glob(pattern)]


def test_values_arrive_in_variables_and_stay_text():
    name, dump = "a b'; $(touch hacked) `touch hacked`", "env -0 >{}; echo said so"
    job = trainrun(2, "for 3; log a 1; end; save 1 3", "--trial", name, "--storage", "my $(touch hacked)",
                   "--on-checkpoint", dump.format("first"), "--on-end", dump.format("last"))
    trial = only_trial("my $(touch hacked)")
    first, last = ({key[11:]: value for key, _, value in (entry.partition("=") for entry in Path(file).read_text().split("\0"))
                    if key.startswith("TRAIN_HOOK_")} for file in ("first", "last"))
    assert first == {"TRIAL_DIR": str(trial.path), "TRIAL_ID": trial.record["id"], "TRIAL_NAME": name, "EXPERIMENT": "script",
                     "CHECKPOINT_DIR": str(trial.path / "checkpoint_000000"), "STEP": "3", "STATUS": "", "EXIT_STATUS": ""}
    assert last == {**first, "STATUS": "finished", "EXIT_STATUS": "0"} and not Path("hacked").exists()
    assert "[on-checkpoint] said so\n" in job.err and "[on-end] said so\n" in job.err and not job.out
    assert "said so" in trial.text("logs/on_checkpoint.log") and "said so" in trial.text("logs/on_end.log")


@pytest.mark.parametrize("elsewhere", [False, True])
def test_retention_spares_a_checkpoint_until_its_hook_has_run(elsewhere):
    job = start(1, "for 4; log a step; save; end; touch done; await finish", "--keep", 2, "--on-checkpoint", HELD_UP + NOTE,
                *(["--host", "node1"] if elsewhere else []), on=cluster(2) if elsewhere else ())
    wait_until(lambda: Path("done").exists() and Path("began").exists())
    trial = only_trial()
    assert len(trial.checkpoints) == 4
    Path("go").touch()
    wait_until(lambda: not marks(trial))
    assert trial.checkpoints == ["checkpoint_000002", "checkpoint_000003"] and trial.record["status"] == "running"
    Path("finish").touch()
    job.wait()
    assert words("saved") == [f"00000{index}:{index + 1}" for index in range(4)]


def test_the_best_are_left_when_hooks_and_retention_race_in_a_trial_that_the_program_chose():
    trainrun(1, "init trial own; for 30; log loss step; save; sleep 0.02; end", "--keep", 2, "--keep-by", "loss:min",
             "--on-checkpoint", NOTE)
    trial = only_trial()
    assert len(words("saved")) == 30 and not marks(trial)
    assert trial.checkpoints == ["checkpoint_000000", "checkpoint_000001", "checkpoint_000029"]


@pytest.mark.parametrize("between, hooked", [("", "000000:1 000001:2"), ("fill 1;", "000000:1 000002:2")])
def test_a_step_that_is_saved_twice_has_its_hook_once_and_takes_no_other_s_place(between, hooked):
    trainrun(1, f"tensor w I32 4; state_save 1; state_save 2; {between} state_save 2; state_wait; touch go", "--keep", 2,
             "--on-checkpoint", HELD_UP + NOTE.replace("shards/rank_0", ".manifest.json"))
    assert words("saved") == hooked.split() and only_trial().checkpoints == ["checkpoint_000000", "checkpoint_000002"]


@pytest.mark.parametrize("between, runs", [("", 1), ("fill 1;", 2)])
def test_once_that_has_run_it_runs_again_only_for_other_contents(between, runs):
    trainrun(1, f"tensor w I32 4; state_save 2; state_wait; await saved; {between} state_save 2",
             "--on-checkpoint", "echo >>saved")
    assert Path("saved").read_text() == "\n" * runs


def test_an_upload_that_fails_is_tried_again_while_its_checkpoint_is_kept_and_later_ones_go_on():
    job = start(1, "for 3; log a 1; save; end; await finish", "--keep", 1, "--on-checkpoint",
                "test $TRAIN_HOOK_STEP != 1 -o -e network && " + NOTE)
    wait_until(lambda: job.err.count("checkpoint_000000 is kept, and --on-checkpoint is tried again") == 2)
    wait_until(lambda: len(words("saved")) == 2 and len(only_trial().checkpoints) == 2)
    trial = only_trial()
    assert trial.checkpoints == ["checkpoint_000000", "checkpoint_000002"]
    Path("network").touch()
    Path("finish").touch()
    job.wait()
    assert words("saved") == ["000001:2", "000002:3", "000000:1"] and trial.checkpoints == ["checkpoint_000002"]


@pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers")
def test_a_hook_waits_until_the_manifest_can_be_read():
    Path("unreadable").touch()
    job = start(1, "save", "--on-checkpoint", NOTE, env={**preload("spotty_storage"), "SPOTTY_FILE": ".manifest.json"})
    wait_until(lambda: "--on-checkpoint cannot be run for checkpoint_000000: cannot open" in job.err)
    Path("unreadable").unlink()
    job.wait()
    assert words("saved") == ["000000:1"]


@pytest.mark.slow
def test_hooks_that_fail_or_hang_are_reported_and_harm_nothing():
    hook = "case $TRAIN_HOOK_STEP in 1) echo no route; exit 3;; 2) mkdir hung || exit 0; trap '' TERM; sleep 999 & wait;; " \
           "3) kill -9 $$;; esac"
    job = trainrun(1, "for 4; log a step; save; end", "-q", "--keep", 1, "--hook-timeout", 2, "--on-checkpoint", hook,
                   "--on-end", "no-such-command")
    for report in ("checkpoint_000000 exited with status 3: no route; see ", "checkpoint_000001 took too long",
                   "checkpoint_000002 was killed by SIGKILL", "--on-end exited with status 127"):
        assert report in job.err
    trial = only_trial()
    assert job.err.count("exited with status 3") == 3 and "has not finished with checkpoint_000000 and 1 more" in job.err
    assert trial.record["status"] == "finished" and trial.checkpoints == [f"checkpoint_00000{number}" for number in (0, 2, 3)]
    wait_until(lambda: not job.processes())


def test_a_slow_hook_does_not_fill_the_disk():
    cluster(1)
    Path("disk").mkdir()
    script = "tensor w U8 2000000; for 4; state_save; state_wait; #2 await roomy; end"
    job = Job("unshare", "--mount", "--map-root-user", "sh", "-c", 'mount -t tmpfs -o size=9m none disk && exec "$@"', "sh",
              TRAINRUN, "--storage", "disk", "--keep", 1, "--on-checkpoint", HELD_UP, SCRIPT, *lines_of(script))
    wait_until(lambda: "skipped for checkpoint_000001, which is deleted as the disk is nearly full" in job.err)
    Path("roomy").touch()
    wait_until(lambda: "skipped for checkpoint_000002" in job.err)
    Path("go").touch()
    assert "finished" in job.wait().err


def test_on_end_runs_once_after_the_last_restart():
    trainrun(1, "for 4; log a 1; save; first #1 exit 5; #3 exit 6; end", "--max-restarts", 1, "--on-checkpoint", NOTE,
             "--on-end", "cp saved seen; " + NOTE_END, status=6)
    assert words("ended") == ["failed:6"] and words("seen") == [f"00000{index}:{index + 1}" for index in range(4)]


def test_ctrl_c_stops_the_job_and_not_its_hooks():
    job = start(1, "save 1 0; for 100000; log a 1; sleep 0.01; poll 0; end", "--on-checkpoint", HELD_UP + NOTE,
                "--on-end", NOTE_END)
    trial = running_trial(3)
    wait_until(Path("began").exists)
    job.signal(signal.SIGINT)
    wait_until(lambda: "preempted;" in job.err)
    Path("go").touch()
    job.wait(75)
    assert words("ended") == ["preempted:75"] and len(words("saved")) == len(trial.checkpoints)


@pytest.mark.parametrize("signal_number, ends", [(signal.SIGINT, False), (signal.SIGTERM, True)])
def test_hooks_that_were_cut_short_run_at_the_next_resume(signal_number, ends):
    script, flags = "for 3; log a 1; save; end", ["--resume-same", "--keep", 1, "--grace", 1, "--on-end", NOTE_END]
    job = start(1, script, *flags, "--on-checkpoint", HELD_UP)
    wait_until(lambda: "waiting for --on-checkpoint for checkpoint_000000" in job.err)
    job.signal(signal_number)
    assert "not finished with checkpoint_000000 and 2 more" in job.wait().err
    wait_until(lambda: not job.processes())
    trial = only_trial()
    assert len(trial.checkpoints) == 3 and Path("ended").exists() == ends != ("--on-end is not run" in job.err)

    Path("ended").unlink(missing_ok=True)
    assert "already finished" in trainrun(1, script, *flags, "--on-checkpoint", NOTE).err
    assert len(words("saved")) == 3 and trial.checkpoints == ["checkpoint_000002"] and not Path("ended").exists()


def test_a_resume_without_the_hook_lets_go_of_its_checkpoints():
    job = start(1, "for 3; log a 1; save; end; touch done; await go", "--keep", 1, "--on-checkpoint", HELD_UP)
    wait_until(Path("done").exists)
    job.kill_all()
    assert len(marks(only_trial())) == 3
    Path("go").touch()
    trainrun(1, "for 3; log a 1; save; end; touch done; await go", "--resume", "--keep", 1)
    assert not marks(only_trial()) and only_trial().checkpoints == ["checkpoint_000002"]


def test_a_hook_may_start_jobs_of_its_own():
    Path("config.json").write_text(json.dumps({"on_checkpoint": f"{SCRIPT} 'log inner 1'"}))
    again = f'{TRAINRUN} --resume-from "$TRAIN_HOOK_TRIAL_DIR" --on-end true {SCRIPT} "for 3" "log outer 2" end'
    job = trainrun(1, "for 2; log outer 1; end; save 1 2",
                   env={"TRAIN_TRIAL": "outer", "TRAIN_RESUME": 1, "TRAIN_CONFIG": "config.json", "TRAIN_ON_END": again})
    inner, outer = all_trials()
    assert inner.curve("inner") == [(0, 1)] and outer.curve("outer") == [(0, 1), (1, 1), (2, 2)], job.err
    assert "has no effect" not in job.err


@pytest.mark.parametrize("way", ["wrapped", "alone"])
def test_where_nothing_can_run_them_the_job_says_so_and_goes_on(way):
    given = {"on-checkpoint": NOTE, "on-end": NOTE_END, "mlflow": URL}
    variables = {"TRAIN_" + flag.upper().replace("-", "_"): value for flag, value in given.items()}
    job = start_in(way, 2, "for 3; log a 1; save; end", *(f"--{flag}={value}" for flag, value in given.items()),
                   env={"TRAIN_KEEP": 1, **(variables if way == "alone" else {})}).wait()
    assert [job.err.count(f"--{flag} has no effect here") for flag in given] == [1, 1, 1]
    assert only_trial().checkpoints == ["checkpoint_000002"] and not Path("saved").exists()
    check_no_password(job)


@pytest.mark.slow
def test_nothing_is_held_on_a_disk_that_trainrun_cannot_see():
    job = trainrun(1, "init storage /run/fakecluster/local; for 3; log a 1; #1 sleep 10.1; save; end", "--host", "node1",
                   "--on-checkpoint", NOTE, on=cluster(2))
    assert job.err.count("trainrun does not see the trial that rank 0 writes on node1") == 1


def check_no_password(job):
    stored = [path for path in Path("train_results").rglob("*") if path.is_file()]
    assert stored and not [path for path in stored if PASSWORD.encode() in path.read_bytes()]
    assert PASSWORD not in job.out + job.err


def trainrun_beside(trainctl):
    """A copy of trainrun, with this script, or none, in trainctl's place."""
    Path("bin").mkdir()
    Path("lib").symlink_to(BUILD / "lib")
    if trainctl:
        Path("bin/trainctl").write_text(trainctl)
        Path("bin/trainctl").chmod(TRAINCTL.stat().st_mode)
    return Path(shutil.copy(TRAINRUN, "bin")).resolve()


# It is slow to set up its handler, and notes what the trial's status is at the signal.
SYNC = f"""#!{sys.executable}
import json, os, signal, sys, time
time.sleep(0.3)
told = []
signal.signal(signal.SIGTERM, lambda *_: told.append(True))
with open("following", "w") as out:
    print(os.getpid(), file=out)
while not told:
    time.sleep(0.02)
with open("synced", "a") as out:
    status = json.load(open(sys.argv[-1] + "/trial.json"))["status"]
    print(json.dumps([*sys.argv[1:], os.environ["MLFLOW_TRACKING_URI"], status]), file=out)
"""


def synced():
    return sorted(json.loads(line) for line in Path("synced").read_text().splitlines())


def test_one_sync_follows_the_trial_through_its_restarts():
    script = "init trial own; await following; for 2; log a 1; save; first #0 exit 3; end"
    job = run(trainrun_beside(SYNC), "--mlflow", URL, "--max-restarts", 1, SCRIPT, *lines_of(script))
    assert synced() == [["sync", "--follow", "--until-signal", str(only_trial().path), URL, "finished"]]
    check_no_password(job)


def test_a_sync_that_a_scheduler_has_signalled_early_still_sends_the_end():
    job = Job(trainrun_beside(SYNC), "--mlflow", URL, SCRIPT, "context", "await go")
    (pid,) = wait_until(lambda: Path("following").exists() and words("following"))
    os.kill(int(pid), signal.SIGTERM)
    wait_until(lambda: not Path("/proc", pid).exists())
    Path("go").touch()
    job.wait()
    assert [line[-1] for line in synced()] == ["finished", "running"]


def test_each_trial_of_a_sweep_has_its_hooks_and_its_sync():
    Path("sweep.json").write_text(json.dumps({"space": {"x": {"grid": [1, -1]}}}))
    job = run(trainrun_beside(SYNC), "--sweep", "sweep.json", "--mlflow", URL, "--on-checkpoint", NOTE, "--on-end", NOTE_END,
              "sh", "-c", 'env | grep ^TRAIN; exec "$@"', "sh", SCRIPT, "save 1 1", "report loss", status=3)
    assert [line[3:] for line in synced()] == [[str(trial.path), URL, trial.record["status"]] for trial in all_trials()]
    assert sorted(words("ended")) == ["failed:3", "finished:0"] and words("saved") == ["000000:1"] * 2
    check_no_password(job)


@pytest.mark.parametrize("trainctl, report", [(None, "--mlflow has failed: cannot run"),
                                              ("#!/bin/sh\necho refused; exit 1", "[mlflow] refused")])
def test_a_sync_that_fails_leaves_the_job_s_status_alone(trainctl, report):
    job = run(trainrun_beside(trainctl), "--mlflow", URL, "true")
    assert report in job.err and "to send the rest: trainctl sync /" in job.err and only_trial().record["status"] == "finished"
    check_no_password(job)


def test_an_address_is_not_printed_when_it_is_refused_or_not_used():
    Path("config.json").write_text(json.dumps({"mlflow": [URL]}))
    for flags in (["--mlflow", URL[7:]], ["--mlflow", URL.encode() + b"\xff"], ["--config", "config.json"], [f"--mlflw={URL}"]):
        job = run(TRAINRUN, *flags, "true", status=2)
        assert "mlflow" in job.err and PASSWORD not in job.err
    assert PASSWORD not in run(TRAINRUN, "--dry-run", "--mlflow", URL, "true").out
