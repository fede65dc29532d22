"""Which trial a sweep names, and which points it tries."""
import csv
import json
import re
from pathlib import Path

import pytest
from harness import TRAINCTL, run, trainrun
from python_jobs import run_python
from sweep_jobs import GOAL, best_params, planned, sweep
from tensor_files import tensors_in
from trial_files import all_trials

pytestmark = [pytest.mark.slow, pytest.mark.plain]

CURVES = """
    import numpy as np
    ctx = libtrain.get_context()
    name, seed, weights = ctx.param("curve", ""), ctx.param("seed", 0), np.zeros(1)
    ctx.state.add(name, weights), ctx.state.restore()
    for step, value in enumerate(json.loads(os.environ["CURVES"])[name][seed]):
        if value == "fail":
            sys.exit(3)
        ctx.step(step), ctx.log("score", float(value))
        if ctx.should_stop():
            break
    ctx.state.save(step + 1)
"""


def sweep_curves(curves, status=0, **keys):
    flags = sweep(space={"curve": {"grid": list(curves)}}, **{**GOAL, **keys})
    return run_python(CURVES, 1, *flags, "--max-concurrent", 1, env={"CURVES": json.dumps(curves)}, status=status)


def compared(*flags):
    return [trial["params"] for trial in json.loads(run(TRAINCTL, "compare", "--json", *flags).out)["trials"]]


def test_no_trial_that_failed_diverged_or_was_stopped_ranks_above_one_that_ran_its_course():
    job = sweep_curves({"overfits": [[3, 2, 8]], "slow": [[2, 1, 7]], "fails": [[0, "fail"]], "stopped": [[4, 9, 9]],
                        "diverges": [[0, 0, "-inf"]]}, status=3, asha={"max_t": 9, "reduction_factor": 4})
    assert "best: trial 1, with score 7\n" in job.err and best_params()["curve"] == "slow"
    order = ["slow", "overfits", "stopped", "diverges", "fails"]
    assert [params["curve"] for params in compared()] == order == re.findall(r"^ +\d +\w+ +\d +\S+ +(\w+)$", job.err, re.M)
    (folder,) = Path().glob("train_results/*/*.sweep")
    for target in folder, folder.stem:
        assert "the sweep's winner" in run(TRAINCTL, "merge", target, "-o", "out.safetensors").err
        assert list(tensors_in("out.safetensors")) == ["slow"]
        rows = list(csv.DictReader(run(TRAINCTL, "export", target, "--metric", "score").out.splitlines()))
        assert [(row["trial"][-1], row["score"]) for row in rows[:7]] == list(zip("0001112", "3282170"))
    for flags in ["--json"], ["--json", "--long"]:
        assert len({json.loads(line)["trial"] for line in run(TRAINCTL, "export", folder, *flags).out.splitlines()}) == 5


@pytest.mark.parametrize("scope, winner", [("last", "flat"), ("best", "peaks")])
def test_scope_chooses_the_value_that_counts(scope, winner):
    sweep_curves({"peaks": [[0.5, 0.95, 0.7]], "flat": [[0.5, 0.7, 0.8]]}, mode="max", scope=scope)
    assert best_params()["curve"] == compared()[0]["curve"] == winner


def test_a_lucky_seed_does_not_win_and_a_close_race_is_said():
    job = sweep_curves({"lucky": [[0], [9], [9]], "steady": [[4], [6], [5]], "breaks": [[0], [0], ["fail"]]}, status=3,
                       repeat={"seed": [0, 1, 2]})
    assert "best: trial 5, with score 5 over 3 repeats" in job.err and best_params() == dict(curve="steady", seed=2)
    assert re.search(r"the best is within the noise, of about 2\.\d+, of trial \d, which has 6\n", job.err)
    assert [params["curve"] for params in compared()] == ["steady"] * 3 + ["lucky"] * 3 + ["breaks"] * 3


def test_a_point_is_stopped_as_a_whole():
    job = sweep_curves({"good": [[1, 1], [8, 1]], "poor": [[5, 0], [0, 0]]}, repeat={"seed": [0, 1]}, asha={"max_t": 9})
    assert [trial.record["status"] for trial in all_trials()] == ["finished", "finished", "stopped"]
    assert "waiting" not in job.err and "within the noise" not in job.err and best_params()["curve"] == "good"


@pytest.mark.parametrize("noise, is_close", [(0, False), (3, True)])
def test_auto_says_when_chance_may_have_chosen_the_winner(noise, is_close):
    job = run_python(f"""
        import random
        ctx = libtrain.get_context()
        ctx.log("score", (x := ctx.param("x", 0)) + random.Random(x).gauss(0, {noise}))
    """, 1, *sweep(space={"x": {"randint": [0, 20]}}, search="auto", samples=16, seed=1, **GOAL), "--max-concurrent", 1)
    assert ("within the noise" in job.err) == is_close


def test_a_random_search_repeats_no_point_while_others_remain_but_an_earlier_one_keeps_its_draws():
    keys = dict(space={"a": {"choice": [1, 2, 3]}, "b": {"randint": [0, 6]}}, seed=3)
    trials = planned(*sweep(**keys, samples=25))
    assert len({(trial["a"], trial["b"]) for trial in trials[:18]}) == 18 and len(trials) == 25
    folder = Path("train_results/true/sweep_0abcd.sweep")
    folder.mkdir(parents=True)
    (folder / "sweep.json").write_text(json.dumps({"format": 2, "created": 1.0, "seed": 3, "file": {**keys, "samples": 18}}))
    job = trainrun(1, "", *sweep(**keys, samples=18), "--resume", program="true")
    assert len({json.dumps(trial.record["given_params"]) for trial in all_trials()}) == 14 and "18 finished" in job.err


OPTIMIZERS = [{"kind": "sgd", "x": {"uniform": [5, 6]}}, {"kind": "adam", "x": {"uniform": [1, 2]}, "beta": {"choice": [1, 2]}}]


@pytest.mark.parametrize("search", ["random", "tpe", "auto"])
def test_a_range_inside_a_choice_is_drawn_only_with_it(search):
    def go(samples):
        return run_python("""
            ctx = libtrain.get_context()
            is_adam = ctx.param("opt.kind", "") == "adam"
            ctx.log("score", ctx.param("opt.x", 0.0) * (ctx.param("opt.beta", 0) if is_adam else 1))
        """, 1, *sweep(space={"opt": {"choice": OPTIMIZERS}}, search=search, samples=samples, seed=1, **GOAL), "--resume-same")

    assert "these trials are too few to tell" in go(7).err
    assert "warning" not in go(14).err and best_params()["opt.kind"] == "adam"
    found = [(it["opt.kind"], int(it["opt.x"]), "opt.beta" in it) for it in (trial.params for trial in all_trials())]
    assert len(found) == 14 and {*found} == {("sgd", 5, False), ("adam", 1, True)}


def test_grids_inside_a_grid_add_up_and_weights_and_biases_may_nest_too():
    space = {"opt": {"grid": [{"m": {"grid": [1, 2]}}, {"b": {"grid": [3, 4, 5]}}, "none"]}}
    assert planned(*sweep(space=space)) == [*({"opt.m": m} for m in (1, 2)), *({"opt.b": b} for b in (3, 4, 5)), {"opt": "none"}]
    trials = planned(*sweep("method: random\nrun_cap: 9\nseed: 1\n"
                            "parameters:\n  o: {values: [{k: s, m: {min: 0.5, max: 0.9}}, {k: a}]}"))
    assert {"o.k": "a"} in trials and all(0.5 <= trial["o.m"] < 0.9 for trial in trials if trial != {"o.k": "a"})
