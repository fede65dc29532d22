"""Parameters as people write them: YAML, loose JSON, lists and layers."""
import json
from pathlib import Path

import pytest
from harness import SANITIZERS, SCRIPT, TRAINRUN, alone, run, start, trainrun, wait_until
from trial_files import all_trials, only_trial

pytestmark = pytest.mark.about("memory")

LAYERED = """---
# what two stages share
common: &common {rate: 3e-4, decay: 1.0e-2}
stage:
  <<: *common
  rate: 5e-5
country: no
shuffle: true
run: "007"
widths: [256, 128]
heads:
  - {name: tag, width: 12}
  - name: span
    width: 2
grid: [[1, 2], [1, 4]]
clip: .inf
seed:
note: >
  größe
  模型
"""
THE_SAME = """{"common": {"rate": 0.0003, "decay": 0.01}, // what two stages share
  "stage": {"rate": 5e-5, /* was 1e-3 */ "decay": 0.01,},
  "country": "no", "shuffle": true, "run": "007", "widths": [256, 128,],
  "heads": [{"name": "tag", "width": 12}, {"name": "span", "width": 2}], "grid": [[1, 2], [1, 4]],
  "clip": Infinity, "seed": null, "note": "größe 模型\\n",
}"""
READ = ("param double stage.rate; param string country; param bool shuffle; param_list int widths; param int heads.1.width;"
        "param_list int grid.1; param double clip; param int seed")
EXPECTED = {"common.rate": 3e-4, "common.decay": 0.01, "stage.rate": 5e-5, "stage.decay": 0.01, "country": "no", "shuffle": True,
            "run": "007", "widths": [256, 128], "heads.0.name": "tag", "heads.0.width": 12, "heads.1.name": "span",
            "heads.1.width": 2, "grid.0": [1, 2], "grid.1": [1, 4], "clip": "Infinity", "seed": 7, "note": "größe 模型\n"}


def given(text, name="params.yaml"):
    Path(name).write_text(text)
    return "--params", name


@pytest.mark.parametrize("name, text", [("a.yaml", LAYERED), ("A.YML", LAYERED), ("a.json", THE_SAME), ("a", THE_SAME)])
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_yaml_and_json_say_the_same_however_they_were_saved(name, text, encoding, newline):
    Path(name).write_bytes(text.replace("\n", newline).encode(encoding))
    job = alone(READ, env={"TRAIN_PARAMS": name})
    assert only_trial().params == EXPECTED and "must be" not in job.err
    assert "param clip: inf " in job.out and "list widths: 256 128\n" in job.out and "list grid.1: 1 4\n" in job.out


def test_every_rank_gets_them_and_a_trials_own_file_gives_them_again():
    job = trainrun(3, READ, *given(LAYERED))
    assert job.out.count("list widths: 256 128\n") == 3
    again = trainrun(1, READ, "--params", only_trial().path / "params.json", "--storage", "again")
    assert only_trial("again").params == EXPECTED and "param clip: inf " in again.out


@pytest.mark.parametrize("text, value", [
    ("1e-4", 1e-4), ("+1.5E3", 1500.0), (".5", 0.5), ("5.", 5.0), ("010", 10), ("0o17", 15), ("0x1F", 31), ("-7", -7),
    ("yes", "yes"), ("off", "off"), ("1:30", "1:30"), ("1_000", "1_000"), ("None", "None"), ("2026-01-02", "2026-01-02"),
    ("TRUE", True), ("~", None), ("-.INF", "-Infinity"), (".NaN", "NaN"), ("'1'", "1"), ("!!str 1", "1"), ("1e", "1e"),
    ("!!python/tuple [1, 2]", [1, 2]), ("a # b", "a"), ("{<<: [{b: 1}, {b: 2}]}", {"b": 1})])
def test_a_value_means_what_it_does_in_yaml_1_2(text, value):
    trainrun(1, "", *given(f"a: {text}\non: 1\n---\n"), program="true")
    found = only_trial().record["given_params"]
    expected = {"a.b": 1} if isinstance(value, dict) else {"a": value}
    assert json.dumps(found) == json.dumps({**expected, "on": 1})


def test_json_keeps_what_only_looks_like_a_comment_or_a_number():
    text = r'{"url": "https://a//b", "c": "/* \" # */,]", "n": "NaN NaN", "least": -Infinity, "best": NaN, "e": "${A}"}'
    job = trainrun(1, "param double least; param double best; param string e", *given(text, "a.json"))
    assert only_trial().params == {"url": "https://a//b", "c": '/* " # */,]', "n": "NaN NaN", "least": "-Infinity", "best": "NaN",
                                   "e": "${A}"}
    assert "param least: -inf " in job.out and "param best: nan " in job.out


def test_later_files_win_and_replace_whole_lists():
    later = given('{"stage.decay": 0, "heads": [{"name": "only"}], "widths": [1], "common": null}', "later.json")
    trainrun(1, "context", *given(LAYERED), *later, *given("# nothing yet", "empty.yaml"), "--set", "country=se")
    kept = {name: value for name, value in EXPECTED.items() if not name.startswith(("heads", "common"))}
    assert only_trial().params == {**kept, "stage.decay": 0, "heads.0.name": "only", "widths": [1], "common": None, "seed": None,
                                   "country": "se"}


def test_a_config_file_may_be_yaml_with_files_or_values_as_its_params():
    given("a: 1\nb: 1", "base.yml")
    given("b: 2", "more.yml")
    for storage, params in ("files", "[base.yml, more.yml]"), ("values", "{a: 1, b: 2}"):
        Path("config.yaml").write_text(f"storage: {storage}\ncheckpoint_every: 10m\nparams: {params}\n")
        trainrun(1, "context", "--config", "config.yaml")
        assert only_trial(storage).params == {"a": 1, "b": 2}


def test_what_hydra_would_work_out_is_an_error_when_it_is_read():
    flags = given("defaults:\n  - model: small\nlr: 0.002\nout: ${paths.root}/run\nneeded: ???\nsizes: [1, '${n}']\n")
    script = "param double lr; param string out; status; param string needed; status; param_list int sizes; status"
    job = trainrun(1, script, *flags)
    assert job.err.count('"defaults" list is not followed') == 1 and "param lr: 0.002 " in job.out
    assert all(f'"{name}" has {text}, which is not evaluated' in job.out
               for name, text in [("out", "${paths.root}/run"), ("needed", "???"), ("sizes", "${n}")])
    assert "param out: 0.5 7 0 default" in job.out
    assert "param out: 0.5 7 0 here" in trainrun(1, "param string out", *flags, "--set", "out=here").out
    Path("config.yaml").write_text("keep: 1\nstorage: ${oc.env:HOME}\n")
    assert 'line 2, column 1: "storage" has ${oc.env:HOME}' in trainrun(1, "", "--config", "config.yaml", status=2).err


def test_nothing_is_read_from_below_an_unevaluated_value():
    flags = *given("opt: {lr: 0.1}", "base.yaml"), *given("opt: ${optimizers.adam}")
    assert "has ${optimizers.adam}, which is not" in trainrun(1, "param double opt.lr; status", *flags).out


def test_an_object_from_set_adds_to_that_of_a_file():
    trainrun(1, "param double opt.lr; param double opt.decay", *given("opt: {lr: 1, decay: 2}"), "--set", 'opt={"lr": 3}')
    assert (only_trial().params["opt.lr"], only_trial().params["opt.decay"]) == (3, 2)


@pytest.mark.parametrize("kind, text, items", [
    ("double", "[0.9,0.95]", "0.9 0.95"), ("double", "0.9, 1e-3", "0.9 0.001"), ("double", "(1, Infinity,)", "1 inf"),
    ("int", "3", "3"), ("int", "[1e3]", "1000"), ("int", "[]", ""), ("string", "[lower, strip]", "<lower> <strip>"),
    ("string", '["a,b", "\\u00e9"]', "<a,b> <é>"), ("string", "['a,b', 0.50]", "<a,b> <0.50>")])
def test_set_gives_a_list(kind, text, items):
    job = trainrun(1, f"param_list {kind} a; param_list {kind} a", "--set", f"a={text}", "--quiet")
    assert job.out == f"list a: {items}".strip().join(["", "\n"]) * 2 and job.err == ""


def test_one_item_can_be_read_or_set():
    script = "param_list int widths; param int grid.1.1; param_list double betas; param int more.0.n; param int short.1"
    job = trainrun(1, script, *given("widths: [1, 2]\ngrid: [[1, 2], [3, 4]]\nshort: [5, 6]"), "--set", "widths.1=9",
                   "--set", "betas.0=3", "--set", 'more=[{"n": 5}]', "--set", "short=5")
    assert job.out.splitlines() == ["list widths: 1 9", "param grid.1.1: 0.5 4 0 default", "list betas: 3 1.5",
                                    "param more.0.n: 0.5 5 0 default", "param short.1: 0.5 7 0 default"]
    assert set(only_trial().record["attempts"][0]["unread_params"]) == {"grid.0", "short"}


@pytest.mark.parametrize("flags, said", [
    (("--set", "a=[1,x]"), 'must be a list of whole numbers, not "[1,x]"'), (("--set", "a.2=1"), "a list of 2 plain values"),
    (("a: [1, 2.5]",), "not [1,2.5]"), (("a: 3",), "not 3"), (("a: [1, null]",), "not [1,null]"),
    (("a: [{b: 1}]",), '"a.0.b" was given')])
def test_a_list_of_another_type_keeps_its_default(flags, said):
    job = trainrun(1, "param_list int a; status", *(flags if len(flags) == 2 else given(*flags)))
    assert job.out.startswith("list a: 7 8\nstatus 0 7 ") and said in job.out and only_trial().params["a"] == [7, 8]


def test_the_same_lists_are_the_same_trial():
    script = "param_list double a; param_list string b; for 2; save; end"
    for _ in range(2):
        job = trainrun(1, script, "--set", "a=1,2", "--set", "b=[1]", "--resume-same")
    assert len(all_trials()) == 1 and "has already finished" in job.err


@pytest.mark.parametrize("name, text, said", [
    ("a.yaml", "a: 1\n\tb: 2", "line 2, column 1: found a tab"),
    ("a.yaml", "a: 1\na: 2", 'line 2, column 1: the key "a" is given twice'),
    ("a.yaml", "a: !include b.yaml", "the tag !include is not evaluated"), ("a.yaml", "a: *b", "*b is not an anchor"),
    ("a.yaml", "a: &a [*a]", "*a is not an anchor"), ("a.yaml", "a: 1\n---\nb: 2", "line 3, column 1: a second document"),
    ("a.yaml", "- 1", "expected a mapping"), ("a.yaml", "a: [1", "did not find expected"), ("a.yaml", "a: {<<: 1}", "<< takes"),
    ("a.yaml", "a: 99999999999999999999", "too big"), ("a.yaml", 'a: "\\0"', "NUL"), ("a.yaml", "? [a]\n: 1", "a key must be"),
    ("a.cfg", "lr: 0.1", "If this is YAML, its name must end in .yaml"), ("a.json", '{"a": 1 /* b\n}', "line 1, column 9"),
    ("a.json", '/* é */ {\n/* é */ "a": [,]}', "line 2, column 15")])
def test_a_slip_gets_its_place_and_cause(name, text, said):
    assert said in trainrun(1, "", *given(text, name), status=2).err and not Path("train_results").exists()


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


@pytest.mark.parametrize("name, text, said", [
    ("a.yaml", BOMB, "over 2 MiB"), ("a.yaml", "a: " + "[" * 10**6, "more than 32 deep"),
    ("a.json", '{"a":' + "[" * 10**6, "depth"),
    ("a.yaml", "a0: &a0 1\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)), "more than 32 deep"),
    ("a.json", json.dumps({"k" * 10**6: {str(n): 1 for n in range(10**4)}}), "names come to over")], ids=range(5))
def test_a_file_that_would_swell_is_refused_within_a_little_memory(name, text, said):
    limit = "true" if SANITIZERS else "ulimit -v 150000"  # sanitizers reserve terabytes
    assert said in run("sh", "-c", f'{limit} && exec "$@"', "sh", TRAINRUN, *given(text, name), SCRIPT, status=2).err


def test_a_parameter_that_is_not_read_is_reported_once_training_is_under_way():
    script = "param double learning_rate; @1 param int late; for 9; #3 await go; end"
    job = start(2, script, "--set", "learning_rat=1", "--set", "late=1")
    wait_until(lambda: "have yet to be read" in job.err)
    Path("go").touch()
    assert job.wait().err.count(' read: "learning_rat" (did you mean "learning_rate"?)\n') == 2


@pytest.mark.parametrize("launch", [[TRAINRUN, "-n", 2], []])
def test_a_scripts_own_variables_are_ignored_or_named(launch):
    job = run(*launch, SCRIPT, "context", env={"TRAIN_SET": "/data/train.txt"})
    assert job.err.count("ignoring the variable TRAIN_SET") == 1 and only_trial().params == {}
    for name, value in ("TRAIN_CONFIG", "resnet50"), ("TRAIN_PARAMS", "--lr 1"), ("TRAIN_KEEP", "all"):
        job = run(*launch, SCRIPT, "context", env={name: value}, status=None)
        assert job.status != 0 and f"comes from the variable {name}" in job.err and f"env -u {name} " in job.err
