"""trainrun train.py"""
import os
import sys
from pathlib import Path

import pytest
from harness import TRAINCTL, TRAINRUN, Job, run, wait_until
from python_jobs import environment, write_program
from slurm_jobs import executable
from trial_files import all_trials, only_trial

pytestmark = pytest.mark.plain


def with_active_python():
    Path("venv").mkdir()
    executable("venv/python3", f'echo active; exec {sys.executable} "$@"')
    return {**environment(), "PATH": f"{Path('venv').resolve()}:{os.environ['PATH']}"}


@pytest.mark.parametrize("word, mode", [("train.py", 0o644), ("./train.py", 0o644), ("./train.py", 0o755)])
def test_a_script_runs_with_the_active_python_and_names_its_experiment(word, mode):
    env = with_active_python()
    Path(write_program("libtrain.get_context().log('words', len(sys.argv))", "train.py")).chmod(mode)
    assert run(TRAINRUN, "-n", 2, word, "a", "b c", env=env).out.split() == ["active"] * 2
    assert only_trial().record["experiment"] == "train.py" and only_trial().curve("words") == [(0, 3)]
    run(TRAINRUN, "--check", word, env=env)
    run(TRAINCTL, "rerun", env=env)
    assert [trial.curve("words") for trial in all_trials()] == [[(0, 3)]] * 2


def test_a_script_that_can_start_by_itself_does_and_a_missing_one_is_named():
    env = with_active_python()
    executable("own.py", "echo own")
    assert run(TRAINRUN, "./own.py", env=env).out == "own\n"
    assert "cannot run absent.py: No such file" in run(TRAINRUN, "absent.py", env=env, status=127).err


def test_trials_that_run_at_once_do_not_share_an_exported_port():
    env = {"MASTER_PORT": 20000 + os.getpid() % 9000}
    wait = ["sh", "-c", "touch $MASTER_PORT.port; until [ -e go ]; do sleep 0.05; done"]
    Path("grid.json").write_text('{"space": {"lr": {"grid": [1, 2]}}}')
    jobs = [Job(TRAINRUN, "-n", 2, *wait, env=env)]
    wait_until(lambda: Path(f"{env['MASTER_PORT']}.port").exists())
    jobs.append(Job(TRAINRUN, "-n", 1, "--sweep", "grid.json", "--max-concurrent", 2, *wait, env=env))
    wait_until(lambda: len(list(Path().glob("*.port"))) == 3)
    Path("go").touch()
    for job in jobs:
        job.wait()
    assert len(list(Path().glob("*.port"))) == 3
