"""A resume goes on with the work of earlier jobs, and never with another task's or another project's."""
import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from harness import SCRIPT, TEST_PACKAGES, TRAINRUN, alone, lines_of, need, run, start, trainrun, wait_until
from trial_files import all_trials, only_trial, running_trial

pytestmark = pytest.mark.about("memory")

FAILS_ONCE = "load; for 10; log loss step; first #7 exit 1; save_every 5; end"

# What each sets in a job, and in a task of an array.
SCHEDULERS = {
    "slurm": lambda job, task: {"SLURM_JOB_ID": job * 10 + (task or 0), **({"SLURM_ARRAY_TASK_ID": task} if task else {})},
    "pbs": lambda job, task: {"PBS_JOBID": f"{job}[{task}].a", "PBS_ARRAY_INDEX": task} if task else {"PBS_JOBID": f"{job}.a"},
    "torque": lambda job, task: {"PBS_JOBID": f"{job}[{task}].a", "PBS_ARRAYID": task} if task else {"PBS_JOBID": f"{job}.a"},
    "lsf": lambda job, task: {"LSB_JOBID": job, "LSB_JOBINDEX": task or 0, "LSB_MCPU_HOSTS": "localhost 1"},
    "sge": lambda job, task: {"JOB_ID": job, "SGE_TASK_ID": task or "undefined"},
}


def in_job(job, task=None, scheduler="slurm"):
    return SCHEDULERS[scheduler](job, task)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_each_task_of_an_array_has_its_own_trial_in_every_submission(scheduler):
    first, second = (trainrun(1, FAILS_ONCE, "--resume-same", env=in_job(1, task, scheduler), status=1) for task in (1, 2))
    assert "start 0" in first.out and "start 0" in second.out
    assert "matches, and is failed, but is of array index 1. For an array whose tasks go on with that one trial, give --trial" \
        in second.err
    for task in 1, 2:
        assert "start 5" in trainrun(1, FAILS_ONCE, "--resume-same", env=in_job(2, task, scheduler)).out
    assert "has already finished" in trainrun(1, FAILS_ONCE, "--resume-same", env=in_job(3, 2, scheduler)).err
    assert sorted((trial.record["array_index"], len(trial.record["attempts"])) for trial in all_trials()) == [("1", 2), ("2", 2)]


def test_a_name_makes_the_tasks_share():
    trainrun(1, FAILS_ONCE, "--resume-same", "--trial", "t", env=in_job(1, 1), status=1)
    assert "start 5" in trainrun(1, FAILS_ONCE, "--resume-same", "--trial", "t", env=in_job(1, 2)).out


@pytest.mark.parametrize("scheduler, flag", [("slurm", "RESUME"), ("slurm", "RESUME_SAME"), ("lsf", "RESUME"), ("sge", "RESUME")])
def test_the_next_job_goes_on_without_trainrun_too(scheduler, flag):
    alone(FAILS_ONCE, env={f"TRAIN_{flag}": 1, **in_job(1, None, scheduler)}, status=1)
    assert "start 5" in alone(FAILS_ONCE, env={f"TRAIN_{flag}": 1, **in_job(2, None, scheduler)}).out
    assert "array_index" not in only_trial().record


def test_resume_changes_only_a_job_s_own_trial():
    trainrun(1, FAILS_ONCE, "--resume", "--set", "x=1", env=in_job(1, None, "pbs"), status=1)
    first = only_trial()
    for job, flags, cause in (2, ["--set", "x=2"], "its x is 1, not 2"), (3, [], "it was given other parameters"):
        said = trainrun(1, FAILS_ONCE, "--resume", *flags, env=in_job(job, None, "pbs"), status=1).err
        assert f"it is not this job's, and {cause}. To go on with it, give --resume-from " in said
    trainrun(1, FAILS_ONCE, "--resume", "--set", "x=3", env=in_job(1, None, "pbs"))
    assert first.params["x"] == 3 and len(all_trials()) == 3


def test_a_trial_that_another_job_runs_is_left_to_it_and_each_then_finds_its_own():
    script = "load; for 10; log loss step; first #7 await go; first #7 exit 1; save_every 5; end"
    jobs = [start(1, script, "--resume-same", env=in_job(1))]
    first = running_trial(7)
    jobs.append(start(1, script, "--resume-same", env=in_job(2)))
    wait_until(lambda: len(all_trials()) == 2)
    Path("go").touch()
    assert f"{first.path} matches, but job 10 is running it" in jobs[1].wait(1).err
    jobs[0].wait(1)
    trainrun(1, script, "--resume-same", env=in_job(1))
    assert {trial.record["job_id"]: trial.record["status"] for trial in all_trials()} == {"10": "finished", "20": "failed"}


def project(name, remark):
    Path(name).mkdir(exist_ok=True)
    Path(name, "train.sh").write_text(f"# {remark}\nexec {SCRIPT} {shlex.join(lines_of(f'param int x; {FAILS_ONCE}'))}")


def train(name, *flags, command=("sh", "train.sh"), status=0):
    return run(TRAINRUN, "--storage", Path("train_results").resolve(), *flags, *command, cwd=name, status=status)


@pytest.mark.parametrize("flag, command", [("--resume-same", ["sh", "train.sh"]), ("--resume", ["sh", "train.sh"]),
                                           ("--resume-same", ["sh", "-c", "true && sh train.sh"])])
@pytest.mark.parametrize("is_of_old_release", [False, True])
def test_another_project_s_script_of_the_same_name_is_no_match(flag, command, is_of_old_release):
    project("a", "one model")
    project("b", "another")
    train("a", flag, command=command, status=1)
    first = only_trial()
    if is_of_old_release:
        record = first.record
        record["attempts"][0].pop("program_crc32c", None)
        (first.path / "trial.json").write_text(json.dumps(record))
    job = train("b", flag, command=command, status=1)
    assert "start 0" in job.out
    assert f"it ran in {Path('a').resolve()}, and its program or script had other contents. To go on with it, give " \
           f"--resume-from {first.record['id']}" in job.err


@pytest.mark.parametrize("name, remark", [("moved", "one model"), ("a", "mended")])
def test_a_project_that_has_only_moved_or_only_changed_goes_on(name, remark):
    project("a", "one model")
    train("a", "--resume-same", status=1)
    project(name, remark)
    job = train(name, "--resume-same")
    assert "start 5" in job.out and ("the script has changed" in job.err) == (name == "a")


def test_already_finished_says_when_the_code_has_changed():
    need(shutil.which("git"), "git", TEST_PACKAGES)

    def git(*words):
        run("git", "-c", "user.name=t", "-c", "user.email=t@localhost", *words)

    def remark():
        said = run(TRAINRUN, "--resume-same", "sh", "train.sh").err
        assert "has already finished" in said
        return said.partition("its code is not today's: ")[2].partition(" since. To train again, give a new --trial")[0]

    script = "until ls train_results/*/*/.clean-*; do sleep 0.01; done"
    Path("train.sh").write_text(script)
    Path("model.py").write_text("layers = 2\n")
    for words in ["init"], ["add", "train.sh", "model.py"], ["commit", "-m", "start"]:
        git(*words)
    run(TRAINRUN, "sh", "train.sh")
    os.utime("train.sh")
    assert remark() == ""
    Path("model.py").write_text("layers = 3\n")
    assert remark() == "files that git tracks have changed"
    git("commit", "-am", "deeper")
    assert remark() == "another git commit has been checked out"
    Path("train.sh").write_text(script + "\n")
    assert remark() == "the program or its script has changed"


@pytest.mark.parametrize("command", [["sh", "-c", "cd inside && sh train.sh"],
                                     ["env", *(f"V{number}=1" for number in range(20)), "sh", "inside/train.sh"],
                                     ["python3", "-m", "starter"]])
def test_a_script_is_found_after_cd_after_many_words_and_on_python_s_path(command):
    for name in "ab":
        Path(name).mkdir()
        project(f"{name}/inside", name)
        Path(name, "inside/starter.py").write_text(f"import os  # {name}\nos.execvp('sh', ['sh', 'inside/train.sh'])")
        assert "start 0" in run("env", "PYTHONPATH=inside", TRAINRUN, "--storage", Path("train_results").resolve(),
                                "--resume-same", *command, cwd=name, status=1).out


def test_an_installed_module_is_taken_for_another_project_in_another_directory():
    for name, resumes in ("a", False), ("b", False), ("a", True):
        Path(name).mkdir(exist_ok=True)
        job = run(TRAINRUN, "--storage", Path("train_results").resolve(), "--resume-same", "python3", "-m", "timeit", "-n1",
                  "raise SystemExit(1)", cwd=name, status=1)
        assert len(all_trials()) == (2 if resumes or name == "b" else 1), job.err
    assert sorted(len(trial.record["attempts"]) for trial in all_trials()) == [1, 2]


def test_a_job_waits_for_the_hooks_of_a_trial_that_has_ended_and_does_not_train_it_again():
    flags = "--resume-same", "--on-checkpoint", "while [ ! -e go ]; do sleep 0.05; done"
    first = start(1, "for 5; log loss step; save_every 5; end", *flags, env=in_job(1, None, "pbs"))
    wait_until(lambda: all_trials() and only_trial().record["status"] == "finished")
    second = start(1, "for 5; log loss step; save_every 5; end", *flags, env=in_job(2, None, "pbs"))
    wait_until(lambda: "waiting for the job that has ended" in second.err or len(all_trials()) > 1)
    Path("go").touch()
    first.wait()
    assert "has already finished" in second.wait().err and len(all_trials()) == 1


def sweep(name, *flags, status=1, **options):
    Path(name, "s.json").write_text('{"space": {"x": {"grid": [1]}}}')
    return run(TRAINRUN, "--storage", Path("train_results").resolve(), "--sweep", "s.json", *flags, "sh", "train.sh", cwd=name,
               status=status, **options)


def test_a_sweep_is_its_project_s_and_its_task_s_and_its_trials_go_with_it():
    project("a", "one model")
    project("b", "another")
    sweep("a", "--resume-same", env=in_job(1, 1, "pbs"))
    assert "it is of array index 1" in sweep("a", "--resume-same", env=in_job(1, 2, "pbs")).err
    assert "had other contents. To go on with it, give --resume and --trial sweep" in sweep("b", "--resume-same").err
    assert len(all_trials()) == len(list(Path().glob("train_results/*/*.sweep"))) == 3
    project("c", "moved and mended")
    sweep("c", "--resume", "--trial", "sweep", status=0)
    assert sorted(trial.record["status"] for trial in all_trials()) == ["failed", "failed", "finished"]
