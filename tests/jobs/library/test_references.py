"""References in parameter files."""
from pathlib import Path

import pytest
from harness import TRAINRUN, run, trainrun
from sweep_jobs import GOAL, sweep
from trial_files import all_trials, only_trial

pytestmark = pytest.mark.about("memory")

CONFIG = """out: /tmp/run
hidden: 64
opt: {lr: 0.1, betas: [0.9, "${..lr}"]}
model: {width: "${hidden}", twice: "${.width}${model.width}", ffn: "${multiply:4, ${hidden}}", second: "${opt.betas[1]}"}
other: ${opt}
deep: ${other.lr}
which: lr
nested: ${opt.${which}}
dir: ${out}/w\\${hidden}
tokens: 1_440_000
"""


def given(text, name="config.yaml"):
    Path(name).write_text(text)
    return "--params", name


@pytest.mark.parametrize("flags, width, lr", [([], 64, 0.1), (["--set", "hidden=7", "--set", "opt.lr=0.5"], 7, 0.5)])
def test_they_are_resolved_after_the_layers_and_set(flags, width, lr):
    script = ("param int model.width; param string model.twice; param double model.second; param double other.lr;"
              "param_list double other.betas; param double deep; param double nested; param string dir; param int tokens;"
              "param int model.ffn; status")
    job = trainrun(2, script, *given(CONFIG), *given("out: /data", "later.yaml"), *flags)
    wanted = {"model.width": width, "model.twice": f"{width}{width}", "model.second": lr, "other.lr": lr, "deep": lr,
              "nested": lr,
              "other.betas": [0.9, lr], "dir": "/data/w${hidden}", "tokens": 1440000}
    assert {name: only_trial().params[name] for name in wanted} == wanted
    assert "has ${multiply:4, ${hidden}}, which is not evaluated" in job.out and "never read" not in job.err


def test_a_swept_parameter_reaches_the_program_through_one():
    job = trainrun(1, "report score", *given("x: ${size}\nsize: 9"), *sweep(space={"size": {"grid": [3, 2]}}, **GOAL))
    assert "best: trial 1, with score 2" in job.err and "warning" not in job.err


def test_a_variable_tells_trials_apart_and_stays_out_of_the_trial_if_it_is_a_secret():
    flags = given("n: ${oc.env:EPOCHS,3}\nurl: db/${oc.env:DB_PASSWORD}/x\nnone: ${oc.env:UNSET,null}\nlack: ${oc.env:UNSET}")
    script = "param int n; param string url; param string lack; status"
    for epochs in {}, {"EPOCHS": 5}, {"EPOCHS": 6}:
        job = trainrun(1, script, *flags, "--resume-same", "--show-ranks", "none", env={"DB_PASSWORD": "swordfish", **epochs})
    assert sorted(trial.params["n"] for trial in all_trials()) == [3, 5, 6] and "swordfish" not in job.err
    holders = {path.name for path in Path("train_results").rglob("*") if path.is_file() and b"swordfish" in path.read_bytes()}
    assert holders == {"rank_0.log"}  # The program has printed it.
    assert "has ${oc.env:UNSET}, which is not" in all_trials()[0].text("logs/rank_0.log")


BOMB = "a0: xxxxxxxxxx\n" + "".join(f"a{at + 1}: {f'${{a{at}}}' * 9}\n" for at in range(30))


@pytest.mark.parametrize("text, said", [
    ("a: ${b}\nb: x${c.d}\nc: {d: '${a}'}", "refer to each other: a -> b -> c.d -> a"), ("a: {b: '${a}'}", "a.b -> a.b"),
    (BOMB, "come to over"), (BOMB.replace("xxxxxxxxxx", "''"), "come to over"),
    ("a: " + "${" * 999 + "}" * 999, "more than 64 deep")], ids=["cycle", "itself", "bomb", "empty", "deep"])
def test_a_cycle_or_a_bomb_is_refused_at_once(text, said):
    assert said in run(TRAINRUN, *given(text), "true", status=2).err and not Path("train_results").exists()


def test_a_toml_file_is_told_that_it_is_one():
    assert "config.TOML is TOML, which is not read" in run(TRAINRUN, *given("[a]\nb = 1", "config.TOML"), "true", status=2).err
