"""Sweeps' files as people write them, the searchers that learn, and what a sweep says at its end."""
import json
import math
import re
import shutil
import statistics
from pathlib import Path

import pytest
from harness import TRAINCTL, run, start, trainrun, wait_until
from sweep_jobs import GOAL, planned, sweep
from trial_files import Trial, all_trials, only_trial

pytestmark = [pytest.mark.slow, pytest.mark.about("memory")]

WANDB = """program: train.py
method: bayes
run_cap: 12
metric: {name: score, goal: minimize, target: 0}
parameters:
  x: {distribution: log_uniform_values, min: 1e-5, max: 1e-1}
  layers: {min: 1, max: 4}
  activation: {values: [relu, gelu]}
  optimizer:
    parameters:
      momentum: {value: 0.9}
"""


def indices_and_statuses():
    return [(int(trial.path.name.split("_")[2]), trial.record["status"]) for trial in all_trials()]


def test_a_space_may_nest_and_have_ranges_in_lists():
    flags = sweep(space={"optimizer": {"lr": {"grid": [0.1, 0.01]}, "momentum": 0.9, "beta": 0.5},
                         "widths": [{"grid": [32, 64]}, 16], "head": {"choice": [{"size": 1}]}})
    Path("base.yaml").write_text("optimizer: {lr: 1, eps: 2}\nwidths: [1, 2, 3]\nhead: {size: 5}")
    script = "param double optimizer.lr; param_list int widths; param int head.size"
    job = trainrun(1, script, *flags, "--params", "base.yaml", "--set", "widths.0=5")
    assert [trial.params for trial in all_trials()] == [
        {"optimizer.lr": lr, "optimizer.momentum": 0.9, "optimizer.beta": 0.5, "optimizer.eps": 2, "widths": [width, 16],
         "head.size": 1} for lr in (0.1, 0.01) for width in (32, 64)]
    assert "warning" not in job.err


def test_set_keeps_what_is_above_or_below_a_swept_name():
    flags = sweep(space={"opt": {"grid": ["adam"]}, "net.depth": {"grid": [3]}, "widths.0": {"grid": [64]}})
    script = "param string opt; param double opt.lr; param string net; param int net.depth; param_list int widths"
    trainrun(1, script, *flags, "--set", "opt.lr=0.1", "--set", "net=mlp", "--set", "widths=[1,2,3]")
    assert only_trial().params == {"opt": "adam", "opt.lr": 0.1, "net": "mlp", "net.depth": 3,
                                   "widths": [64, 2, 3], "widths.0": 64}


def test_a_search_repeats_no_value_of_a_rounded_range():
    trials = planned(*sweep(space={"b": {"loguniform": [1, 40], "q": 8}}, search="tpe", samples=5, seed=1, **GOAL))
    assert sorted(trial["b"] for trial in trials) == [8, 16, 24, 32, 40]


def test_a_file_of_weights_and_biases_runs_as_it_is():
    job = trainrun(1, "param int layers; param string activation; report score", *sweep(WANDB))
    trials = [trial.params for trial in all_trials()]
    assert len(trials) == 12 and {trial["layers"] for trial in trials} == {1, 2, 3, 4}
    assert all(1e-5 <= trial["x"] < 0.1 and trial["optimizer.momentum"] == 0.9 for trial in trials)
    assert job.err.count("ignoring these keys: metric.target\n") == 1 and "best: trial" in job.err
    answer = json.loads(run(TRAINCTL, "compare", "--json").out)
    assert (answer["metric"], answer["mode"], answer["score"]) == ("score", "min", min(trial["x"] for trial in trials))


@pytest.mark.parametrize("parameter, to_plain, mean, deviation", [
    ("{min: 0.0, max: 6}", float, 3, 3**0.5), ("{distribution: log_uniform, min: -6, max: 0}", math.log, -3, 3**0.5),
    ("{distribution: inv_log_uniform, min: 0, max: 6}", math.log, -3, 3**0.5),
    ("{distribution: normal, mu: 5, sigma: 2}", float, 5, 2), ("{distribution: log_normal}", math.log, 0, 1),
    ("{distribution: beta, a: 2, b: 6}", float, 0.25, 0.144), ("{distribution: beta, a: 0.5, b: 0.5}", float, 0.5, 0.354),
    ("{values: [0, 1, 5], probabilities: [0.9, 0.1, 0]}", float, 0.1, 0.3),
    ("{distribution: q_uniform, min: 0, max: 16, q: 8}", {0: 0, 8: 1, 16: 2}.get, 1, 0.5**0.5),
    ("{distribution: q_uniform, min: 0.1, max: 0.3, q: 0.1}", {0.1: 0, 0.2: 1, 0.3: 2}.get, 1, 0.5**0.5)])
def test_each_of_their_distributions_has_its_mean_and_spread(parameter, to_plain, mean, deviation):
    values = [to_plain(trial["x"]) for trial in planned(*sweep(f"method: random\nrun_cap: 3000\nparameters:\n  x: {parameter}"))]
    assert statistics.mean(values) == pytest.approx(mean, abs=0.06 * deviation)
    assert statistics.stdev(values) == pytest.approx(deviation, rel=0.08)


def test_their_grid_takes_every_step_of_a_range_up_to_the_cap():
    text = "method: grid\nparameters: {a: {min: 1, max: 2}, b: {distribution: q_uniform, min: 0, max: 8, q: 4}}\n"
    assert planned(*sweep(text)) == [{"a": a, "b": b} for a in (1, 2) for b in (0, 4, 8)]
    assert len(planned(*sweep(text + "run_cap: 4"))) == 4


@pytest.mark.parametrize("rule", ["min_iter: 2, eta: 2", "max_iter: 4, s: 1, eta: 2"])
def test_their_hyperband_stops_poor_trials(rule):
    text = ("method: grid\nmetric: {name: score, goal: maximize}\nparameters: {x: {values: [5, 1]}}\n"
            f"early_terminate: {{type: hyperband, {rule}}}")
    trainrun(1, "for 6; report score; leave_if_told; end", *sweep(text), "--max-concurrent", 1)
    assert [(trial.record["status"], len(trial.table())) for trial in all_trials()] == [("finished", 6), ("stopped", 2)]


@pytest.mark.parametrize("text, said", [
    ("space:\n  lr: {loguniforn: [1, 2]}", 'line 2, column 3: "lr": expected an object with one of'),
    ("space:\n  a:\n    lr: {values: [1, 2]}", 'line 3, column 5: "a.lr": expected an object with one of'),
    ("space: {a: {choice: [{uniform: [2, 1]}]}}", "the lower first"), ("space: {}\nscope: best", 'needs a "metric"'),
    ("space: {}\nrepeat: {seed: 3}", "line 2"), ("space: {a: {grid: [1]}}\nrepeat: {a: [1]}", "varies in"),
    ("space: {}\nsearch: tpe\nsamples: 9", 'needs a "metric"'),
    ("space: {}\nsearch: bayes", '"tpe" or "auto"'),
    ("method: grid\nparameters:\n  lr: {min: 0.0, max: 1.0}", "line 3, column 3"),
    ("method: random\nparameters:\n  lr: {distribution: gamma}", "gamma is not known"), ("parameters: {}", '"method" must be'),
    ("method: random\nparameters:\n  lr: 0.1", '"lr" needs a value'),
    ("method: random\nparameters:\n  lr: {min: 2.0, max: 1}", "line 3")])
def test_a_slip_gets_its_place_and_cause(text, said):
    assert said in trainrun(1, "", *sweep(text), status=2).err and not Path("train_results").exists()


def test_a_misspelt_parameter_or_metric_is_warned_of_and_names_no_best():
    job = trainrun(1, "param double lr; report score", *sweep(space={"lrr": {"grid": [1, 2, 3]}}, **GOAL), status=1)
    assert job.err.count('without reading the parameter "lrr"; the nearest that it read is "lr"') == 1
    assert job.err.index("warning") < job.err.index("trial 2 finished") and "best:" not in job.err
    trainrun(1, "param string opt; report score", *sweep(space={"opt.lrr": {"grid": [1, 2]}}, **GOAL), "--set", "opt=a", status=1)
    job = trainrun(1, "report scores", *sweep(space={"x": {"grid": [1, 2]}}, **GOAL), status=1)
    assert 'without logging the metric "score"; the nearest that it logged is "scores"' in job.err
    assert 'no trial has logged the metric "score"' in job.err


def test_a_parameter_that_only_some_trials_read_is_no_failure():
    Path("picky").write_text('#!/bin/sh\nprogram=$1\n[ -e ran ] && exec $program "param double y" "$2"\ntouch ran\nexec "$@"\n')
    Path("picky").chmod(0o755)
    job = trainrun(1, "report score", *sweep(space={"x": 1, "y": {"grid": [1, 2]}}, **GOAL), "--max-concurrent", 1, "./picky")
    assert 'trial 0 has ended without reading the parameter "y"' in job.err and "best: trial" in job.err


def test_it_ends_with_what_mattered_and_a_file_of_the_best_parameters():
    script = "param string name; param int idle; report score"
    job = trainrun(1, script, *sweep(space={"x": {"grid": [3, 1, 2]}, "idle": {"grid": [1, 2, 3]}}, **GOAL), "--set", "name=5")
    assert re.search(r"what mattered most: x (9\d|100)%\n", job.err)
    (best,) = Path().glob("train_results/*/*.sweep/best.json")
    assert f"--params {best.resolve()}\n" in job.err
    assert "must be" not in trainrun(1, script, "--params", best, "--storage", "again").err
    assert only_trial("again").params == {"x": 1, "idle": 1, "name": "5"}


@pytest.mark.parametrize("search", ["tpe", "auto"])
def test_a_search_learns_side_by_side_with_asha_and_shuns_failures(search):
    """Below 0 a trial fails, which is two thirds of the range, and the best is just above."""
    flags = sweep(space={"x": {"uniform": [-2, 1]}}, search=search, samples=24, seed=1, asha={"max_t": 2}, **GOAL)
    trainrun(1, "for 9; report score; leave_if_told; end", *flags, "--host", "localhost:2", status=3)
    trials = all_trials()
    later = [trial.params["x"] for trial in trials[12:]]
    assert len(set(later)) == 12 and sum(x >= 0 for x in later) >= 5 and min(trial.params["x"] % 9 for trial in trials) < 0.15
    assert {trial.record["status"] for trial in trials} == {"finished", "stopped", "failed"}


@pytest.mark.parametrize("search", ["tpe", "random"])
def test_a_killed_search_goes_on_and_its_budget_and_time_can_be_raised(search):
    def flags(samples):
        return *sweep(space={"x": {"uniform": [1, 2]}}, search=search, samples=samples, **GOAL), "--resume-same"

    job = start(1, "report score", *flags(40), "--time-limit", "1h")
    wait_until(lambda: len(all_trials()) >= 13)
    job.kill_all()
    before = {trial.path: (trial.record["given_params"], trial.record["status"]) for trial in all_trials()}
    # Trials start side by side, so the kill may leave a gap, or a directory that has no record yet.
    begun = 1 + max(int(path.name.split("_")[2]) for path in Path("train_results").glob("*/sweep_*_*_*"))
    for samples, count in (1, begun), (begun + 2, begun + 2):
        trainrun(1, "report score", *flags(samples), "--time-limit", "2h")
        assert indices_and_statuses() == [(index, "finished") for index in range(count)]
    for trial in map(Trial, before):
        params, status = before[trial.path]
        assert trial.params == params and (status != "finished" or len(trial.record["attempts"]) == 1)


@pytest.mark.parametrize("search", ["tpe", "random"])
def test_trials_that_were_killed_before_they_had_a_record_run_with_the_same_values(search):
    flags = *sweep(space={"x": {"uniform": [1, 2]}}, search=search, samples=4, **GOAL), "--resume-same"
    trainrun(1, "report score", *flags)
    trials = all_trials()
    params = [trial.params for trial in trials]
    for trial in trials[2:]:
        shutil.rmtree(trial.path)
    (trials[3].path / "logs").mkdir(parents=True)
    (trials[3].path / ".trial.json.partial").write_text("{")
    trainrun(1, "report score", *flags)
    assert indices_and_statuses() == [(index, "finished") for index in range(4)]
    assert [trial.params for trial in all_trials()] == params
    assert run(TRAINCTL, "compare").err == ""


def test_a_resumed_sweep_keeps_the_files_of_a_trial_that_has_lost_its_record():
    flags = *sweep(space={"x": {"grid": [1]}}), "--resume-same"
    trainrun(1, "report score", *flags)
    path = only_trial().path
    (path / "trial.json").unlink()
    files = set(path.rglob("*"))
    trainrun(1, "report score", *flags)
    assert path / "result.json" in files and set(path.rglob("*")) == files
