"""Which trial a command continues, and with which parameters."""
import json
import shutil
from pathlib import Path

import pytest
from harness import SCRIPT, SOURCE, TRAINCTL, TRAINRUN, alone, lines_of, mpirun, run, trainrun
from trial_files import Trial, all_trials, only_trial

pytestmark = pytest.mark.about("memory")

# `report` logs the parameter x, plus the rank.
TRAINING = "load; param int seed; for {}; report x; save_every 5; end"
FAILS_ONCE = "load; param int seed; for 10; report x; first #7 exit 1; save_every 5; end"


def contents(trial):
    return {path: path.read_bytes() for path in trial.path.rglob("*") if path.is_file()}


def launch(way, script, *flags, status=0):
    if way == "trainrun":
        return trainrun(1, script, *flags, status=status)
    if way == "wrapper":
        return mpirun(1, script, TRAINRUN, *flags, status=status)
    names = [word.split("=", 1) if "=" in word else (word, 1) for word in flags]
    return alone(script, env={"TRAIN_" + name[2:].upper().replace("-", "_"): value for name, value in names}, status=status)


@pytest.mark.parametrize("way", ["trainrun", "wrapper", "alone"])
def test_resume_same_gives_each_seed_a_trial_and_finds_it_again(way):
    for seed in 1, 2:
        job = launch(way, FAILS_ONCE, "--resume-same", f"--set=seed={seed}", status=1)
    first, second = sorted(all_trials(), key=lambda trial: trial.params["seed"])
    assert f"The nearest is {first.path}, but its seed is 1, not 2" in job.err
    untouched = contents(second)
    assert "start 5" in launch(way, FAILS_ONCE, "--resume-same", "--set=seed=1").out
    assert first.record["status"] == "finished" and contents(second) == untouched and len(all_trials()) == 2


def test_another_command_or_origin_is_no_match():
    trainrun(1, TRAINING.format(5))
    source = only_trial()
    assert "but its command is " in trainrun(1, TRAINING.format(6), "--resume-same").err
    assert "not started with this --init-from" in trainrun(1, TRAINING.format(6), "--resume-same", "--init-from", source.path).err
    assert [len(trial.record["attempts"]) for trial in all_trials()] == [1, 1, 1]


@pytest.mark.parametrize("kind, given, spelling", [
    ("double", "1", "1.0"), ("int", "1000", "1e3"), ("bool", "true", "yes"), ("string", "1", "1"), ("double", None, "0.5"),
    ("int", "many", "many")])
def test_a_value_matches_however_it_is_spelt(kind, given, spelling):
    trainrun(1, f"param {kind} p; log a 1", *["--set", f"p={given}"] * bool(given))
    assert "has already finished" in trainrun(1, f"param {kind} p; log a 1", "--resume-same", "--set", f"p={spelling}").err


def test_a_script_s_plain_command_finds_its_own_trial_and_not_a_later_variant():
    for status in 1, 0:
        trainrun(1, FAILS_ONCE, "--resume-same", status=status)
        trainrun(1, FAILS_ONCE, "--resume-same", "--set", "seed=1", status=status)
    assert sorted((trial.params["seed"], len(trial.record["attempts"])) for trial in all_trials()) == [(1, 2), (7, 2)]


def test_a_parameter_that_the_trial_never_had_is_a_change():
    trainrun(1, FAILS_ONCE, status=1)
    assert '"decay" is new, at 3' in trainrun(1, FAILS_ONCE, "--resume-same", "--keep", 1, "--set", "decay=3").err
    assert len(only_trial().checkpoints) == 2
    assert "it finished without a rate" in trainrun(1, FAILS_ONCE, "--resume-same", "--set", "rate=1", status=1).err


@pytest.mark.parametrize("in_file, expected", [(1, 5), (2, 2)])
def test_a_kept_parameter_gives_way_to_a_file_only_if_that_has_changed(in_file, expected):
    Path("p.json").write_text('{"seed": 1}')
    trainrun(1, "init params p.json;" + FAILS_ONCE, "--set", "seed=5", status=1)
    Path("p.json").write_text(json.dumps({"seed": in_file}))
    run(TRAINRUN, "--resume-from", only_trial().path)
    assert only_trial().params["seed"] == expected


def test_resume_never_fine_tunes_in_the_trial_that_it_starts_from():
    trainrun(1, TRAINING.format(5))
    base = only_trial()
    untouched = contents(base)
    assert "start 0, loaded next step 5" in trainrun(1, TRAINING.format(10), "--resume", "--init-from", base.path).out
    assert "--from-checkpoint is not used" in trainrun(1, "load", "--resume", "--from-checkpoint", base.path).err
    assert contents(base) == untouched


def test_a_restart_keeps_a_trial_whose_first_attempt_made_no_context():
    Path("weights").mkdir()
    command = "sh", "-c", f"test -e tried && exec {SCRIPT} load; touch tried; exit 3"
    for _ in range(2):
        run(TRAINRUN, "--resume-same", "--init-from", "weights", "--max-restarts", 1, *command)
    assert [attempt["status"] for attempt in only_trial().record["attempts"]] == ["failed", "finished"]


def test_resume_prefers_a_match_to_the_newest():
    for seed in 1, 2:
        trainrun(1, FAILS_ONCE, "--set", f"seed={seed}", status=1)
    trainrun(1, FAILS_ONCE, "--resume", "--set", "seed=1")
    assert {trial.params["seed"]: trial.record["status"] for trial in all_trials()} == {1: "finished", 2: "failed"}


def test_a_trial_that_is_taken_over_keeps_its_earlier_checkpoints_and_says_what_changed():
    trainrun(1, TRAINING.format(10), "--trial", "baseline", "--set", "seed=1")
    job = trainrun(1, TRAINING.format(25), "--resume", "--keep", 1, "--set", "seed=2")
    trial = only_trial()
    assert trial.checkpoints == ["checkpoint_000000", "checkpoint_000001", "checkpoint_000004"]
    assert [(attempt["params"]["seed"], attempt["command"][3]) for attempt in trial.record["attempts"]] == [
        (1, "for 10"), (2, "for 25")]
    shown = run(TRAINCTL, "show").out
    for text in job.err, shown:
        assert text.count('the parameter "seed" has changed from 1 to 2') == 1 and "the command has changed from `" in text
    assert trial.params["seed"] == 2 and "attempt 2, from step 10" in shown
    trainrun(1, TRAINING.format(35), "--resume", "--keep", 1)
    assert trial.checkpoints == [f"checkpoint_00000{number}" for number in (0, 1, 4, 6)]


@pytest.mark.parametrize("ending", ["", "; log test 1", "; step 10; log test 1", "; save 1 10"])
def test_an_attempt_that_takes_no_step_leaves_the_label_alone(ending):
    script = TRAINING.format(10) + ending
    for seed in 1, 2, 3:
        job = trainrun(1, script, "--resume", "--keep", 1, "--set", f"seed={seed}")
        assert ("nothing was trained" in job.err and "--resume-same" in job.err) == (seed > 1)
        assert only_trial().params["seed"] == 1
    assert "attempt 3, which trained nothing" in run(TRAINCTL, "show").out
    # Its own command runs once more, which puts its own final results back.
    for expected in "resuming", "has already finished":
        job = trainrun(1, script, "--resume-same", "--set", "seed=1")
        assert expected in job.err and "nothing was trained" not in job.err
    assert "param seed: 0.5 1 " in trainrun(1, TRAINING.format(15), "--resume").out


def test_a_trial_has_finished_only_for_the_command_that_finished_it():
    script = TRAINING.format(10) + "; first exit 1"
    trainrun(1, script, status=1)
    trainrun(1, "load", "--resume")
    assert "start 10" in trainrun(1, script, "--resume-same").out
    assert "has already finished" in trainrun(1, script, "--resume-same").err


def test_one_more_step_is_enough_to_extend_a_trial():
    trainrun(1, TRAINING.format(10), "--set", "seed=1")
    assert "nothing was trained" not in trainrun(1, TRAINING.format(11), "--resume", "--set", "seed=2").err
    assert only_trial().params["seed"] == 2


@pytest.mark.parametrize("way", ["trainrun", "wrapper", "alone"])
def test_a_resume_keeps_what_is_not_given_anew(way):
    Path("p.json").write_text('{"x": 3, "lr": 0.25}')
    launch(way, FAILS_ONCE, "--set=seed=5", "--params=p.json", status=1)
    Path("p.json").unlink()
    assert "param seed: 0.5 5 " in launch(way, FAILS_ONCE, "--resume", "--set=x=4").out
    trial = only_trial()
    assert trial.params == {"x": 4, "lr": 0.25, "seed": 5} and trial.curve("x") == [(step, 3 + step // 5) for step in range(10)]


def test_every_rank_gets_a_kept_parameter_with_the_type_that_it_asks_for():
    trainrun(2, "step 4; save; barrier; exit 1", "--set", "tag=007", "--set", "on=1", status=1)
    job = trainrun(2, "param string tag; param bool on", "--resume")
    assert job.out.count("param tag: 0.5 7 0 007\n") == job.out.count("param on: 0.5 7 1 ") == 2


def test_a_trial_of_release_0_1_keeps_its_parameters_too():
    trial = Trial(Path(shutil.copytree(SOURCE / "tests/fixtures/format-1_771a50d1", "train_results/script/format-1_771a50d1")))
    job = trainrun(1, "param double lr; for 12; log loss step; save_every 3; end", "--resume", "--keep", 1)
    assert "param lr: 0.25 " in job.out and trial.params == {"lr": 0.25, "optimizer": "adam"}
    assert trial.checkpoints == ["checkpoint_000000", "checkpoint_000001", "checkpoint_000003"]


@pytest.mark.parametrize("copy_name", ["{}.bak", "zcopy_0123abcd"])
def test_a_copy_is_picked_only_by_its_path(copy_name):
    trainrun(1, FAILS_ONCE, "--trial", "t", status=1)
    trial = only_trial()
    copy = Trial(Path(shutil.copytree(trial.path, trial.path.with_name(copy_name.format(trial.path.name)))))
    (copy.path / "trial.json").write_text(json.dumps({**copy.record, "created": copy.record["created"] + 1}))
    untouched = contents(copy)
    for flags in ["--resume"], ["--resume-same"], ["--resume-from", "t"], ["--resume-from", trial.record["id"]]:
        trainrun(1, FAILS_ONCE, *flags)
    assert trial.record["status"] == "finished" and contents(copy) == untouched
    for target in [], [trial.record["id"]]:
        assert run(TRAINCTL, "show", *target).out.startswith(f"{trial.path}\n")
    trainrun(1, FAILS_ONCE, "--resume-from", copy.path)
    assert copy.record["status"] == "finished"


@pytest.mark.parametrize("address", ["id", "name", "path"])
def test_resume_from_needs_no_program(address):
    Path("work").mkdir()
    script = "for 10; report x; first #7 barrier; first #7 exit 1; save_every 2; end; touch done"
    trainrun(2, script, "--storage", "../train_results", "--trial", "old", "--set", "x=3", "--keep", 1, "-x", "TOKEN=s3cret",
             cwd="work", status=1)
    trial = only_trial()
    trainrun(1, "log a 1")
    assert "s3cret" not in trial.text("trial.json")
    target = {"id": trial.record["id"], "name": "old", "path": trial.path}[address]
    assert "-x TOKEN: there is no such variable" in run(TRAINRUN, "--resume-from", target, status=2).err
    job = run(TRAINRUN, "--resume-from", target, env={"TOKEN": "s3cret"})
    assert f"running, in {Path('work').resolve()}: {SCRIPT} 'for 10' " in job.err
    trial.check_whole("x", [(step, 3.5) for step in range(10)])
    assert Path("work/done").exists() and trial.checkpoints == ["checkpoint_000004"]


def test_resume_from_never_guesses():
    for _ in range(2):
        trainrun(1, "save", "--trial", "twin")
    before = [contents(trial) for trial in all_trials()]
    for target, cause in ("twin", "twin may mean"), ("absent", "there is no trial absent"), (
            all_trials()[0].path / "checkpoint_000000", "is a checkpoint"):
        assert cause in trainrun(1, "load", "--resume-from", target, status=2).err
        assert cause in alone("load", env={"TRAIN_RESUME_FROM": target}, status=1).err
    assert "only one of" in trainrun(1, "load", "--resume-from", "twin", "--init-from", ".", status=2).err
    assert [contents(trial) for trial in all_trials()] == before


def test_parameters_in_the_program_s_options_count_for_resume_same():
    for seed in 1, 2:
        Path("p.json").write_text(json.dumps({"seed": seed}))
        trainrun(1, "init params p.json;" + FAILS_ONCE, "--resume-same", status=1)
    assert sorted((trial.params["seed"], len(trial.record["attempts"])) for trial in all_trials()) == [(1, 1), (2, 1)]


@pytest.mark.parametrize("source", ["trial", "checkpoint", "foreign"])
def test_init_from_starts_at_step_0(source):
    trainrun(2, TRAINING.format(10), "--storage", "old")
    origin = only_trial("old").path / "checkpoint_000001"
    if source == "foreign":
        origin = Path(shutil.copytree(origin, "weights", ignore=shutil.ignore_patterns(".*")))
    given = origin.parent if source == "trial" else origin
    assert trainrun(2, "load; exit 1", "--init-from", given, status=1).out.count("start 0, loaded next step 10") >= 1
    assert trainrun(2, "load; for 7; log loss step; save_every 5; end", "--resume").out == "start 0, loaded next step 10\n" * 2
    only_trial().check_whole("loss", [(step, step) for step in range(7)])
    assert "start 5, loaded next step 5" in trainrun(1, "load", "--resume", "--init-from", given).out
    assert "--init-from: there is no trial absent" in trainrun(1, "load", "--init-from", "absent", status=1).err


@pytest.mark.parametrize("flag", ["--storage", "--init-from", "--from-checkpoint", "--params"])
def test_a_url_is_refused(flag):
    for way, status in ("trainrun", 2), ("alone", 1):
        job = launch(way, "log a 1", f"{flag}=s3://bucket/runs", status=status)
        assert "is a URL, but a path is needed. Use a local or mounted file system" in job.err
    assert not list(Path().iterdir())


def test_so_it_is_by_the_tools_and_for_a_trace():
    assert "is a URL" in run(TRAINCTL, "ls", "--storage", "gs://bucket", status=2).err
    assert "is a URL" in run(SCRIPT, *lines_of("profile gs://bucket; status")).out and not Path("gs:").exists()


def test_the_number_of_ranks_has_a_limit():
    assert "16777217 is over the limit of 16777216" in trainrun(16777217, "context", status=2).err
