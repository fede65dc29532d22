"""Each attempt can be traced to its code."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import FAULTY, SCRIPT, TEST_PACKAGES, alone, need, run, start, trainrun, wait_until
from trial_files import only_trial

pytestmark = pytest.mark.about("memory")


def git(*words):
    return run("git", "-c", "user.name=t", "-c", "user.email=t@localhost", *words).out.strip()


@pytest.fixture
def commit(workspace):
    need(shutil.which("git"), "git", TEST_PACKAGES)
    Path("model.c").write_text("int layers = 2;\n")
    git("init")
    git("add", "model.c")
    git("commit", "-m", "start")
    return git("rev-parse", "HEAD")


def attempt_once_git_has_answered(*flags, script="context; await go", **options):
    def answers():
        return {*Path().glob("train_results/*/*/*.diff"), *Path().glob("train_results/*/*/.clean-*")}

    earlier = answers()
    Path("go").unlink(missing_ok=True)
    job = start(1, script, *flags, **options)
    wait_until(lambda: answers() - earlier)
    Path("go").touch()
    return job.wait(), only_trial().record["attempts"][-1]


def test_uncommitted_changes_are_a_patch_on_the_commit(commit):
    os.utime("model.c", (1, 1))
    _, clean = attempt_once_git_has_answered("--resume")
    assert (clean["git_commit"], clean["git_clean"]) == (commit, True) and "git_diff" not in clean

    git("config", "color.ui", "always")
    git("config", "diff.noprefix", "true")
    git("commit", "--allow-empty", "-m", "next")
    Path("model.c").write_text("int layers = 3;\n")
    Path("staged.c").write_text("new\n")
    git("add", "staged.c")
    job, dirty = attempt_once_git_has_answered("--resume", "--set", "a=1")
    assert f"the git commit has changed from {commit[:12]} to {dirty['git_commit'][:12]}" in job.err and "git_clean" not in dirty
    trial = only_trial()
    assert trial.record["attempts"][0] == clean and not list(trial.path.glob(".clean-*"))
    git("reset", "--hard", dirty["git_commit"])
    git("apply", trial.path / dirty["git_diff"])
    assert Path("model.c").read_text() == "int layers = 3;\n" and Path("staged.c").exists()


def test_a_huge_diff_is_cut_and_follows_the_program_to_its_own_trial(commit):
    Path("model.c").write_text("a line\n" * 400000)
    _, attempt = attempt_once_git_has_answered(script="await go; init trial own")
    text = only_trial().text(attempt["git_diff"])
    assert len(text) < 1.01 * 2**20
    assert text.endswith("a line\nlibtrain: the rest is left out, as the changes come to over 1 MiB\n")


def test_secrets_are_kept_out_of_the_diff(commit):
    url = "http://me:hunter2@127.0.0.1:9"
    env = {"MLFLOW_TRACKING_TOKEN": "t0ps3cret", "MLFLOW_TRACKING_URI": "http://me:pw@127.0.0.1:9", "USE_TOKEN": "1"}
    Path("model.c").write_text(f"{' '.join(env.values())} trainrun --mlflow {url}\n")
    # This program never tells of a trial, so no sync starts.
    job = start(1, "await go", "--mlflow", url, env=env)
    (diff,) = wait_until(lambda: [path for path in Path().glob("train_results/*/*/*.diff") if path.stat().st_size])
    assert "+********* http://me:**@127.0.0.1:9 1 trainrun --mlflow http://me:*******@127.0.0.1:9\n" in diff.read_text()
    job.kill_all()


@pytest.mark.parametrize("body", ["sleep 999", "exit 128", None])
def test_a_git_that_hangs_fails_or_is_absent_leaves_the_changes_unknown(commit, body):
    Path("bin").mkdir()
    if body:
        Path("bin/git").write_text(f"#!/bin/sh\n{body}\n")
        Path("bin/git").chmod(0o755)
    for directory in os.environ["PATH"].split(":"):
        for program in Path(directory).glob("*"):
            if program.name != "git" and not os.path.lexists(f"bin/{program.name}"):
                Path("bin", program.name).symlink_to(program)
    job = trainrun(1, "log a 1", "-q", env={"PATH": Path("bin").resolve()})
    (attempt,) = only_trial().record["attempts"]
    assert attempt["git_commit"] == commit and not {"git_diff", "git_clean"} & set(attempt) and not job.err
    wait_until(lambda: not job.processes())


def test_a_resume_says_when_it_runs_another_build():
    need(shutil.which("readelf"), "readelf", TEST_PACKAGES)
    ids = [re.search(r"Build ID: (\w+)", run("readelf", "--notes", program).out)[1] for program in (SCRIPT, FAULTY)]
    said = []
    for steps, program in enumerate((SCRIPT, SCRIPT, FAULTY), 1):
        shutil.copy(program, "prog")
        said.append(alone(f"for {steps}; log a 1; save; end", program="./prog", env={"TRAIN_RESUME": 1}).err)
    assert [attempt["build_id"] for attempt in only_trial().record["attempts"]] == [ids[0], ids[0], ids[1]]
    assert "another build" not in said[0] + said[1]
    assert f"another build of the program: its build id has changed from {ids[0][:12]} to {ids[1][:12]}" in said[2]
