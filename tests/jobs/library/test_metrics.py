"""The rules for merging and writing metrics."""
import math
from pathlib import Path

import pytest
from harness import FAULTY, LAST, MAX, MIN, SUM, alone, escape, start, trainrun, wait_until
from trial_files import all_trials, metrics_of, only_trial, running_trial


def test_four_ranks_give_their_mean_and_spread():
    trainrun(4, "step 7; log loss 1,2,3,4; log lr 0.01")
    (row,) = only_trial().lines()
    assert (row["step"], row["training_iteration"], metrics_of(row)) == (7, 1, {"loss": 2.5, "lr": 0.01})
    assert metrics_of(row["spread"]) == {"loss": {"ranks": 4, "weight": 4, "min": 1, "min_rank": 0, "max": 4,
                                                  "max_rank": 3, "std": 1.118033988749895}}
    events = only_trial().events()
    assert (events["spread/loss/min"], events["spread/loss/max"]) == ([(7, 1)], [(7, 4)])


def test_uneven_and_empty_shards_give_the_one_process_mean():
    trainrun(4, "log accuracy 0.5,0.75,nan,1 10,4,0,2")
    (row,) = only_trial().lines()
    assert (row["accuracy"], row["spread"]["accuracy"]["ranks"]) == ((5 + 3 + 2) / 16, 3)


def test_names_orders_and_counts_may_differ_between_ranks():
    trainrun(3, "for 30; @0 log a 1; @0 log b 10; @1 log b 20; @1 log b 60; @1 log c 5; @1 log a 3; end")
    assert [metrics_of(row) for row in only_trial().lines()] == [{"a": 2, "b": 30, "c": 5}] * 30


@pytest.mark.parametrize("how, name, value", [(SUM, "sum", 33), (MIN, "min", 2), (MAX, "max", 20), (LAST, "last", 2)])
def test_reductions_span_calls_and_ranks(how, name, value):
    trainrun(3, f"reduce x {how}; step 1; @1 log x 7; @1 log x 2; @2 log x 20; @2 log x 4")
    (row,) = only_trial().lines()
    assert (row["x"], row["spread"]["x"]["reduce"]) == (value, name)


def test_the_lowest_rank_chooses_the_reduction():
    job = trainrun(3, f"@1 reduce x {MAX}; @2 reduce x {SUM}; for 3; log x 1,5,2; end")
    assert only_trial().curve("x") == [(0, 5), (1, 5), (2, 5)]
    assert job.err.count("ranks 1 and 2 set different reductions") == 1


def test_non_finite_values_keep_the_json_strict_and_name_their_rank():
    trainrun(3, "log a 1,nan,3; log b 1,2,inf; log c 1,-inf,3")
    trial = only_trial()
    (row,) = trial.lines()
    assert metrics_of(row) == {"a": "NaN", "b": "Infinity", "c": "-Infinity"}
    spread = row["spread"]
    assert (spread["a"]["nan_rank"], spread["a"]["max"], spread["b"]["max_rank"], spread["c"]["min_rank"]) == (1, 3, 2, 1)
    assert math.isnan(trial.column("a")[0][1]) and trial.events()["c"] == [(0, -math.inf)]


def test_a_name_that_appears_late_gets_its_column_while_the_job_runs():
    job = start(2, "for 60; log loss step; #50 @1 log newcomer 9; #55 await go; end")
    trial = running_trial(rows=55)
    wait_until(lambda: "newcomer" in trial.text("progress.csv"))
    Path("go").touch()
    job.wait()
    trial.check_whole("newcomer", [(50, 9)])
    trial.check_whole("loss", [(step, step) for step in range(60)])


def test_odd_names_survive_every_format():
    names = ['say "hi", twice', "größe/数", "back\\slash", "=1+1", "-x", "@a", "'q", "é" * 127, "a\u2028b"]
    # The second line of each step forces a rebuild, which reads the names back.
    trainrun(2, ";".join(f"log {escape(name)} {i},{i + 2}" for i, name in enumerate(names)) + "; flush; log z 1")
    trial = only_trial()
    for i, name in enumerate(names):
        assert trial.curve(name) == trial.events()[name] == [(0, i + 1)]
        assert trial.column("'" + name if name[0] in "=-@'" else name) == [(0, i + 1)]


@pytest.mark.parametrize("line, cause", [
    ("log %00 1", "empty"), ("log a%0ab 1", "control character"), ("log a%ff 1", "not valid UTF-8"),
    (f"log {'x' * 256} 1", "longer than 255"), ("log step 1", "key of every row"), ("log w 1 -1", "weight"),
    ("step 2", "go back from step 5"), ("event e 1 -4", "negative step"), ("reduce x 9", "not a reduction")])
def test_a_bad_call_fails_alone_and_says_so_once(line, cause):
    job = alone(f"step 5; {line}; status; {line}; log good 1")
    assert "status 0 1" in job.out and job.err.count(cause) == 1
    assert [metrics_of(row) for row in only_trial().lines()] == [{"good": 1}]


@pytest.mark.slow
def test_a_hundred_thousand_names_are_the_limit():
    job = trainrun(2, "context; sleep 0.5; for 3; log_many 100001; end; status", "--sample-every", 0.2)
    assert job.out.count("a trial may have 100000 names") == 2
    rows = only_trial().lines()
    assert any("system/memory_gb" in row for row in rows), "system readings have names of their own"
    assert [len({name for row in rows if row["step"] == step for name in metrics_of(row)}) for step in range(3)] == [100000] * 3


def test_the_digits_are_the_same_on_every_run():
    for jitter in "0,0.002,0,0,0", "0.001,0,0,0,0.002":
        trainrun(5, f"for 50; sleep {jitter}; log a mix; log a 0.1 mix; end")
    first, second = ([(row["a"], row["spread"]["a"]) for row in trial.lines()] for trial in all_trials())
    assert first == second and len(first) == 50


def test_a_tree_of_two_levels_merges_every_rank():
    trainrun(20, f"reduce n {SUM}; for 5; log n 1; @19 log only 4; end")
    assert [metrics_of(row) for row in only_trial().lines()] == [{"n": 20, "only": 4}] * 5


def test_finished_and_flushed_rows_are_written_while_the_job_waits():
    job = start(3, "for 5; log loss step; end; await flush; flush; await go; log more 1")
    trial = running_trial(rows=4)
    assert len(trial.lines()) == 4
    Path("flush").touch()
    running_trial(rows=5)
    Path("go").touch()
    job.wait()
    assert [row["step"] for row in trial.lines()] == [0, 1, 2, 3, 4, 4]
    trial.check_views("more", [(4, 1)])


def test_with_one_rank_a_flush_writes_before_it_returns():
    assert alone("for 3; log a 1; flush; lines; end").out == "lines 1\nlines 2\nlines 3\n"


def test_lines_of_one_step_merge_in_the_views():
    trainrun(2, f"reduce n {SUM}; for 3; log a 1,3; log n 1; flush; log a 10 2; log n 1; end")
    only_trial().check_views("a", [(step, 44 / 6) for step in range(3)])
    only_trial().check_views("n", [(step, 4) for step in range(3)])


def test_events_advance_a_rank_that_never_steps():
    trainrun(2, "count 5; event loss 1,3 step*64 flush; end")
    only_trial().check_whole("loss", [(64 * step, 2) for step in range(5)])
    assert not any("at_step" in row for row in only_trial().lines())


def test_events_on_another_axis_carry_the_step_of_the_rank():
    trainrun(2, "for 30; log loss step; #9 event epoch_loss 1,3 1; #19 event epoch_loss 4 2; event seen 1 step*100; end")
    trial = only_trial()
    assert [(row["step"], row["at_step"], row["epoch_loss"]) for row in trial.lines() if "epoch_loss" in row] == [
        (1, 9, 2), (2, 19, 4)]
    trial.check_views("epoch_loss", [(1, 2), (2, 4)])
    trial.check_views("loss", [(step, step) for step in range(30)])
    trial.check_views("seen", [(100 * step, 1) for step in range(30)])


@pytest.mark.parametrize("level", ["funneled", "multiple"])
def test_a_flood_is_slowed_and_not_dropped(level):
    trainrun(2, f"mpi {level}; for 40000; log a step; log b 1,3; end; mpi_finalize")
    only_trial().check_views("b", [(step, 2) for step in range(40000)])
    assert only_trial().record["dropped"] == 0


@pytest.mark.slow
def test_full_buffers_end_the_wait_for_a_silent_rank():
    job = start(2, "context; @1 for 100000; log a step; end; @0 await go; @0 log a 10")
    trial = running_trial(rows=50000)
    Path("go").touch()
    job.wait()
    assert [metrics_of(row) for row in trial.lines() if row.get("late")] == [{"a": 10}]
    assert trial.column("a")[:2] == [(0, 5), (1, 1)] and len(trial.table()) == 100000


@pytest.mark.slow
def test_a_stuck_disk_costs_values_but_not_the_job():
    Path("stuck").touch()
    job = start(2, "for 80000; log_many 10; end; barrier; touch trained; await go; step 90000; log after 1; peak", program=FAULTY,
                env={"FAULT_ON": "write", "FAULT_PATH": "result.json", "FAULT_MODE": "stall", "FAULT_WHILE": "stuck"})
    wait_until(Path("trained").exists, timeout=150)  # ThreadSanitizer needs 20 s of a core
    Path("stuck").unlink()
    trial = running_trial(rows=15000)
    Path("go").touch()
    job.wait()
    written = sum(row["spread"][name]["ranks"] for row in trial.lines() for name in metrics_of(row) if name != "after")
    assert trial.record["dropped"] > 0 and written + trial.record["dropped"] == 2 * 800000
    assert trial.curve("after")[0] == (90000, 1)
