"""Sweeps."""
import json
import os
import signal
from pathlib import Path

import pytest
from harness import MORE_CORES, TRAINCTL, TRAINRUN, cluster, need, run, start, trainrun, wait_until
from trial_files import all_trials

pytestmark = pytest.mark.about("memory", "mpi")

RANDOM_SPACE = {"x": {"grid": [1, 2]}, "y": {"grid": ["a", "b", "c"]}, "u": {"uniform": [2, 3]}, "l": {"loguniform": [1e-6, 1]},
                "i": {"randint": [0, 2]}, "c": {"choice": [True, "text"]}, "k": [1, 2]}


def sweep_flags(space, **rest):
    Path("sweep.json").write_text(json.dumps({"space": space, **rest}, indent=1))
    return "--sweep", "sweep.json"


def planned(**rest):
    lines = trainrun(1, "", *sweep_flags(RANDOM_SPACE, **rest), "--dry-run").out.splitlines()[1:]
    return [json.loads(line.split(": ", 1)[1]) for line in lines]


def test_draws_cover_their_ranges_and_follow_the_seed():
    trials = planned(seed=7, samples=100)
    assert trials == planned(seed=7, samples=100) != planned(seed=8, samples=100)
    assert [(t["x"], t["y"]) for t in trials] == [(x, y) for x in (1, 2) for y in "abc"] * 100
    assert {t["i"] for t in trials} == {0, 1} and {t["c"] for t in trials} == {True, "text"} and trials[9]["k"] == [1, 2]
    assert all(2 <= t["u"] < 3 and 1e-6 <= t["l"] < 1 for t in trials) and len({t["u"] for t in trials}) == 600
    assert 240 < sum(t["l"] < 1e-3 for t in trials) < 360 and 240 < sum(t["u"] < 2.5 for t in trials) < 360


def test_each_trial_has_its_own_name_id_and_parameters_and_the_best_is_named():
    expected = planned(seed=7)
    script = "param string y; param double u; param double l; param int i; param string c; report score"
    space = {**RANDOM_SPACE, "c": {"choice": ["word", "text"]}}
    expected = [{**params, "c": "word" if params["c"] is True else "text"} for params in expected]
    job = trainrun(1, script, *sweep_flags(space, seed=7, metric="score", mode="max"), "--set", "x=9", "--set", "z=1")
    trials = all_trials()
    assert [trial.params for trial in trials] == [{**params, "z": 1} for params in expected]
    assert len({trial.record["id"] for trial in trials}) == len({trial.record["name"] for trial in trials}) == 6
    assert "best: trial 3, with score 2\n" in job.err and job.err.endswith(f"{trials[3].path}\n")
    assert len(json.loads(run(TRAINCTL, "ls", "--json", trials[0].record["name"][:-6]).out)) == 6


def side_by_side(*flags, ranks=1, **options):
    """Two trials that can only end if both are running."""
    job = start(ranks, "report score; flush; await go", *sweep_flags({"x": {"grid": [1, 2]}}), *flags, **options)
    wait_until(lambda: len([path for path in Path().glob("train_results/*/*/result.json") if path.stat().st_size]) == 2)
    Path("go").touch()
    job.wait()
    return [trial.record["ranks"] for trial in all_trials()]


def test_trials_run_side_by_side_on_disjoint_cores_and_gpus():
    need(trainrun(1, "", *sweep_flags({"x": {"grid": [1, 2]}}), "--dry-run").out.startswith("2 at a time"),
         "two cores", MORE_CORES)
    (first,), (second,) = side_by_side("--gpus-per-rank", 1, env={"CUDA_VISIBLE_DEVICES": "4,6"})
    assert first["cpus"] != second["cpus"] and first["cpu_count"] + second["cpu_count"] == len(os.sched_getaffinity(0))
    assert {first["gpus"], second["gpus"]} == {"4", "6"}


def test_and_on_disjoint_slots_of_hosts():
    trials = side_by_side("--host", "node0,node1:2,node2", ranks=2, on=cluster(3))
    assert [[rank["host"] for rank in ranks] for ranks in trials] == [["node0", "node1"], ["node1", "node2"]]


@pytest.mark.parametrize("ranks, level", [(1, "multiple"), (3, "multiple"), (2, "funneled")])
def test_asha_stops_a_poor_trial_on_the_score_that_it_has_just_logged(ranks, level):
    flags = sweep_flags({"x": {"grid": [5, 3, 7, 5.9]}}, metric="score", mode="max",
                        asha={"max_t": 3, "grace_period": 2, "reduction_factor": 2})
    trainrun(ranks, f"mpi {level}; for 99; log other 1; #9 report score; #19 report score; #29 report score; save_if_due;"
                    "leave_if_told; end; mpi_finalize", *flags, "--max-concurrent", 1)
    assert [(trial.record["status"], trial.curve("other")[-1][0]) for trial in all_trials()] == [
        ("finished", 29), ("stopped", 19), ("finished", 29), ("finished", 29)]


def test_a_failed_trial_does_not_stop_the_rest():
    job = trainrun(1, "report score", *sweep_flags({"x": {"grid": [-1, 2, 1]}}, metric="score", mode="min"), status=3)
    assert [trial.record["status"] for trial in all_trials()] == ["failed", "finished", "finished"]
    assert "[trial 0] trainrun: rank 0 on" in job.err and "best: trial 2" in job.err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_resume_repeats_no_finished_trial(number):
    flags = [*sweep_flags({"x": {"uniform": [1, 2]}}, samples=4), "--resume", "--max-concurrent", 1]
    script = "for 60; report score; sleep 0.01; poll 0; end"
    job = start(1, script, *flags)
    wait_until(lambda: len(list(Path().glob("train_results/*/*/result.json"))) >= 2)
    job.signal(number)
    job.wait(75 if number == signal.SIGTERM else -9)
    wait_until(lambda: not job.processes())
    drawn = [trial.params for trial in all_trials()]
    trainrun(1, script, *flags)
    trials = all_trials()
    assert [(trial.record["status"], len(trial.table())) for trial in trials] == [("finished", 60)] * 4
    assert len(trials[0].record["attempts"]) == 1 and [trial.params for trial in trials[:len(drawn)]] == drawn
    sweep_flags({"x": 1})
    assert "has changed" in trainrun(1, script, *flags, status=2).err


def test_the_order_of_a_file_s_keys_does_not_matter():
    def plan(space):
        return trainrun(1, "", *sweep_flags(space, seed=7, samples=3), "--dry-run").out

    assert plan(RANDOM_SPACE) == plan(dict(reversed(RANDOM_SPACE.items())))


def test_a_sweep_of_release_0_1_goes_on_with_the_trials_that_it_drew():
    space = {"y": {"grid": [1, 2]}, "x": {"grid": [3, 4]}}
    directory = Path("train_results/script/sweep_0abcd.sweep")
    directory.mkdir(parents=True)
    (directory / "sweep.json").write_text(json.dumps({"format": 1, "created": 1.0, "seed": 5, "file": {"space": space}}))
    trainrun(1, "param int y; report score", *sweep_flags(dict(reversed(space.items()))), "--resume")
    assert [(trial.params["y"], trial.params["x"]) for trial in all_trials()] == [(1, 3), (1, 4), (2, 3), (2, 4)]


def test_resume_same_continues_only_the_sweep_with_this_file_and_these_parameters():
    for values, lr, total in ([1, 2], 1, 2), ([1, 2], 2, 4), ([1], 1, 5), ([1, 2], 1, 5):
        trainrun(1, "report score", *sweep_flags({"x": {"grid": values}}), "--set", f"lr={lr}", "--resume-same")
        assert [len(trial.record["attempts"]) for trial in all_trials()] == [1] * total
    trainrun(1, "report score", *sweep_flags({"x": {"grid": [1]}}), "--set", "lr=1", "--resume-same", "--init-from", ".")
    assert len(all_trials()) == 6


@pytest.mark.parametrize("text, message", [
    ('{"space": {\n  "x": {"uniform": [2, 1]}}}', 'line 2, column 3: "x": expected two numbers, the lower first'),
    ('{"space": {"x": {"loguniform": [0, 1]}}}', "numbers above 0"),
    ('{"space": {"x": {"uniform": [0, 1], "log": true}}}', "one of grid, choice"),
    ('{"space": {"x": {"grid": []}}}', "one value or more"),
    ('{"space": {},\n"sample": 2}', 'line 2, column 1: unknown key "sample"'),
    ('{"space": {}, "metric": "a"}', '"mode" must be'),
    ('{"space": {}, "metric": "a", "mode": "min", "asha": {}}', 'needs a "max_t"'),
    ('{"space": {}, "samples": 1000000}', "more than 100000 trials"),
    ('{"space": {} 1}', "line 1, column 14"),
])
def test_a_slip_in_the_file_gets_its_place_and_cause(text, message):
    Path("sweep.json").write_text(text)
    job = trainrun(1, "", "--sweep", "sweep.json", status=2)
    assert message in job.err and "sweep.json: line" in job.err and not Path("train_results").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_another_editor_works(encoding):
    Path("sweep.json").write_bytes('{\r\n"space": {"x": "é"}\r\n}\r\n'.encode(encoding))
    assert 'trial 0: {"x":"é"}' in trainrun(1, "", "--sweep", "sweep.json", "--dry-run").out


def test_a_trial_that_is_resumed_alone_has_neither_the_sweeps_silence_nor_its_deadline():
    trainrun(1, "report loss; print hello", *sweep_flags({"x": {"grid": [3]}}), "--time-limit", "1h")
    (trial,) = all_trials()
    assert run(TRAINRUN, "--resume-from", trial.path, "--set", "x=4").out == "hello\n"
    assert ["time_limit" in attempt["settings"] for attempt in trial.record["attempts"]] == [True, False]
