"""Programs that know nothing of libtrain: their arguments, and the numbers that they print."""
import json
import re
import sys
from pathlib import Path

import pytest
from gpu_jobs import COMPILER
from harness import TRAINCTL, TRAINRUN, run, start_mpirun, trainrun
from slurm_jobs import executable
from sweep_jobs import best_params, sweep
from trial_files import all_trials, only_trial

pytestmark = pytest.mark.about("memory")

ODD = """a b 'c' "d" $(touch hacked) `x` {param:rate} é"""
ARGPARSE = """import argparse, json, math, time
parser = argparse.ArgumentParser()
parser.add_argument("--rate", type=float)
parser.add_argument("--epochs", type=int, default=40)
parser.add_argument("--note")
given = parser.parse_args()
print(json.dumps(vars(given)))
for epoch in range(given.epochs):
    print(f"epoch {epoch:3d} | loss {abs(math.log10(given.rate) + 2) + 1 / (1 + epoch):.4f}")
    time.sleep(0.1)
"""
IN_C = r"""#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (argc != 5) return 1;
    for (int epoch = 0; epoch < 40; epoch++, usleep(100000))
        printf("epoch %d | loss %e\n", epoch, fabs(log10(atof(argv[2])) + 2) + 1.0 / (1 + epoch));
    FILE *out = fopen("note", "w");
    return fputs(argv[4], out) < 0 || fclose(out);
}
"""
SCAN = "--scan", "epoch {step} | loss {loss}"


def printed(trial):
    return json.loads(trial.text("logs/rank_0.log").splitlines()[0])


@pytest.mark.slow
@pytest.mark.parametrize("language", ["python", "c"])
def test_a_program_is_swept_with_early_stopping_and_the_planted_optimum_wins(language):
    Path("fit.py").write_text(ARGPARSE), Path("fit.c").write_text(IN_C)
    run(COMPILER, "fit.c", "-lm", "-o", "fit")
    flags = sweep(space={"rate": {"grid": [0.1, 1, 0.01, 1e-5]}}, metric="loss", mode="min", asha={"max_t": 9, "grace_period": 2})
    job = run(TRAINRUN, *flags, *SCAN, "--set", f"note={ODD}", "--max-concurrent", 1, "./fit" if language == "c" else "fit.py",
              "--rate", "{param:rate}", "--note", "{param:note}")
    trials = all_trials()
    assert [trial.record["status"] for trial in trials] == ["finished", "stopped", "finished", "stopped"]
    assert [len(trial.curve("loss")) == 40 for trial in trials] == [True, False, True, False] and "warning" not in job.err
    assert best_params() == dict(rate=0.01, note=ODD) and not Path("hacked").exists()
    assert (Path("note").read_text() if language == "c" else printed(trials[0])["note"]) == ODD
    run(TRAINCTL, "verify")


WANDB = """program: fit.py
method: grid
metric: {name: loss}
parameters: {rate: {values: [0.3, 0.02]}}
"""


@pytest.mark.slow
@pytest.mark.parametrize("command, typed, epochs", [
    ('command: ["${env}", "${interpreter}", "${program}", --epochs, 3, "${args}"]', [sys.executable, "fit.py"], 3),
    ('command:\n- ${env}\n- A=1\n- python3\n- ${program}\n- --epochs\n- ${envvar:EPOCHS}\n- ${args_no_equals}', [], 2),
    ("", [], 40)], ids=["typed", "command", "program"])
def test_weights_and_biases_command_reaches_the_program(command, typed, epochs):
    Path("fit.py").write_text(ARGPARSE)
    run(TRAINRUN, *sweep(WANDB + command), *SCAN, *typed, env={"EPOCHS": 2})
    assert [printed(trial) for trial in all_trials()] == [dict(rate=rate, epochs=epochs, note=None) for rate in (0.3, 0.02)]
    assert best_params() == dict(rate=0.02)


def test_each_macro_has_its_form_and_a_ported_program_has_read_what_is_in_its_arguments():
    executable("show", 'printf "%s\\n" "$@" > words; cat "${@: -1}" > file')
    text = ("method: grid\nparameters: {a: {value: true}, b: {value: false}, c: {values: [[1, x]]}, d: {value: 1e-5}}\n"
            "command: [./show, '${args_no_boolean_flags}', '${args_no_hyphens}', '${args_json}', '${args_json_file}']")
    run(TRAINRUN, *sweep(text))
    values = dict(a=True, b=False, c=[1, "x"], d=1e-5)
    *words, as_json, _ = Path("words").read_text().splitlines()
    assert words == ["--a", '--c=[1, "x"]', "--d=0.00001", "a=True", "b=False", 'c=[1, "x"]', "d=0.00001"]
    assert json.loads(as_json) == values == json.loads(Path("file").read_text())
    job = trainrun(1, "log score {param:y}", *sweep(space={"y": {"grid": [2, 1]}}, metric="score", mode="min"),
                   "--storage", "own")
    assert "best: trial 1" in job.err and " read" not in job.err


def test_an_argument_whose_parameter_is_null_or_not_drawn_is_left_out():
    executable("show", 'echo "$@" > "$1/words"')
    flags = sweep(space={"o": {"grid": [{"m": {"grid": [1]}, "k": 5}, {"b": 2}]}, "n": None})
    run(TRAINRUN, *flags, "./show", "{trial:dir}", "-m", "{param:o.m}", "--k={param:o.k}", "-b", "{param:o.b}", "-n", "{param:n}")
    assert [trial.text("words").split()[1:] for trial in all_trials()] == [["-m", "1", "--k=5"], ["-b", "2"]]


def test_a_resumed_trial_fills_its_arguments_again_and_keeps_the_rows_before_the_step_that_it_prints_first():
    executable("fit", "for step in $(seq $1 $2); do echo step $step loss $2; done; exit $3")
    run(TRAINRUN, "--scan", "step {step} loss {loss}", "--set", "from=0", "--set", "to=5", "--set", "status=1", "--trial", "t",
        "./fit", "{param:from}", "{param:to}", "{param:status}", status=1)
    run(TRAINRUN, "--resume-from", "t", "--set", "from=4", "--set", "to=7", "--set", "status=0")
    assert only_trial().curve("loss") == [(step, 5 if step < 4 else 7) for step in range(8)]
    assert json.loads(run(TRAINCTL, "ls", "--json").out)[0]["steps"] == 8


@pytest.mark.parametrize("words, said", [
    (["echo", "{param:lr}"], "no such parameter is given"), (["--scan", "loss", "true"], "needs a number in braces"),
    (["--scan", "{'loss': {loss}}", "true"], "write two"), (["--scan", "{loss", "true"], "not closed"),
    (["--sweep", "sweep.yaml", "--scan", "{los}", "echo", "{param:x}"], 'goes by "loss", but no --scan has {loss}'),
    (["--sweep", "sweep.yaml", "--scan", "{loss}", "echo"], "would never get these parameters: x"),
    (["--sweep", "sweep.yaml", "echo", "{param:y}"], "no such parameter"), (["--sweep", "sweep.yaml"], "names none")])
def test_a_slip_is_refused_before_anything_runs(words, said):
    sweep(space={"x": {"grid": [1, 2]}}, metric="loss", mode="min")
    assert said in run(TRAINRUN, *words, status=2).err and not Path("train_results").exists()


def test_scan_is_refused_where_it_cannot_work():
    assert "does not use libtrain" in trainrun(1, "log a 1", "--scan", "{a}", status=None).err
    assert only_trial().record["status"] == "failed"
    assert "need trainrun to start the ranks" in start_mpirun(1, "", TRAINRUN, "--scan", "{a}").wait(2).err


def scanned(text, *patterns):
    Path("output").write_text(text)
    return run(TRAINRUN, *(f"--scan={pattern}" for pattern in patterns), "cat", "output")


@pytest.mark.parametrize("pattern, text, values", [
    ("loss {a}", "val_loss 9 loss  -1.5e-3.\nloss 1.0D+02\nloss .5\nloss 1,234\nloss information\nloss -inf",
     [-1.5e-3, 100, 0.5, 1234, "-Infinity"]),
    ("loss={a}", "10%|# | loss=3]\r20%|##| \033[1;32mloss\033[0m=2]\r\n", [3, 2]),
    ("{{'loss': '{a}'", "{'loss': '0.25', 'epoch': '1'}\n", [0.25]), ("{b},{a}", "1,234\n", [234]),
    ("iter{}loss: {a}", "loss: 9\niter 4 (3 ms) val_loss: 8, loss: 7\n", [7])])
def test_numbers_are_found_as_programs_print_them(pattern, text, values):
    scanned(text, pattern)
    assert [row["a"] for row in only_trial().lines()] == values


def test_steps_come_from_the_latest_line_that_has_one_and_never_go_back():
    job = scanned("it 0 loss 9\nit 10 loss 8\nacc 1\nepoch 0 lr 5\nit 0 loss 7\nit 10 loss 6\nacc 2\nepoch 1 lr 4\n",
                  "it {step} loss {loss}", "acc {acc}", "epoch {step} lr {lr}", "never {x}")
    assert [only_trial().curve(name) for name in ("loss", "acc", "lr")] == [
        [(0, 9), (10, 8), (11, 7), (21, 6)], [(10, 1), (21, 2)], [(0, 5), (1, 4)]]
    assert "gone back from 10 to 0" in job.err and job.err.count("has matched no line") == 1


def test_the_ranks_numbers_are_merged():
    run(TRAINRUN, "-n", 3, "--scan", "{step} {loss}", "sh", "-c", "for step in 1 2; do echo $step $((RANK * step)); done")
    assert [json.loads(line)["loss"] for line in run(TRAINCTL, "export", "--json").out.splitlines()] == pytest.approx([1, 2])


def test_a_pattern_that_does_not_match_is_reported_while_the_program_runs():
    executable("fit", "seq -f 'loss: %g' 300; until grep -q 'matched no' err; do sleep 0.05; done")
    run("sh", "-c", f"{TRAINRUN} --scan 'loss = {{loss}}' ./fit 2> err")
    assert re.search(r"matched no line so far. The latest other line with a number is: loss: \d+", Path("err").read_text())


@pytest.mark.parametrize("rest", ["", "sleep 99"])
def test_a_guard_ends_it(rest):
    job = run(TRAINRUN, "--scan", "{step} {loss}", "--guard", "loss", "sh", "-c", f"echo 1 2; echo 2 nan; {rest}", status=65)
    assert "loss is NaN" in job.err and only_trial().record["failure"]["step"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("flags, rest", [([], "sleep 99"), (["--scan", "{step}:"], "while echo retrying; do sleep 0.1; done")])
def test_the_watchdog_goes_by_matches_or_else_by_any_output(flags, rest):
    job = run(TRAINRUN, *flags, "--hang-timeout", 2, "sh", "-c", f"for step in $(seq 8); do echo $step:; sleep 0.4; done; {rest}",
              status=124)
    assert "8:" in job.out and ("in step 8" in job.err) == bool(flags)


@pytest.mark.slow
def test_it_says_that_it_cannot_watch_a_silent_program():
    assert "cannot watch rank 0" in run(TRAINRUN, "--hang-timeout", 1, "sleep", 13).err
