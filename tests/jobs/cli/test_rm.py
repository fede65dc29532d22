"""trainctl rm deletes what was clearly meant, and nothing else."""
import json
import os
import pty
import shutil
from pathlib import Path

import pytest
from commands import ctl, make, names
from harness import TRAINCTL, Job, run, start, wait_until
from trial_files import all_trials, running_trial

pytestmark = pytest.mark.about("memory")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("model"))
        patch.delenv("TRAIN_STORAGE", raising=False)
        return make("model", "for 2; log loss 1; save; end")


@pytest.fixture
def add(model):
    def add(name, id, experiment="exp", folder=None, **changes):
        path = Path("train_results", experiment, folder or f"{name}_{id}").resolve()
        shutil.copytree(model.path, path)
        record = {**model.record, "name": name, "id": id, "experiment": experiment, **changes}
        (path / "trial.json").write_text(json.dumps(record))
        return path
    return add


def everything():
    return sorted(os.path.join(folder, name) for folder, folders, files in os.walk(".") for name in folders + files)


def asking(*words):
    ours, theirs = pty.openpty()
    job = Job(TRAINCTL, "rm", *words, stdin=theirs)
    os.close(theirs)
    wait_until(lambda: job.err.endswith("[y/N] "))
    return job, open(ours, "wb", buffering=0)


def test_it_asks_first(add):
    doomed, _ = add("a", "aaaa0000"), add("b", "bbbb0000")
    before = everything()
    for answer, status in (b"\n", 1), (b"yesterday\n", 1), (b"\x04", 1), (b"Y\n", 0):
        assert everything() == before
        job, keyboard = asking("a")
        with keyboard:
            keyboard.write(answer)
            assert f"{doomed}: finished, 2 checkpoints" in job.wait(status).err
    assert not doomed.exists() and names() == ["b"]
    assert "give --yes" in ctl("rm", "b", status=2).err and names() == ["b"]


def test_a_trial_is_meant_by_its_id_name_or_path_and_many_only_with_all(add):
    for index, name in enumerate(["by_id", "by_name", "by_path", "s_1_00000", "s_1_00001", "twin", "twin", "left"]):
        add(name, f"{index}abcdef0")
    add("other", "ffff0000", "second")
    ctl("rm", "-y", "0abc", "by_name", "train_results/exp/by_path_2abcdef0/", "by_name")
    ctl("rm", "-y", "--all", "s_1", "twin")
    assert sorted(names()) == ["left", "other"]
    ctl("rm", "-y", "--all", "exp")
    assert names() == ["other"]


def test_whatever_is_unclear_deletes_nothing(add):
    add("clear", "11110000")
    add("twin", "abcd0001"), add("twin", "abcd0002"), add("s_00000", "22220000"), add("only", "33330000", "lonely")
    add("lonely", "44440000"), add("1111", "55550000"), add("a b", "66660000", folder="a_b_66660000")
    add("kept", "77770000", "copies", folder="my_project"), add("one", "88880000", "single")
    (add("torn", "99990000", "damaged") / "trial.json").write_text("{")
    shutil.copytree(add("inner", "aaaa0000"), add("outer", "bbbb0000") / "runs/exp/inner_aaaa0000")
    shutil.copytree(add("here", "cccc0000"), "here/here_cccc0000")
    Path("tuner/trial_00000001").mkdir(parents=True)
    Path("tuner/trial_00000001/trial.json").write_text('{"trial_id": "another tool has this name too"}')
    before = everything()
    assert "needs the id" in ctl("rm", "-y", "--all", status=2).err
    for words, status, message in [
            ([""], 2, "is empty"), (["twin"], 2, "the name of 2 trials. Give --all"), (["s"], 2, "the sweep of 1 trial."),
            (["single"], 2, "the experiment of 1 trial."), (["train_results/single"], 2, "a folder of 1 trial."),
            (["--all", "abcd"], 2, "may be the id of"), (["--all", "lonely"], 2, "the experiment of"),
            (["--all", "1111"], 2, "the name of"), (["--all", "here"], 2, "may be the folder here"),
            (["a_b"], 1, "there is no trial"), (["a/b"], 1, "there is no trial"), (["222"], 1, "there is no trial"),
            (["train_results/exp/clear_11110000/checkpoint_000000"], 2, "either trials or single checkpoints"),
            (["train_results/copies/my_project"], 2, "may hold other work"), (["--all", "copies"], 1, "there is no trial"),
            (["torn"], 1, "cannot be read"), (["--all", "tuner"], 1, "cannot be read"), (["outer"], 1, "is another trial")]:
        assert message in ctl("rm", "-y", "clear", *words, status=status).err
        assert everything() == before


def test_no_link_is_followed(add):
    outside = add("far", "eeee0000").rename("far_eeee0000").resolve()
    trial = add("a", "aaaa0000")
    Path("train_results/exp/far_eeee0000").symlink_to(outside)
    Path("shortcut").symlink_to(trial)
    (trial / "data").symlink_to(outside)
    (trial / "checkpoint_000007").symlink_to(outside / "checkpoint_000000")
    (trial / "checkpoint_000000/shards/more").symlink_to(outside)
    before = everything()
    for target in "far", "exp", "shortcut", "shortcut/", "shortcut/./", "train_results/exp/far_eeee0000", "train_results":
        assert "link, which rm does not follow" in ctl("rm", "-y", "--all", target, status=2).err and everything() == before
    ctl("rm", "-y", "--checkpoints", "a")
    ctl("rm", "-y", "a")
    assert everything() == [path for path in before if "a_aaaa0000" not in path]


def test_a_write_protected_folder_keeps_all_as_it_was(add):
    trial = add("a", "aaaa0000")
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    before = everything()
    for folder in trial / "checkpoint_000001/shards", trial, trial.parent:
        folder.chmod(0o555)
        said = run(*as_user, TRAINCTL, "rm", "-y", "a", status=1).err
        folder.chmod(0o755)
        assert f"cannot delete from {folder}: " in said and everything() == before


def test_only_checkpoints_go(add):
    trial = add("a", "aaaa0000")
    for name in "checkpoint_notes", "checkpoint_000001.best", "checkpoint_7", "my_checkpoint_000001":
        (trial / name).mkdir()
    kept = [path for path in everything() if not any(f"/checkpoint_00000{number}/" in path + "/" for number in (0, 1))]
    shutil.copytree(trial / "checkpoint_000000", trial / "damaged_checkpoint_000002")
    ctl("rm", "-y", "--checkpoints", "a")
    assert everything() == kept
    (trial / ".scratch-checkpoint_000001/shards").mkdir(parents=True)
    ctl("rm", "-y", "--checkpoints", "a")
    assert everything() == kept and "no checkpoint to delete" in ctl("rm", "--checkpoints", "a").err


def test_a_running_trial_is_refused_even_if_it_starts_during_the_question():
    trial = make("a", "for 1; log loss 1; end; save")
    question, keyboard = asking("a")
    job = start(1, "for 3; log loss 1; #2 touch started; #2 await go; end", "--resume")
    wait_until(Path("started").exists)
    with keyboard:
        keyboard.write(b"y\n")
        assert "is being written" in question.wait(1).err
    for flags in [], ["--checkpoints"]:
        assert f"stop --wait {trial.record['id']}" in ctl("rm", "-y", *flags, "a", status=1).err
    assert running_trial().checkpoints == ["checkpoint_000000"]
    job.kill_all()
    ctl("rm", "-y", "a")
    assert not trial.path.exists() and not all_trials()


@pytest.mark.parametrize("key, inside", [("from_checkpoint", ""), ("init_from", "checkpoint_000001/shards")])
def test_a_checkpoint_stays_while_another_trial_needs_it(add, key, inside):
    origin, _ = add("origin", "aaaa0000"), add("origin2", "aaaa0001")
    child = add("child", "bbbb0000", "tuning", status="preempted", **{key: str(origin / inside)})
    assert ctl("rm", "-y", "origin2").err.count("\n") == 1
    warning = f"{child} started from {origin / inside}, and could not be run again"
    assert warning in ctl("rm", "origin", status=2).err and warning in ctl("rm", "--checkpoints", "origin", status=2).err
    ctl("rm", "-y", "--checkpoints", "child")
    before = everything()
    for words in ["origin"], ["--checkpoints", "origin"], ["--storage", "elsewhere", origin]:
        assert f"{child} has not finished or saved" in ctl("rm", "-y", *words, status=1).err and everything() == before
    assert warning in ctl("rm", "-y", "--checkpoints", "origin", "child").err
    assert warning not in ctl("rm", "-y", "origin", "child").err and not all_trials()


def test_a_trial_that_starts_during_the_question_keeps_its_origin(add):
    origin = add("origin", "aaaa0000")
    question, keyboard = asking("origin")
    add("child", "bbbb0000", status="running", init_from=str(origin))
    ctl("rm", "-y", "--checkpoints", "child")
    with keyboard:
        keyboard.write(b"y\n")
        assert "still needs" in question.wait(1).err and origin.exists()


def test_a_sweep_keeps_what_it_needs_and_runs_a_deleted_trial_again(add):
    origin = add("origin", "aaaa0000")
    Path("sweep.json").write_text(json.dumps({"space": {"x": {"grid": [3, 4]}}, "metric": "loss", "mode": "min"}))
    sweep = (1, "report loss; save; await go", "--sweep", "sweep.json", "--init-from", origin, "--max-concurrent", 1,
             "--resume-same")
    job = start(*sweep)
    first = wait_until(lambda: [trial for trial in all_trials() if trial.path != origin and trial.checkpoints])[0]
    ended = add(first.record["name"][:-1] + "9", "bbbb0000", "script")
    assert "is running, and starts its trials from" in ctl("rm", "-y", "origin", status=1).err
    assert "is running, and needs its trials" in ctl("rm", "-y", ended, status=1).err
    ctl("rm", "-y", "--checkpoints", ended)
    Path("go").touch()
    job.wait()
    assert "would run its deleted trials again" in ctl("rm", "-y", first.path, ended).err
    start(*sweep).wait()
    assert names("--where", "x=3") == [first.path.name[:-9]] and len(all_trials()) == 3
