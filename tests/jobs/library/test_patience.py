"""Rules that take many seconds to show. Their jobs all run at once."""
import time

import pytest
from harness import start, wait_until
from trial_files import all_trials, metrics_of, only_trial

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    root = tmp_path_factory.mktemp("patience")
    pause = "for 8; log a 1,3; #5 @1 sleep 12; barrier; log b 1; end; mpi_finalize"
    scripts = {
        "silent": f"context; @0 for 8; log a 1; end; @0 await {root}/go; @1 await {root}/go; @1 log a 3",
        "multiple": "mpi multiple;" + pause.replace("sleep 12", f"await {root}/warned"),
        "funneled": "mpi funneled;" + pause,
        "slow_start": "context; @1 sleep 12; barrier; for 3; log a 1; end",
    }
    jobs = {name: start(2, script, "--storage", root / name) for name, script in scripts.items()}
    wait_until(lambda: all_trials(root / "silent"))
    results = only_trial(root / "silent").path / "result.json"
    wait_until(lambda: results.exists() and results.stat().st_size, timeout=60)
    (root / "go").touch()
    wait_until(lambda: "suspect" in jobs["multiple"].err, timeout=120)
    time.sleep(2)  # time for a second warning, which must not come
    (root / "warned").touch()
    return {name: (job.wait(), only_trial(root / name)) for name, job in jobs.items()}


def test_a_rank_two_steps_behind_is_given_up_on_and_its_values_are_marked_late(outcomes):
    _, trial = outcomes["silent"]
    assert [(row["step"], row["a"]) for row in trial.lines() if row.get("late")] == [(0, 3)]
    trial.check_views("a", [(0, 2)] + [(step, 1) for step in range(1, 8)])


@pytest.mark.parametrize("level", ["multiple", "funneled"])
def test_ranks_in_lock_step_give_one_line_however_long_one_pauses(outcomes, level):
    _, trial = outcomes[level]
    assert [metrics_of(row) for row in trial.lines()] == [{"a": 2, "b": 1}] * 8


def test_a_long_pause_gets_one_warning_that_names_the_rank(outcomes):
    job, _ = outcomes["multiple"]
    assert job.err.count("warning: no rank has advanced") == 1
    assert "rank 0: waiting in train_barrier, in step 5" in job.err and "suspect: rank 1" in job.err


def test_a_slow_start_gets_no_warning(outcomes):
    assert "warning" not in outcomes["slow_start"][0].err
