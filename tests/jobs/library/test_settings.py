"""Flags, variables, config files, options and parameters."""
import json
import os
from pathlib import Path

import pytest
from harness import TRAINCTL, alone, mpirun, run, trainrun
from trial_files import all_trials, event_scalars, only_trial

pytestmark = pytest.mark.about("memory")


def write_json(name, value, encoding="utf-8", newline="\n"):
    Path(name).write_bytes(json.dumps(value, indent=2, ensure_ascii=False).replace("\n", newline).encode(encoding))
    return name


@pytest.mark.parametrize("depth, winner", enumerate(["flag", "variable", "file", "option"]))
def test_settings_win_in_order(depth, winner):
    flags = ["--trial", "flag"] * (depth < 1) + ["--config", write_json("c.json", {"trial": "file"})] * (depth < 3)
    trainrun(2, "init trial option; print hello", *flags, env={"TRAIN_TRIAL": "variable"} if depth < 2 else {})
    trial = only_trial()
    assert (trial.record["name"], trial.record["status"], trial.text("logs/rank_1.log")) == (winner, "finished", "hello\n")


def test_options_may_move_the_whole_trial(workspace):
    job = trainrun(2, "print early; init storage elsewhere experiment e; log a 1")
    trial = only_trial("elsewhere")
    assert os.listdir(workspace) == ["elsewhere"] and trial.text("logs/rank_0.log") == "early\n"
    assert f"finished: {trial.path}" in job.err


def test_parameters_are_typed_recorded_and_checked():
    params = write_json("p.json", {"opt": {"lr": 0.1}, "epochs": 1e3, "name": "x", "wrong": "text"})
    job = trainrun(2, "param double opt.lr; param int epochs; param string name; param bool fast; param int wrong;"
                      "@1 param double only_on_1; param double decay",
                   "--params", params, "--set", "name=007", "--set", "fast=yes", "--set", "decey=2", "--show-ranks", "0")
    assert only_trial().params == {"opt.lr": 0.1, "epochs": 1000, "name": "007", "fast": True, "wrong": 7,
                                   "only_on_1": 0.5, "decay": 0.5, "decey": 2}
    assert 'the parameter "wrong" must be a whole number, not "text"' in job.err
    assert 'never read: "decey" (did you mean "decay"?)\n' in job.err


def test_one_variable_holds_several_parameters():
    alone("param string layers", env={"TRAIN_SET": "lr=0.5,layers=1,2 3 tag=a=b"})
    assert only_trial().params == {"lr": 0.5, "layers": "1,2 3", "tag": "a=b"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_other_editors_work(encoding):
    alone("context", env={"TRAIN_CONFIG": write_json("c.json", {"trial": "größe 😀"}, encoding, "\r\n"),
                          "TRAIN_PARAMS": write_json("p.json", {"lr": 2}, encoding, "\r\n")})
    assert (only_trial().record["name"], only_trial().params) == ("größe 😀", {"lr": 2})


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_utf_16_without_a_mark_is_not_guessed_at(encoding):
    job = alone("context; status", env={"TRAIN_PARAMS": write_json("p.json", {"lr": 2}, encoding, "\r\n")}, status=None)
    assert "p.json is not a text file: it has a zero byte. If it is UTF-16 with no byte-order mark" in job.err
    assert not all_trials()


BAD_SETTINGS = [
    ("storage", "file/below", "file/below"),
    ("config", "broken.json", "broken.json: line 3, column 1"),
    ("config", "absent.json", "No such file"),
    ("config", "typed.json", 'typed.json: line 2, column 3: "keep": expected a whole number from 1 up'),
    ("grace", "soon", "expected a time such as"),
    ("metadata", "[1]", "expected a JSON object"),
    ("set", "=nokey", "expected KEY=VALUE"),
]


@pytest.fixture
def bad_files():
    Path("file").touch()
    Path("broken.json").write_text('{\n  "keep":\n}')
    write_json("typed.json", {"keep": -1})


@pytest.mark.parametrize("key, value, cause", BAD_SETTINGS)
def test_a_bad_setting_fails_every_rank_with_one_message(bad_files, key, value, cause):
    job = mpirun(3, "init; status", env={f"TRAIN_{key.upper()}": value})
    assert job.err.count(cause) == job.err.count("\n") == 1
    assert job.out.count(cause) == 3 and " 0 \n" not in job.out


@pytest.mark.parametrize("key, value, cause", BAD_SETTINGS)
def test_trainrun_refuses_a_bad_setting_before_it_starts_anything(bad_files, key, value, cause):
    job = trainrun(3, "print ran", f"--{key}", value, status=1 if key == "storage" else 2)
    assert job.err.count(cause) == job.err.count("\n") == 1 and not job.out and not all_trials()


DEEPSPEED = {"train_batch_size": 8, "zero_optimization": {"stage": 2}, "wandb": {"enabled": False}}


def test_a_deepspeed_config_sends_each_trial_to_a_directory_of_its_own():
    config = write_json("ds.json", {
        **DEEPSPEED, "tensorboard": {"enabled": True, "output_path": "out", "job_name": "run", "extra": 1},
        "csv_monitor": {"enabled": True, "output_path": "csv"}})
    for _ in range(2):
        job = trainrun(2, "for 3; log Train/a_b 1,3; log Train/a/b 5; log ../=x 1; end", "--config", config)
        assert job.err.count("ignoring these keys: train_batch_size, zero_optimization, wandb, tensorboard.extra\n") == 1
    for trial in all_trials():
        assert not trial.events() and len(trial.table()) == 3
        assert event_scalars(Path("out/run", trial.path.name))["Train/a_b"] == [(0, 2), (1, 2), (2, 2)]
        files = {path.name: path.read_bytes() for path in Path("csv/DeepSpeedJobName", trial.path.name).iterdir()}
        assert files["Train_a_b.csv"] == b"step,a_b\r\n0,2\r\n1,2\r\n2,2\r\n"
        assert files["Train_a_b~2.csv"].startswith(b"step,b\r\n0,5") and files["_._=x.csv"].startswith(b"step,'=x")


@pytest.mark.parametrize("env, job_id", [
    ({"DLWS_JOB_ID": "w", "DLTS_JOB_ID": "t"}, "w"), ({"DLTS_JOB_ID": "t"}, "t"), ({}, "unknown-job-id")])
def test_a_null_output_path_means_the_home_directory(workspace, env, job_id):
    config = write_json("ds.json", {"tensorboard": {"enabled": True, "output_path": None, "job_name": "j"}})
    alone("log a 1", env={**env, "HOME": workspace, "TRAIN_CONFIG": config})
    assert event_scalars(workspace / "tensorboard" / job_id / "logs/j" / only_trial().path.name)["a"] == [(0, 1)]


def test_a_disabled_section_writes_no_events(workspace):
    alone("log a 1", env={"TRAIN_CONFIG": write_json("ds.json", {"tensorboard": {"enabled": False}})})
    assert not list(workspace.rglob("*tfevents*")) and only_trial().curve("a") == [(0, 1)]


@pytest.mark.parametrize("value, complaint", [
    ("[" * 32 + "]" * 32, "nested more than 32 deep"), ("[" * 9000 + "]" * 9000, "maximum parsing depth"),
    (json.dumps("x" * 2**20), "over 1048576 bytes")], ids=["deep", "deeper", "large"])
def test_parameters_beyond_a_limit_are_refused(value, complaint):
    Path("params.json").write_text(f'{{"a": {value}}}')
    assert complaint in alone("context", env={"TRAIN_PARAMS": "params.json"}, status=1).err and not all_trials()


def test_a_deeply_nested_value_of_set_stays_text_and_the_trial_readable():
    trainrun(1, "log a 1", "--set", "a=" + "[" * 2047 + "]" * 2047)
    run(TRAINCTL, "verify")
    assert only_trial().params == {"a": "[" * 2047 + "]" * 2047}
