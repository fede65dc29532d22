"""Reading trials afterwards."""
import csv
import io
import json
import re
from pathlib import Path

import pytest
from commands import ctl, make, names, on_terminal
from harness import SOURCE, TRAINCTL, Job, escape, run, start, trainrun, wait_until
from trial_files import metrics_of, only_trial, running_trial

pytestmark = pytest.mark.about("memory")


@pytest.fixture
def three():
    return [make("a", "param double lr; for 3; log loss 3; #1 log loss -5; end", lr=0.1, same=1),
            make("b", "param double lr; for 5; log loss 1; log odd step; end; save", lr=0.3, same=1),
            make("c", "param double lr; for 2; log loss nan; end; flush; raise 9", status=-9, lr=0.2, same=1)]


def test_ls_shows_what_differs_and_sorts_and_filters(three):
    overview = json.loads(three[1].text("overview.json"))
    (three[1].path / "overview.json").write_text(json.dumps({**overview, "time_total_s": 75}))
    rows = [line.split() for line in ctl("ls").out.splitlines()]
    assert rows[0] == ["id", "experiment", "name", "status", "steps", "time", "lr", "loss", "odd"]
    assert rows[2] == [three[1].record["id"], "script", "b", "finished", "5", "1m15s", "0.3", "1", "4"] and rows[3][3] == "dead"
    assert names("--sort", "lr", "--reverse") == ["b", "c", "a"] and names("--sort", "loss") == ["b", "a", "c"]
    assert names("--where", "lr >= 0.2", "--where", "status!=dead") == ["b"] and names("--where", "loss<9") == ["a", "b"]
    assert "named 'lose'" in ctl("ls", "--sort", "lose", status=2).err


def test_ls_leads_with_the_metrics_that_have_a_best_value():
    make("old", "describe_metric score points 2; log a 1; log score 2")
    make("new", "log a 1; log b 2; log c 3; log val_loss 4")
    assert [line.split()[6:] for line in ctl("ls").out.splitlines()] == [
        ["val_loss", "score", "a"], ["-", "2", "1"], ["4", "-", "1"]]


def test_ls_fits_the_terminal_and_keeps_what_differs():
    reads = "param int seed; param double optimizer.learning_rate; param int optimizer.weight_decay;"
    for index in 1, 2:
        make(f"a_long_name_that_ends_in_日本語_{index}", reads + "log loss 1.2345e-10; log other 2", same=1,
             seed=1234567890123456 + index, **{"optimizer.learning_rate": index / 8, "optimizer.weight_decay": index})
    everything = ["id", "experiment", "name", "status", "steps", "time", "seed", "optimizer.learning_rate",
                  "optimizer.weight_decay", "loss", "other"]
    assert on_terminal(200, "ls") == on_terminal(40, "ls", "--wide") == ctl("ls").out
    assert ctl("ls").out.splitlines()[0].split() == everything
    for columns in range(30, 170, 7):
        for command in "ls", "compare":
            lines = on_terminal(columns, command).splitlines()[:4]
            assert all(len(line) + sum(letter in "日本語" for letter in line) <= columns for line in lines), lines
            assert "1.2345e-10" in lines[1] and ("1234567890123457" in lines[1] or "seed" not in lines[0])
    head, first, second, hidden = on_terminal(100, "ls").splitlines()
    assert re.fullmatch(r"id +name +status +steps +seed +optim\.\.\w*rate +optim\.\.\w*decay +loss", head)
    assert re.search(r"a_lon\w*\.\.\w*語_1 +finished +1 +1234567890123457 +0.125 +1 ", first) and "_2 " in second
    assert hidden == "not shown: other, time; see --wide"
    assert on_terminal(35, "ls", "--metric", "other", "--sort", "seed").split()[:3] == ["id", "seed", "other"]


def test_ls_reads_a_trial_as_show_does_however_its_files_were_saved():
    trial = make("é\"\\", "log loss inf; log a 1e300", nested='{"a":[1,2.5e-7,null,"\u00e9"]}', big=2 ** 63 - 1)
    whole = json.loads(ctl("show", "--json").out)
    table = ctl("ls").out
    for encoding, escaped, newline in [("utf-8", False, "\n"), ("utf-8", True, "\r\n"), ("utf-8-sig", False, "\n"),
                                       ("utf-16", True, "\n")]:
        for name in "trial.json", "params.json", "overview.json":
            text = json.dumps(json.loads((trial.path / name).read_bytes()), indent="\t", ensure_ascii=escaped)
            (trial.path / name).write_bytes(text.replace("\n", newline).encode(encoding))
        (listed,) = json.loads(ctl("ls", "--json").out)
        assert listed == {key: whole[key] for key in listed} and ctl("ls").out == table
    (trial.path / "trial.json").write_text(json.dumps({**whole, "unused": [1, 2]}).replace("[1, 2]}", "[1, 2,]}"))
    assert "trial.json: line 1" in ctl("ls", status=1).err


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
    text = ctl("show", env={"LC_ALL": "C"}).out
    assert "failed, on 2 ranks: 5000 steps" in text and "lr = 0.5" in text and "checkpoint_000000: next step 4001" in text
    assert re.search(r"\n +100 \| {43}\*\n", text) and "exited with status 3" in text


WITH_TEXTS = ("for 4; #0 log system/first 7; #0 flush; #0 log loss 3; #1 log loss 2; #3 log loss 1; #0 text sample early; "
              f"#2 text sample {escape('=1+1,' + chr(10) + chr(27) + '[2J')}; #3 text loss words; #3 histogram h 0 9; end")


def test_show_puts_the_programs_metrics_first_and_has_the_latest_texts():
    trial = make("t", WITH_TEXTS)
    assert next(iter(json.loads(trial.text("overview.json"))["metrics"])).startswith("system/")
    text = ctl("show").out
    assert text.index("\n  loss ") < text.index("\n  system/") and "early" not in text
    assert "\ntexts\n  sample, at step 2\n    =1+1,\n    \\x1b[2J\n  loss, at step 3\n    words\n" in text
    assert json.loads(ctl("show", "--json").out)["texts"] == {
        "sample": {"step": 2, "text": "=1+1,\n\x1b[2J"}, "loss": {"step": 3, "text": "words"}}


def test_ls_has_a_system_reading_that_it_is_asked_for():
    name = next(iter(json.loads(make("t", WITH_TEXTS).text("overview.json"))["metrics"]))
    assert name.startswith("system/") and ctl("ls", "--metric", name).out.split()[-1] != "-"
    assert ctl("ls", "--where", f"{name}>-1").out == ctl("ls", "--sort", name).out == ctl("ls").out


def test_export_adds_texts_only_when_asked():
    trial = make("t", WITH_TEXTS)
    assert ctl("export").out == trial.text("progress.csv") and "sample" not in ctl("export", "--json", "--long").out
    assert "give --texts" in ctl("export", "--metric", "sample", status=1).err
    head, *rows = csv.reader(io.StringIO(ctl("export", "--texts").out))
    assert head[4] == "loss" and head[5].startswith("system/") and head[-2:] == ["sample (text)", "loss (text)"]
    assert {len(row) for row in rows} == {len(head)}
    assert [(row[0], row[4], *row[-2:]) for row in rows] == [
        ("0", "3", "early", ""), ("1", "2", "", ""), ("2", "", "'=1+1,\n\\x1b[2J", ""), ("3", "1", "", "words")]
    chosen = "--texts", "--metric", "loss", "--metric", "sample"
    long = csv.DictReader(io.StringIO(ctl("export", "--long", *chosen).out))
    assert [(row["step"], row["name"], row["value"], row["text"][:5]) for row in long] == [
        ("0", "loss", "3", ""), ("0", "sample", "", "early"), ("1", "loss", "2", ""), ("2", "sample", "", "'=1+1"),
        ("3", "loss", "1", ""), ("3", "loss", "", "words")]
    lines = [json.loads(line) for line in ctl("export", "--json", *chosen).out.splitlines()]
    assert [(line["step"], line.get("text", line.get("loss"))) for line in lines] == [
        (0, 3), (0, "early"), (1, 2), (2, "=1+1,\n\x1b[2J"), (3, 1), (3, "words")]


def test_plot_draws_each_trial_where_its_values_are():
    make("up", "param int lr; for 27; log loss step; log flat 5; end", lr=1)
    make("level", "param int lr; for 14; log loss 13; #9 log loss nan; end", lr=2)
    title, *rows, axis, steps, broken, up, level = ctl("plot", "--width", 40, "--height", 27).out.splitlines()
    assert title == "loss" and steps.split() == ["step", "0", "26"] and broken.split() == ["!", "not", "finite"]
    cells = {(x, 26 - y): mark for y, row in enumerate(rows) for x, mark in enumerate(row[13:]) if mark != " "}
    assert {spot for spot in cells if cells[spot] == "o"} == {(x, 13) for x in range(14) if x != 9}
    assert all(cells[x, x] == "*" for x in range(27) if x != 13) and all(abs(x - y) <= 1 or y == 13 for x, y in cells)
    assert axis[13:].index("!") == 9 and [row.split()[0] for row in (rows[0], rows[-1])] == ["26", "0"]
    assert re.fullmatch(r"  \* \w{8}  up +last 26  lr=1", up)
    assert re.fullmatch(r"  o \w{8}  level +last 13  lr=2", level)

    drawn = on_terminal(60, "plot", "--metric", "loss", "--metric", "flat")
    assert re.search("\x1b\\[33m[\u2801-\u28ff]", drawn) and "\nflat\n" in drawn
    assert max(map(len, re.sub("\x1b\\[\\d+m", "", drawn).splitlines())) == 60
    assert "\x1b" not in on_terminal(60, "plot", env={"NO_COLOR": "1"})
    assert "no trial has a metric 'lose'" in ctl("plot", "--metric", "lose", status=1).err


def test_plot_keeps_a_spike_and_copes_with_extremes():
    make("t", "for 9000; log loss 1; #4321 log loss 199; #0 log huge -1.7e308; #1 log huge 1.7e308; "
              "#0 log tiny 1e-300; #1 log tiny 0; #2 log tiny 1; log none nan; end")
    assert re.search(r"\n +100 \| +\S", ctl("plot").out)
    text = ctl("plot", "--metric", "huge", "--metric", "none").out
    assert " 1.7e+308 |" in text.replace("e308", "e+308") and "+" + "!" * 67 in text
    text = ctl("plot", "--metric", "tiny", "--log", "--height", 7).out
    assert re.findall(r"(\S+) \|", text) == ["1", "1e-150", "1e-300"] and "not above 0" in text


def test_show_follows_a_live_trial_to_its_end():
    job = start(1, "for 6; log loss step; #3 await go; end")
    running_trial(rows=3)
    follower, streamer = Job(TRAINCTL, "show", "--follow"), Job(TRAINCTL, "show", "--follow", "--json")
    wait_until(lambda: "running, on 1 rank" in follower.out)
    assert "was training" not in follower.out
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
    assert [trial["name"] for trial in json.loads(job.out)] == ["b", "c"] and job.err.count("\n") == 4
    for message in "has format 7", "line 1, column 13", "it is empty", "lacks the format":
        assert message in job.err


def test_terminal_escapes_stay_text():
    make("\x1b[2Jname\u009b", "log a 1; exit 1", status=1, **{"k": "\x1b]0;x\x07"})
    make("other", "log loss 1", k="plain")
    for words in ["ls"], ["show", "\x1b[2Jname\u009b"], ["compare"], ["ls", "--json"], ["plot", "--metric", "a"]:
        text = ctl(*words).out
        assert not re.search("[\x1b\x07\u009b]", text) and ("\\x1b" in text or "\\u001b" in text)


def test_the_docs_and_the_completion_name_every_command_and_flag():
    def complete(*words):
        script = f'. "$0"; COMP_WORDS=("$@"); COMP_CWORD={len(words)}; _trainctl "$1"; printf "%s\\n" "${{COMPREPLY[@]}}"'
        return run("bash", "-c", script, SOURCE / "src/cli/trainctl.bash", TRAINCTL, *words).out.split()

    entries = (SOURCE / "docs/man/trainctl.1").read_text().replace("\\-", "-").split(".TP\n")
    manual = (SOURCE / "docs/trainctl.md").read_text()
    commands = re.findall(r"^  ([a-z]+) ", ctl("--help").out, re.MULTILINE)
    assert len(commands) == 25 and complete("") == commands
    for command in commands:
        flags = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", ctl(command, "--help").out, re.MULTILINE)
        (entry,) = (entry for entry in entries if re.match(rf"\.BR? {command}\b", entry))
        (row,) = re.findall(rf"^\| \[?`{command}`.*", manual, re.MULTILINE)
        assert complete(command, "--") == flags and flags.pop() == "--storage"
        assert [flag for flag in flags if flag not in entry or flag not in row] == [], command
    trial = make("named", "log a 1")
    assert complete("show", "na") == [trial.path.name] and complete("show", trial.record["id"][:2]) == [trial.record["id"]]
    assert complete("export", "--format", "j") == ["jsonl"]
