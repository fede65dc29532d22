"""Reading trials afterwards."""
import csv
import io
import json
import re
from pathlib import Path

import pytest
from harness import SOURCE, TRAINCTL, Job, alone, escape, run, start, trainrun, wait_until
from trial_files import all_trials, metrics_of, only_trial, running_trial


def ctl(*words, status=0):
    return run(TRAINCTL, *words, status=status)


def make(name, script, status=0, **params):
    alone(script, status=status, env={"TRAIN_TRIAL": name, "TRAIN_SET": "\n".join(f"{k}={v}" for k, v in params.items())})
    return max(all_trials(), key=lambda trial: trial.record["created"])


@pytest.fixture
def three():
    return [make("a", "for 3; log loss 3; #1 log loss -5; end", lr=0.1, same=1),
            make("b", "for 5; log loss 1; log odd step; end; save", lr=0.3, same=1),
            make("c", "for 2; log loss nan; end; flush; raise 9", status=-9, lr=0.2, same=1)]


def names(*flags):
    return [trial["name"] for trial in json.loads(ctl("ls", "--json", *flags).out)]


def test_ls_shows_what_differs_and_sorts_and_filters(three):
    overview = json.loads(three[1].text("overview.json"))
    (three[1].path / "overview.json").write_text(json.dumps({**overview, "time_total_s": 75}))
    rows = [line.split() for line in ctl("ls").out.splitlines()]
    assert rows[0] == ["id", "experiment", "name", "status", "steps", "time", "lr", "loss", "odd"]
    assert rows[2] == [three[1].record["id"], "script", "b", "finished", "5", "1m15s", "0.3", "1", "4"] and rows[3][3] == "dead"
    assert names("--sort", "lr", "--reverse") == ["b", "c", "a"] and names("--sort", "loss") == ["b", "a", "c"]
    assert names("--where", "lr >= 0.2", "--where", "status!=dead") == ["b"] and names("--where", "loss<9") == ["a", "b"]
    assert "named 'lose'" in ctl("ls", "--sort", "lose", status=2).err


def test_a_trial_is_found_by_path_id_or_name_and_is_the_newest_by_default(three):
    for target, name in [([], "c"), (["a"], "a"), ([three[1].record["id"]], "b"), ([three[0].path], "a"), (["script"], "c")]:
        assert json.loads(ctl("show", "--json", *target).out)["name"] == name
    assert "there is no trial zzz" in ctl("show", "zzz", status=1).err


@pytest.mark.parametrize("words, message", [
    (["lst"], "did you mean ls?"), (["ls", "--metrc", "a"], "did you mean --metric?"), (["ls", "--sort"], "needs a value"),
    (["show", "a", "b"], "takes one trial"), (["export", "--format", "xml"], "csv or jsonl"), ([], "no command")])
def test_bad_usage_gets_one_message(words, message):
    assert message in ctl(*words, status=2).err


def test_show_has_the_summary_a_chart_checkpoints_and_the_failure():
    trainrun(2, "param double lr; for 5000; log loss 1; #3333 log loss 199; #4000 save; end; flush; barrier; @1 exit 3", status=3)
    text = ctl("show").out
    assert "failed, on 2 ranks: 5000 steps" in text and "lr = 0.5" in text and "checkpoint_000000: next step 4001" in text
    assert re.search(r"\n +100 \| +[#█] +\n", text) and "exited with status 3" in text


def test_show_follows_a_live_trial_to_its_end():
    job = start(1, "for 6; log loss step; #3 await go; end")
    running_trial(rows=3)
    follower, streamer = Job(TRAINCTL, "show", "--follow"), Job(TRAINCTL, "show", "--follow", "--json")
    wait_until(lambda: "running, on 1 rank" in follower.out)
    assert ctl("verify").out.endswith(": ok\n") and "being written" in ctl("repair", status=1).err
    Path("go").touch()
    job.wait()
    assert follower.wait().out.endswith("step 3: loss 3\nstep 4: loss 4\nstep 5: loss 5\n") and "is finished" in follower.err
    assert [json.loads(line)["loss"] for line in streamer.wait().out.splitlines()] == list(range(6))


def test_compare_names_the_best(three):
    assert f"best by last loss, 1: {three[1].path}" in ctl("compare").out
    answer = json.loads(ctl("compare", "--best", "--json", "a", "b").out)
    assert (answer["best"]["name"], answer["score"], len(answer["trials"])) == ("a", -1, 2)
    assert json.loads(ctl("compare", "--metric", "loss:max", "--json").out)["best"]["name"] == "a"
    assert "which way is better" in ctl("compare", "--metric", "odd", status=2).err


def test_export_merges_lines_in_every_form():
    trainrun(2, "for 3; log a 1,3; flush; log a 5,7; #2 event =b 9 1; end")
    assert ctl("export").out == only_trial().text("progress.csv")
    assert [metrics_of(json.loads(line)) for line in ctl("export", "--format", "jsonl").out.splitlines()] == [
        {"a": 4}, {"a": 4, "=b": 9}, {"a": 4}]
    long = list(csv.DictReader(io.StringIO(ctl("export", "--long").out)))
    assert [(row["step"], row["name"], row["value"], row["min"], row["max"]) for row in long[1:3]] == [
        ("1", "a", "4", "1", "7"), ("1", "'=b", "9", "9", "9")]
    (line,) = ctl("export", "--long", "--json", "--metric", "=b").out.splitlines()
    assert (json.loads(line)["name"], json.loads(line)["value"]) == ("=b", 9)
    assert "no metric 'c'" in ctl("export", "--metric", "c", status=1).err


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("name, damage, message", [
    ("result.json", lambda path: path.write_bytes(path.read_bytes()[:-9]), "ends in a torn line"),
    ("result.json", lambda path: flip(path, 2), "1 damaged line(s), the first at byte 0"),
    ("progress.csv", lambda path: flip(path, -2), "progress.csv differs from result.json at step 4"),
    ("progress.csv", Path.unlink, "progress.csv: No such file"),
    ("*tfevents*", lambda path: flip(path, -9), "torn or damaged record"),
    ("*tfevents*", lambda path: path.write_bytes(b""), "they have 0 points for its 10"),
    ("overview.json", Path.unlink, "overview.json is missing"),
])
def test_verify_finds_damage_and_repair_mends_it(name, damage, message):
    trial = make("t", f"for 5; log {escape('=a,' + chr(34))} step; log b 1; #2 save; end")
    ctl("verify")
    damage(next(trial.path.glob(name)))
    assert message in ctl("verify", status=1).out
    ctl("repair")
    assert json.loads(ctl("verify", "--json").out) == [{"directory": str(trial.path), "ok": True, "problems": []}]
    assert len(trial.table()) == (4 if name == "result.json" else 5)


def test_verify_finds_a_changed_checkpoint(three):
    flip(three[1].path / "checkpoint_000000/shards/rank_0", 0)
    assert "does not match its checksum" in ctl("verify", "b", status=1).out


def test_each_bad_trial_gets_its_own_message_and_hides_no_other(three):
    (three[0].path / "trial.json").write_text(json.dumps({**three[0].record, "format": 7}))
    for name, text in ("torn_00000001", '{"format": 1,'), ("blank_00000002", ""), ("bare_00000003", None), ("odd_00000004", "{}"):
        (three[0].path.parent / name).mkdir()
        if text is not None:
            (three[0].path.parent / name / "trial.json").write_text(text)
    job = ctl("ls", "--json", status=1)
    assert [trial["name"] for trial in json.loads(job.out)] == ["b", "c"] and job.err.count("\n") == 5
    for message in "has format 7", "line 1, column 13", "it is empty", "never got started", "lacks the format":
        assert message in job.err


def test_terminal_escapes_stay_text():
    make("\x1b[2Jname\u009b", "log a 1; exit 1", status=1, **{"k": "\x1b]0;x\x07"})
    make("other", "log loss 1", k="plain")
    for words in ["ls"], ["show", "\x1b[2Jname\u009b"], ["compare"], ["ls", "--json"]:
        text = ctl(*words).out
        assert not re.search("[\x1b\x07\u009b]", text) and ("\\x1b" in text or "\\u001b" in text)


def test_the_man_page_names_every_command_and_flag():
    page = (SOURCE / "docs/man/trainctl.1").read_text().replace("\\-", "-")
    commands = re.findall(r"^  ([a-z]+) ", ctl("--help").out, re.MULTILINE)
    assert len(commands) == 13
    for command in commands:
        assert all(word in page for word in [command, *re.findall(r"^  (--[a-z]+)", ctl(command, "--help").out, re.MULTILINE)])
