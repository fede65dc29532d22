"""`trainctl checkpoints`, `trainctl merge` and the C reader."""
import json
import os
import random
import re
import signal
import struct
from pathlib import Path

import pytest
from harness import BUILD, SANITIZERS, TRAINCTL, alone, run, trainrun
from state_files import flip_bit, pattern, state_files
from tensor_files import floats, put_tensors, tensors_in
from trial_files import only_trial

pytestmark = pytest.mark.about("memory")

READER = BUILD / "bin/read_tensors"
WHOLE = {"model.w": floats("F32", [3, 2], range(6)), "model.b[0]": floats("BF16", [2], [-1.5, 8]),
         "optim.step": ("I64", [], struct.pack("<q", 7)), "none": ("U8", [0, 2], b"")}


def ctl(*words, status=0):
    return run(TRAINCTL, *words, status=status)


def shard(rank):
    return Path(f"shards/shard-{rank + 1:05}-model-00001-of-00001.safetensors")


@pytest.fixture
def shards():
    for rank, name in enumerate(["model.b[0]", "optim.step", "none"]):
        put_tensors(shard(rank), {name: WHOLE[name], "model.w": floats("F32", [1, 2], [2 * rank, 2 * rank + 1])},
                    {name: [0] * len(WHOLE[name][1]), "model.w": [rank, 0]})


def test_a_folder_of_shards_is_listed_merged_and_read(shards):
    assert [re.split(r"  +", line.strip()) for line in ctl("checkpoints", "shards").out.splitlines()] == [
        [f"{Path.cwd()}/shards has 4 tensors, of 0.000036 MB"], ["tensor", "type", "shape", "bytes", "parts"],
        ["model.b[0]", "BF16", "[2]", "4", "1"], ["model.w", "F32", "[3, 2]", "24", "3"], ["none", "U8", "[0, 2]", "0", "0"],
        ["optim.step", "I64", "[]", "8", "1"]]
    assert "with 4 tensors" in ctl("merge", "shards", "-o", "all.safetensors").err
    assert tensors_in("all.safetensors") == WHOLE
    (listed,) = json.loads(ctl("checkpoints", "--json", "all.safetensors").out)
    assert listed["next_step"] is None and listed["tensors"][1] == {
        "name": "model.w", "dtype": "F32", "shape": [3, 2], "bytes": 24, "parts": 1, "per_rank": False}
    for path in "shards", "all.safetensors":
        assert run(READER, path).out == "model.b[0]: 2 values, from -1.5 to 8\nmodel.w: 6 values, from 0 to 5\n"


def test_merge_takes_the_tensors_that_patterns_choose_and_drops_none_unasked(shards):
    put_tensors("shards/odd.safetensors", {"scale": ("F8_E8M0", [1], b"x")}, {"scale": [0]})
    assert re.search(r"\n  scale +unreadable\n", ctl("checkpoints", "shards").out)
    assert '"scale" in' in ctl("merge", "shards", "-o", "out", status=1).err
    assert "matches 'modle.*'" in ctl("merge", "shards", "-o", "out", "--tensor", "none", "--tensor", "modle.*", status=1).err
    assert os.listdir() == ["shards"]
    ctl("merge", "shards", "-o", "out", "--tensor", "*.[ws]*", "--tensor", "model.b[0]")
    assert tensors_in("out") == {name: tensor for name, tensor in WHOLE.items() if name != "none"}


def test_merge_joins_columns_across_its_batches():
    """A row of the first is larger than a batch, and the second has many rows in each."""
    generator, expected, parts = random.Random(1), {}, [{}, {}]
    for name, rows, widths in ("long", 2, [4_500_001, 4_100_000]), ("tall", 9001, [700, 301]):
        halves = [[generator.randbytes(2 * width) for _ in range(rows)] for width in widths]
        expected[name] = ("U16", [rows, sum(widths)], b"".join(left + right for left, right in zip(*halves)))
        for part, width, half in zip(parts, widths, halves):
            part[name] = ("U16", [rows, width], b"".join(half))
    put_tensors(shard(0), parts[0], {"long": [0, 0], "tall": [0, 0]})
    put_tensors(shard(1), parts[1], {"long": [0, 4_500_001], "tall": [0, 700]})
    ctl("merge", "shards", "-o", "out")
    is_same = tensors_in("out") == expected  # pytest would take minutes to show the difference
    assert is_same


@pytest.mark.skipif(bool(SANITIZERS), reason="needs a build without sanitizers")
def test_merge_needs_far_less_memory_than_a_tensor():
    put_tensors("big.safetensors", {"w": ("U8", [1, 160 << 20], 160 << 20)})
    run("prlimit", f"--as={48 << 20}", TRAINCTL, "merge", "big.safetensors", "-o", "out")
    assert Path("out").stat().st_size == 4096 + (160 << 20)


def rewrite(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize("damage, message", [
    (Path.unlink, "is missing"),
    (lambda path: os.truncate(path, path.stat().st_size - 1), "has 15 bytes of data, but its header says 16"),
    (lambda path: os.truncate(path, 30), "is cut short"),
    (lambda path: rewrite(path, b"[1, 2]", b"[9, 2]"), "do not match its data_offsets"),
    (lambda path: path.write_bytes(b"\xff" * 8 + path.read_bytes()[8:]), "its header has 18446744073709551615"),
])
def test_a_damaged_shard_is_named_and_the_old_output_stays(shards, damage, message):
    damage(shard(1))
    Path("out").write_text("old")
    for command in [TRAINCTL, "merge", "shards", "-o", "out"], [TRAINCTL, "checkpoints", "shards"], [READER, "shards"]:
        error = run(*command, status=1).err
        assert shard(1).name in error and message in error
    assert Path("out").read_text() == "old" and sorted(os.listdir()) == ["out", "shards"]


@pytest.mark.parametrize("trap, status, message", [("''", 1, "File too large"), ("-", -signal.SIGXFSZ, "")])
def test_a_merge_that_fails_or_is_ended_by_a_signal_leaves_nothing(trap, status, message):
    put_tensors("big.safetensors", {"w": ("U8", [1 << 20], 1 << 20)})
    Path("out").write_text("old")
    assert message in run("sh", "-c", f'trap {trap} XFSZ; exec "$@"', "sh", "prlimit", "--fsize=100000", "--core=0",
                          TRAINCTL, "merge", "big.safetensors", "-o", "out", status=status).err
    assert Path("out").read_text() == "old" and sorted(os.listdir()) == ["big.safetensors", "out"]


def test_merge_refuses_an_output_that_would_do_harm(shards):
    alone("save")
    single = put_tensors("single.safetensors", WHOLE)
    os.mkfifo("pipe")
    Path("link").symlink_to(single)
    for source, output, message in [
            ("shards", "shards/all.safetensors", "would be taken for a part of"), ("shards", "pipe", "is not a plain file"),
            ("shards", only_trial().path / "checkpoint_000000/w", "would be taken for a part of"),
            ("shards", "link", "is not a plain file"), ("./link", single, "is the file that is being read"),
            ("shards", "s3://bucket/w", "is a URL"), ("shards", "", "needs a file to write")]:
        assert message in ctl("merge", source, "-o", output, status=2).err
    assert "cannot create absent/out: No such file" in ctl("merge", "shards", "-o", "absent/out", status=1).err


def test_a_trial_with_no_tensors_says_so_whatever_else_has_its_name():
    alone("log loss 1")
    assert "has no checkpoint" in ctl("checkpoints").err and ctl("checkpoints", "--json").out == "[]\n"
    assert "has no checkpoint" in ctl("merge", "-o", "out", status=1).err
    alone("save")
    Path("script").write_text("the program, after which the experiment is named")
    put_tensors("train_results/merged.safetensors", WHOLE)
    for target in "script", "train_results":
        assert ctl("checkpoints", target).out.endswith("checkpoint_000000 has no tensors\n")
        assert "checkpoint_000000 has no tensors" in ctl("merge", target, "-o", "out", status=1).err
    assert "there is no trial zzz" in ctl("merge", "zzz", "-o", "out", status=1).err
    assert "zzz.safetensors is missing" in ctl("checkpoints", "zzz.safetensors", status=1).err


def test_a_tensor_s_name_stays_text_in_a_terminal():
    name = "\x1b[2J\nw\u009b"
    put_tensors("w.safetensors", {name: WHOLE["model.w"]})
    put_tensors("bad.safetensors", {name: ("F32", [9], b"")})
    texts = [ctl("checkpoints", "w.safetensors").out, ctl("checkpoints", "--json", "w.safetensors").out,
             ctl("merge", "bad.safetensors", "-o", "out", status=1).err]
    assert all(not re.search("[\x1b\u009b]|\nw", text) and re.search(r"\\(x|u00)1b\[2J", text) for text in texts)
    ctl("merge", "w.safetensors", "-o", "out")
    assert list(tensors_in("out")) == [name]


@pytest.fixture
def trial():
    trainrun(3, "tensor w F32 7x5 columns; tensor step I64 -; tensor rng U8 2 own;"
                "for 3; fill step; log loss 2; #1 log loss 0; state_save; end")
    return only_trial()


def test_a_trial_s_checkpoints_are_listed_and_the_newest_or_any_other_is_merged(trial):
    rows = [re.split(r"  +", line.strip()) for line in ctl("checkpoints").out.splitlines()]
    assert [row[:3] + row[4:] for row in rows[:4]] == [
        ["checkpoint", "next step", "ranks", "tensors", "loss"], ["checkpoint_000000", "1", "3", "5", "2"],
        ["checkpoint_000001", "2", "3", "5", "1", "best"], ["checkpoint_000002", "3", "3", "5", "2"]]
    assert "checkpoint_000002 has 5 tensors" in rows[5][0] and rows[-1] == ["w", "F32", "[7, 5]", "140", "3"]
    listed = json.loads(ctl("checkpoints", "--json").out)
    assert [(each["next_step"], each["best"], each["problem"]) for each in listed] == [
        (1, False, None), (2, True, None), (3, False, None)]
    assert [tensor["name"] for tensor in listed[0]["tensors"] if tensor["per_rank"]] == [f"rng/rank_{n}" for n in range(3)]
    (alone_listed,) = json.loads(ctl("checkpoints", "--json", listed[1]["directory"]).out)
    assert alone_listed.items() <= listed[1].items()
    for target, version in ([], 2), ([trial.record["id"]], 2), ([listed[1]["directory"] + "/"], 1):
        ctl("merge", *target, "-o", "out")
        assert tensors_in("out") == {"w": ("F32", [7, 5], pattern("w", version, 140)),
                                     "step": ("I64", [], pattern("step", version, 8)),
                                     **{f"rng/rank_{n}": ("U8", [2], pattern("rng", version, 2, n)) for n in range(3)}}
    assert run(READER, trial.path).out.startswith("w: 35 values")


@pytest.mark.parametrize("damage, message, shows_in_headers", [
    (Path.unlink, "is missing", True),
    (lambda path: os.truncate(path, path.stat().st_size - 1), "bytes, not", True),
    (lambda path: rewrite(path, b'"shape":[7,2]', b'"shape":[9,2]'), "the header of", True),
    (lambda path: flip_bit(path, -9), "does not match its checksum", False),
])
def test_a_damaged_checkpoint_is_named_and_no_earlier_one_is_passed_off_for_it(trial, damage, message, shows_in_headers):
    file = state_files(trial.path / "checkpoint_000002")[1]
    damage(file)
    for command in [TRAINCTL, "merge", "-o", "out"], [READER, trial.path]:
        error = run(*command, status=1).err
        assert str(file) in error and message in error
    assert os.listdir() == ["train_results"]
    if shows_in_headers:
        text = ctl("checkpoints", status=1).out
        assert "checkpoint_000002  unreadable\n" in text and "checkpoint_000001 has 5 tensors" in text
        assert str(file) in json.loads(ctl("checkpoints", "--json", status=1).out)[2]["problem"]
