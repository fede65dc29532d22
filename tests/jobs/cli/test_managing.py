"""Logs, tags and notes, and running a trial again."""
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from commands import ctl, make, names
from harness import FAULTY, SCRIPT, SOURCE, TRAINCTL, TRAINRUN, Job, alone, escape, run, start, trainrun, wait_until
from trial_files import all_trials, only_trial, running_trial

pytestmark = pytest.mark.about("memory")


def test_logs_of_one_rank_or_all_and_followed_through_a_restart():
    job = start(2, "context; @0 print zero; @1 print one; await go; first save; first @1 exit 3; barrier; @1 print last",
                "--max-restarts", 1)
    wait_until(lambda: all_trials() and ctl("logs", status=None).out == "[0] zero\n[1] one\n")
    follower = Job(TRAINCTL, "logs", "--follow", "--ranks", 1)
    wait_until(lambda: follower.out == "one\n")
    Path("go").touch()
    job.wait()
    assert follower.wait().out == only_trial().text("logs/rank_1.log") and follower.out.count("one\n") == 2
    assert ctl("logs", "--tail", 1).out == "[0] zero\n[1] last\n" and ctl("logs", "--tail", 0).out == ""
    assert "no log of the ranks 2-5; the trial has 2" in ctl("logs", "--ranks", "2-5", status=1).err


def test_following_a_job_that_has_no_logs_says_so_at_once():
    job = Job(SCRIPT, "log a 1", "flush", "await go")
    running_trial()
    follower = Job(TRAINCTL, "logs", "--follow")
    wait_until(lambda: "only if trainrun started" in follower.err)
    Path("go").touch()
    job.wait()
    follower.wait(1)


def test_logs_come_in_the_order_of_ranks_as_plain_text():
    trial = make("t", "log a 1")
    assert "only trainrun keeps" in ctl("logs", status=1).err
    (trial.path / "logs").mkdir()
    many = "".join(f"{index:99}\n" for index in range(2000))
    (trial.path / "logs/rank_2.log").write_text(many)
    (trial.path / "logs/rank_2.log.bak").write_text("no log")
    (trial.path / "logs/rank_10.log").write_bytes(b"10%\r99%\r\x1b[32mdone\x1b[0m\r\n\n\x1b]0;title\x07\xff\0\nno end")
    assert ctl("logs", "--ranks", 10).out == "done\n\n\\x1b]0;title\\x07\\xff\\x00\nno end\n"
    assert ctl("logs", "--tail", 1).out == f"[2] {1999:99}\n[10] no end\n"
    assert ctl("logs", "--ranks", 2, "--tail", 1500).out == many[500 * 100:]
    assert ctl("logs", "--ranks", 2, "--tail", 9999).out == many


def test_tags_and_notes_are_listed_shown_and_filtered_by():
    a, b = make("a", "log loss 1"), make("b", "log loss 2")
    assert ctl("tag", "script", "base").out == f"{a.path}: base\n{b.path}: base\n"
    assert ctl("tag", "b", "best", "base", "gone").out.endswith(": base best gone\n")
    ctl("tag", "b", "--remove", "gone")
    for words in ["first"], ["Diverged", "at\nstep \x1b[2J9"], ["third"]:
        ctl("note", "a", *words)
    ctl("note", "a", "--remove", 1)
    assert [note["text"] for note in json.loads(a.text("annotations.json"))["notes"]] == ["Diverged at\nstep \x1b[2J9", "third"]
    assert names("--where", "tag=best") == ["b"] and names("--where", "tag!=best", "--where", "tag=base") == ["a"]
    assert names("--where", "tag=bes") == [] and names("--where", "note=diverged") == ["a"]
    assert [line.split()[-1] for line in ctl("ls").out.splitlines()] == ["tags", "base", "base,best"]
    assert [trial["tags"] for trial in json.loads(ctl("ls", "--json").out)] == [["base"], ["base", "best"]]
    shown = ctl("show", "a").out
    assert "\n  tags: base\n" in shown and "\n    Diverged at\n    step \\x1b[2J9\n  2. " in shown
    for words, message in [(["tag"], "name the trial"), (["tag", "a", "x,y"], "cannot be a tag"),
                           (["tag", "a", "\x1b"], "cannot be"), (["note", "a", ""], "is empty"),
                           (["note", "a", "loss", "-1.5"], "put -- before"),
                           (["ls", "--where", "tag<b"], "only = and !=")]:
        assert message in ctl(*words, status=2).err
    assert "no note 3" in ctl("note", "a", "--remove", 3, status=1).err

    make("c", "log loss 3", tag="best")
    assert names("--where", "tag=best") == ["c"] and names("--where", "tags=best") == ["b"]


def test_annotations_that_were_edited_by_hand_are_never_lost():
    trial = make("a", "log loss 1")
    path = trial.path / "annotations.json"
    path.write_bytes(b'\xef\xbb\xbf{"tags": ["old"],\r\n "mine": 1}\r\n')
    ctl("tag", "a", "new")
    assert json.loads(path.read_text()) == {"tags": ["old", "new"], "mine": 1, "notes": []}
    twice = '{"tags": ["a"], "tags": ["b"]}'
    path.write_text(twice)
    assert "duplicate object key" in ctl("tag", "a", "c", status=1).err and path.read_text() == twice
    path.write_text(json.dumps({"tags": ["x\ny"], "notes": [{"time": 1.8e12, "text": "in ms"}]}))
    assert "  tags: x\\x0ay\n\nnotes\n  1. ?\n    in ms\n" in ctl("show").out
    path.write_text('{"tags": "old"}')
    assert '"tags" must be a list' in ctl("note", "a", "words", status=1).err and path.read_text() == '{"tags": "old"}'
    listed = ctl("ls", status=1)
    assert "annotations.json" in listed.err and "finished" in listed.out


def test_many_at_once_annotate_a_running_trial():
    job = start(1, "for 2; log loss 1; #1 await go; end")
    trial = running_trial()
    words = [f"w{index}" for index in range(12)]
    for one in [Job(TRAINCTL, command, trial.path, word) for word in words for command in ("tag", "note")]:
        one.wait()
    assert names("--where", "tag=w3", "--where", "status=running") == [trial.record["name"]]
    Path("go").touch()
    job.wait()
    stored = json.loads(trial.text("annotations.json"))
    assert sorted(stored["tags"]) == sorted(note["text"] for note in stored["notes"]) == sorted(words)


def newest():
    return max(all_trials(), key=lambda trial: trial.record["created"])


def test_rerun_starts_a_new_trial_as_the_old_one_was_started():
    Path("params.yaml").write_text("model:\n  depth: 3\n  name: '007'\nlr: 0.5\n")
    script = "param double lr; param int model.depth; param string model.name; param string odd; for 2; log loss 1; end; save"
    trainrun(2, script, "--params", "params.yaml", "--set", "lr=0.1", "--set", "odd=a=b, c", "--experiment", "e x",
             "--keep", 2, "--rank-prefix", "--metadata", '{"who": "me"}', "--trial", "first")
    old = only_trial()
    before = old.text("trial.json")
    Path("params.yaml").write_text("model:\n  depth: 99\n")
    Path("elsewhere").mkdir()
    job = ctl("rerun", old.path, "--set", "lr=0.2", "--trial", "second", cwd="elsewhere",
              env={"TRAIN_RESUME": 1, "TRAIN_RESUME_SAME": 1, "TRAIN_SET": "stray=1", "TRAIN_STORAGE": "other"})
    new = newest()
    assert old.text("trial.json") == before and new.path.parent == old.path.parent and new.record["name"] == "second"
    assert new.params == {**old.params, "lr": 0.2} == {"lr": 0.2, "model.depth": 3, "model.name": "007", "odd": "a=b, c"}
    assert all(new.record[key] == old.record[key] for key in ("command", "working_dir", "world_size", "metadata", "experiment"))
    assert new.record["attempts"][0]["settings"]["keep"] == 2 and "[1] " in job.out and new.curve("loss") == old.curve("loss")
    assert "another build" not in job.err

    ctl("rerun", "--", "-n", 1)
    assert len(all_trials()) == 3 and newest().record["world_size"] == 1 and newest().params == new.params


def test_show_and_rerun_tell_which_code_ran():
    Path("program").symlink_to(SCRIPT)
    run(TRAINRUN, "env", "./program", "log loss 1")
    old = only_trial()
    attempt = old.record["attempts"][0]
    assert "build id" not in ctl("rerun").err
    Path("program").unlink()
    Path("program").symlink_to(FAULTY)
    said = ctl("rerun", old.path).err
    assert f"./program is another build than the trial ran, whose build id was {attempt['build_id'][:12]}" in said
    assert newest().record["attempts"][0]["build_id"] != attempt["build_id"]

    attempts = [{**attempt, "git_commit": "a" * 40, "git_clean": True}] * 2
    attempts.append({**attempt, "git_commit": "b" * 40, "git_diff": "my.diff"})
    (old.path / "trial.json").write_text(json.dumps({**old.record, "attempts": attempts}))
    build = f"    build id {attempt['build_id']}\n"
    assert ctl("show", old.path).out.endswith(
        f"\ncode\n  from attempt 1\n    git commit {'a' * 40}, with no uncommitted changes\n{build}"
        f"  from attempt 3\n    git commit {'b' * 40}\n    uncommitted changes in my.diff\n{build}")
    Path(".git").mkdir()
    Path(".git/HEAD").write_text("c" * 40 + "\n")
    said = ctl("rerun", old.path, "--", "--dry-run").err
    assert f"changed from {'b' * 12} to {'c' * 12}" in said and f"{old.path}/my.diff" in said and len(all_trials()) == 3


def test_rerun_does_not_resume_though_the_program_asks_to_and_ends_as_the_job_does():
    alone("init resume 1 trial fixed; load; for 2; log loss 1; end; save; exit 7", status=7)
    old = only_trial()
    before = old.text("trial.json")
    ctl("rerun", status=7)
    assert len(all_trials()) == 2 and old.text("trial.json") == before and len(newest().curve("loss")) == 2


def test_rerun_starts_from_the_checkpoint_that_the_trial_started_from():
    origin = make("origin", "for 2; log loss 1; #1 save; end")
    alone("for 4; log loss step; end", env={"TRAIN_FROM_CHECKPOINT": origin.path / "checkpoint_000000"})
    ctl("rerun")
    assert len(all_trials()) == 3 and newest().curve("loss") == [(2, 2), (3, 3)]


def test_rerun_of_a_sweeps_trial_has_its_point_and_not_its_silence_or_deadline():
    Path("sweep.json").write_text(json.dumps({"space": {"x": {"grid": [3, 4]}}, "metric": "loss", "mode": "min"}))
    trainrun(1, "report loss; print hello", "--sweep", "sweep.json", "--time-limit", "1h")
    old = next(trial for trial in all_trials() if trial.params["x"] == 3)
    assert ctl("rerun", old.record["id"]).out == "hello\n"
    assert "time_limit" not in newest().record["attempts"][0]["settings"]
    assert len(all_trials()) == 3 and newest().curve("loss") == old.curve("loss")


@pytest.mark.parametrize("change, message", [({"working_dir": "/no/such"}, "cannot enter"), ({"command": []}, "no command")])
def test_rerun_says_why_it_cannot(change, message):
    trial = make("t", "log a 1")
    (trial.path / "trial.json").write_text(json.dumps({**trial.record, "attempts": [{**trial.record["attempts"][0], **change}]}))
    assert message in ctl("rerun", status=1).err and len(all_trials()) == 1


def test_rerun_of_a_trial_of_the_first_release():
    (fixture,) = (SOURCE / "tests/fixtures").glob("format-1_*")
    shutil.copytree(fixture, Path("train_results/script") / fixture.name)
    old = only_trial()
    record = {**old.record, "command": [str(SCRIPT), f"print {escape('ran again')}", "context"], "working_dir": str(Path.cwd())}
    (old.path / "trial.json").write_text(json.dumps(record))
    assert ctl("rerun").out.count("ran again") == record["world_size"]
    assert newest().record["given_params"] == record["given_params"] != {}


def test_the_manuals_examples():
    trial = make("sweep_5f451_00000", "param double lr; log loss 1; save")
    examples = re.findall(r"^trainctl ((?:tag|note|rerun|rm) .*)", (SOURCE / "docs/trainctl.md").read_text(), re.MULTILINE)
    assert len(examples) == 8
    for example in examples:
        words = shlex.split(example.replace("771a", trial.record["id"]).replace("-n 8", "-n 1"), comments=True)
        ctl(*words, *["--yes"] * (words[0] == "rm"))
    assert not all_trials()
